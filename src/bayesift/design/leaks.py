"""Refuse columns that restate a response of successes out of trials.

Tables of counts often hold the failures or a percentage too, which `.` would sweep in. Only exact
identities count: a true predictor, such as a dose, may follow the proportions very closely.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import nnls

from bayesift.arrays import Bools, Floats
from bayesift.design.limits import pieces
from bayesift.design.table import DataTable
from bayesift.errors import InputError, listing

_PER = (1, 100, 1e3, 1e4, 1e5, 1e6)
_FIRST_ROWS = 16  # Nearly every column is cleared by so few.


def refuse_leaks(table: DataTable, names: list[str], successes: Floats, failures: Floats) -> None:
    """Look among the named columns of numbers."""
    if not (successes * failures).any():
        return  # With all or none in every row, a column that matches is a case of separation.
    for meaning, total in (("number of successes", successes), ("number of failures", failures)):
        if np.ptp(total) and (parts := _summands(table, names, total)):
            raise _leak(parts, meaning)
    head = table.take(slice(_FIRST_ROWS)).matrix(names)
    for meaning, form in _forms(successes, failures):
        if np.isfinite(form).all() and (spread := float(np.ptp(form))):
            for j in np.flatnonzero(_is_rounding(head, form[:_FIRST_ROWS], spread)):
                if _is_rounding(table.matrix([names[j]]), form, spread)[0]:
                    raise _leak([names[j]], meaning)


def _leak(columns: list[str], meaning: str) -> InputError:
    verb, them = ("is", "it") if len(columns) == 1 else ("add up to", "them")
    return InputError(
        f"{listing(columns)} {verb} the response's {meaning}, so the answer would leak into the "
        f"terms. Leave {them} out of the formula, as in '. - {' - '.join(columns)}'."
    )


def _forms(successes: Floats, failures: Floats) -> Iterator[tuple[str, Floats]]:
    for outcome, own, other in (("success", successes, failures), ("failure", failures, successes)):
        with np.errstate(divide="ignore"):
            odds, log_odds = own / other, np.log(own / other)
        yield from ((f"rate of {outcome}", per * own / (own + other)) for per in _PER)
        yield f"odds of {outcome}", odds
        yield f"log odds of {outcome}", log_odds
        yield f"log odds of {outcome}", np.log((own + 0.5) / (other + 0.5))
        yield f"margin of {outcome}", own - other


def _is_rounding(columns: Floats, form: Floats, spread: float) -> Bools:
    """Which columns equal the form, or are it rounded or cut to a tenth of its spread or finer."""
    error, slack = np.abs(columns - form[:, None]), 1e-6 * np.abs(form[:, None])
    same = error <= slack
    for step in 10.0 ** -np.arange(8):
        if step <= spread / 10:
            on_grid = np.abs(columns - step * np.round(columns / step)) <= slack
            same |= on_grid & (error < step + slack)
    return np.asarray(same.all(axis=0))


def _summands(table: DataTable, names: list[str], total: Floats) -> list[str]:
    """The columns of counts whose sum is the total in every row, if there are any."""
    counts: list[str] = []
    for piece in pieces(len(names), len(table)):
        values = table.matrix(names[piece])
        fits = ((values >= 0) & (values <= total[:, None]) & (values == np.round(values))).all(0)
        counts += [name for name, fit in zip(names[piece], fits, strict=True) if fit]
    values = table.matrix(counts)
    for j in np.flatnonzero((values == total[:, None]).all(axis=0)):
        return [counts[j]]
    if not 0 < len(counts) < len(table) / 2:  # With more columns, some may add up by chance.
        return []
    chosen = nnls(values, total)[0] > 0.5
    return np.array(counts)[chosen].tolist() if np.array_equal(values @ chosen, total) else []
