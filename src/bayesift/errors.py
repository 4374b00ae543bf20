"""The error that bad input raises, and the checks and phrases that its messages share."""

import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""


class ExactFitError(InputError):
    """Some terms give a Gaussian response exactly, so that their Bayes factor is not defined."""

    def __init__(self, message: str, columns: str = "") -> None:
        super().__init__(message)
        self.columns = columns  # those that give it, as a listing


class RunError(InputError):
    """A checkpoint or the workers failed, which says nothing of the data or the priors."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names for a message, and count the rest."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def terms_text(terms: tuple[str, ...], most: int = 60) -> str:
    """A model's terms."""
    rest = f" and {len(terms) - most} more" if len(terms) > most else ""
    return " + ".join(terms[:most]) + rest if terms else "(no terms)"


def hint(name: object, known: Collection[str]) -> str:
    """A sentence that offers the known name nearest to a wrong one, or else lists them."""
    by_folded = {each.casefold(): each for each in known}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(known)}." if known else "There is none to choose from."


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{option} must be one of {listing(choices, most=20)}, not {value!r}.")


def check_number(option: str, value: object, above: float = 0, below: float = math.inf) -> None:
    """Refuse a value that is not a number strictly between two limits."""
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < below:
        upper = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{option} must be a finite number above {above:g}{upper}, not {value!r}.")


def check_count(option: str, value: object, least: int = 1) -> None:
    """Refuse a value that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number of at least {least}, not {value!r}.")
