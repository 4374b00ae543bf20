"""Refuse closing rows of totals or means, which would pass for observations and sway the fit."""

from collections.abc import Collection
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.errors import InputError, listing

_LABELS = ("total", "totals", "grand total", "sum", "mean")
# These may be ratings, so they count only in the last row, or above another statistic.
_MIDDLES = ("average", "median")
_STATISTICS = {*_MIDDLES, "min", "max", "minimum", "maximum", "sd", "std", "stdev", "se", "sem"}
_CLOSING_ROWS = 6  # Means, SDs and notes may stand on either side of the totals.
_LEAST_ROWS, _MANY_ROWS = 4, 10  # Among fewer, a large sum or any sum is too often a coincidence.
# As multiples of a column's largest earlier value. A cumulative or doubling column reaches 2.
_FAR, _VERY_FAR = 3, 7
_ROUNDING = 2e-3  # A spreadsheet adds up digits that it does not save.
_NEAR = 0.02  # in standard deviations: what rounding does to a mean or an SD
_ENOUGH = 20  # columns, to know those by
_REMEDY = "Delete it and any summary beside it, or move it to the top if it is an observation."


def check_no_summary(frame: pd.DataFrame, row_labels: list[str]) -> None:
    """Refuse one of the last rows if its numbers or its label show that it sums up the others."""
    _check_arithmetic(frame)
    check_labels(frame, _CLOSING_ROWS)
    check_labels(pd.DataFrame(row_labels or None, frame.index), _CLOSING_ROWS)


def check_labels(frame: pd.DataFrame, count: int, levels: Collection[str] = ()) -> None:
    """Refuse one of the last `count` rows if it alone calls itself a total or a mean."""
    text = frame.select_dtypes(exclude="number")
    for name, values in zip(text, text.tail(count).to_numpy(object).T.tolist(), strict=True):
        for at in range(-len(values), 0):
            if not _opens_summary(values[at:]) or values[at] in levels:
                continue
            # A label from further up, here or below, shows that the observations go on.
            is_seen = text[name].iloc[:at].dropna().isin(values[at:]).any()
            if not is_seen and [*map(str, values)].count(values[at]) == 1:
                raise InputError(
                    f"Row {frame.index[at]} is labelled {values[at]!r}, so it seems to sum up the "
                    f"others. {_REMEDY}"
                )


def _opens_summary(values: list[object]) -> bool:
    """Whether the first of a column's last values reads like the name of a statistic."""
    first, *rest = (str(value).casefold().rstrip(":") for value in values)
    if first in _MIDDLES:
        return not rest or rest[0] in _STATISTICS
    return first in _LABELS or [first, *rest] == ["50%", "75%", "max"]  # as describe() ends


def _check_arithmetic(frame: pd.DataFrame) -> None:
    numeric = frame.select_dtypes("number")
    values = numeric.to_numpy(dtype=np.float64, na_value=np.nan)
    zeroed = np.where(np.isnan(values), 0.0, values)
    closing = range(max(len(values) - _CLOSING_ROWS, _LEAST_ROWS), len(values))
    with np.errstate(all="ignore"):  # Infinite values are for the fit to refuse.
        sums = {end: zeroed[:end].sum(axis=0) for end in closing}
        for end, row in combinations_with_replacement(closing, 2):
            if summed := _summed_columns(zeroed[row], zeroed[:row], sums[end]):
                raise InputError(
                    f"Row {frame.index[row]} holds the sums of the rows above it in "
                    f"{listing(numeric.columns[summed], 4)}. {_REMEDY}"
                )
        for end in closing[:-1]:
            if pair := _mean_and_sd(numeric.iloc[:end, :_ENOUGH], values[end:, :_ENOUGH]):
                mean, sd = (frame.index[end + row] for row in pair)
                raise InputError(
                    f"Row {mean} holds the means of the rows above it, and row {sd} their standard "
                    f"deviations. {_REMEDY}"
                )


def _mean_and_sd(above: pd.DataFrame, rows: Floats) -> list[int]:
    """The two rows that hold those in most columns. One alone could be a design's centre point."""
    mean, sd = above.mean().to_numpy(float), above.std().to_numpy(float)
    least = np.maximum(np.isfinite(rows).sum(axis=1) * 2 / 3, 1)
    # Counts and ratings often hit them by chance, but do so with whole numbers seen before.
    is_telling = (rows % 1 > 0) | [(above != row).all() for row in rows]
    near = (is_telling & (np.abs(rows - each) < _NEAR * sd) for each in (mean, sd))
    found = [each.sum(axis=1) > least for each in near]
    pairs = product(*map(np.flatnonzero, found))
    return next(([int(first), int(second)] for first, second in pairs if first != second), [])


def _summed_columns(row: Floats, above: Floats, sums: Floats) -> list[int]:
    """The columns in which a row repeats the sums, unless chance could explain that."""
    agree = (row != 0) & (np.abs(row - sums) < _ROUNDING * np.abs(sums))
    # In a series of doublings, such as dilutions, every row is nearly the sum of those before it.
    agree &= ~np.isclose(above[-2:] * [[4], [2]], row, rtol=0.01, atol=0).all(axis=0)
    filled = np.count_nonzero(row)
    if agree.sum() <= filled / 10:  # In a wide table, some column will always agree.
        return []
    summed, above = row[agree], above[:, agree]
    mostly = len(summed) > max(1, filled / 2)
    # Other columns may hold means or ratios, so one sum is enough if it dwarfs its column.
    reach = (np.abs(summed) / np.abs(above).max(axis=0)).max()
    large = reach > (_FAR if mostly else _VERY_FAR)
    # Sums of both signs stay small. Codes such as 0 and 1 often match them, but new values do not.
    unseen = (above != summed).all(axis=0).sum()
    throughout = mostly and unseen > 1 and len(above) >= _MANY_ROWS
    return np.flatnonzero(agree).tolist() if large or throughout else []
