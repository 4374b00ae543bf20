"""Which combinations of the candidate terms count as models."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass

from bayesift.errors import InputError, check_choice, check_count, check_number

__all__ = ["Listed", "Nested", "Subsets"]


def _is_list(value: object) -> bool:
    """A dict is none: reading it as one would take its keys and lose its values."""
    return isinstance(value, Collection) and not isinstance(value, Mapping | str)


def term_names(option: str, names: str | Collection[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    several = (names,) if isinstance(names, str) else names
    if not _is_list(several) or not all(isinstance(name, str) for name in several):
        raise InputError(f"{option} must be the name of a term or a list of names, not {names!r}.")
    # A set's order differs between processes, and a checkpoint would not know its own call.
    return tuple(sorted(several) if isinstance(several, Set) else several)


class Space:
    """A set of models."""


@dataclass(frozen=True)
class Subsets(Space):
    """Every subset of the terms that keeps to some constraints.

    Parameters
    ----------
    heredity : {"strong", "weak", "none"}
        Whether an interaction needs all of its parents in the formula, one of them, or none.
    requires : dict, optional
        For a term, the terms that must be in any model that holds it.
    max_size : int, optional
        The most candidate terms that a model may hold.

    Examples
    --------
    >>> Subsets(requires={"x2": "x"}, max_size=5)
    Subsets(heredity='strong', requires={'x2': ('x',)}, max_size=5)
    """

    heredity: str = "strong"
    requires: Mapping[str, str | Collection[str]] | None = None
    max_size: int | None = None

    def __post_init__(self) -> None:
        check_choice("heredity", self.heredity, ("strong", "weak", "none"))
        if self.max_size is not None:
            check_count("max_size", self.max_size)
        if self.requires is None:
            return
        if not isinstance(self.requires, Mapping):
            raise InputError(
                f"requires must be a dict like {{'x2': ['x']}}, not {self.requires!r}."
            )
        needs = {term: term_names("What a term requires", of) for term, of in self.requires.items()}
        object.__setattr__(self, "requires", needs)


@dataclass(frozen=True)
class Nested(Space):
    """The first 0, 1, 2, … terms in the order written, as for a degree or a number of lags.

    Examples
    --------
    >>> Nested()
    Nested()
    """


@dataclass(frozen=True)
class Listed(Space):
    """Only the given models.

    Parameters
    ----------
    models : list of lists of str
        Each model's candidate terms. An empty list is the base model.
    probabilities : list of float, optional
        Their prior probabilities, in any units, in place of a model prior.

    Examples
    --------
    >>> Listed([[], "x1", ["x1", "x2"]])
    Listed(models=((), ('x1',), ('x1', 'x2')), probabilities=None)
    """

    models: Collection[str | Collection[str]]
    probabilities: Collection[float] | None = None

    def __post_init__(self) -> None:
        if not _is_list(self.models):
            raise InputError(
                f"Listed needs a list of models, not {self.models!r}. Any probabilities go in a "
                "second list."
            )
        given = self.probabilities
        if given is not None and {type(given), type(self.models)} & {set, frozenset}:
            raise InputError("A set has no order. Give the models and probabilities as lists.")
        models = tuple(term_names("A listed model", model) for model in self.models)
        if not models:
            raise InputError("Listed needs at least one model.")
        is_set = isinstance(self.models, set | frozenset)
        object.__setattr__(self, "models", tuple(sorted(models)) if is_set else models)
        if given is None:
            return
        if not _is_list(given) or len(given) != len(models):
            raise InputError(
                f"Listed needs a list with one probability for each of its {len(models)} models."
            )
        for probability in given:
            check_number("A listed model's probability", probability)
        object.__setattr__(self, "probabilities", tuple(map(float, given)))
