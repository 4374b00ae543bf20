"""Refuse a closing row of totals, which would pass for an observation and outweigh all others."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.errors import InputError, listing

_LABELS = ("total", "totals", "grand total", "sum", "mean", "average")
_CLOSING_ROWS = 6  # Means, SDs and notes may stand on either side of the totals.
_LEAST_ROWS, _MANY_ROWS = 4, 10  # Among fewer, a large sum or any sum is too often a coincidence.
# As multiples of a column's largest earlier value. A cumulative or doubling column reaches 2.
_FAR, _VERY_FAR = 3, 7
_ROUNDING = 2e-3  # A spreadsheet adds up digits that it does not save.
_REMEDY = "Delete it and any summary beside it, or move it to the top if it is an observation."


def check_last_label(frame: pd.DataFrame, levels: set[str]) -> None:
    """Refuse a last row that calls itself a total or a mean."""
    for name, value in frame.iloc[-1].items():
        labels_a_total = isinstance(value, str) and value.casefold().rstrip(":") in _LABELS
        if labels_a_total and value not in levels and (frame[name] == value).sum() == 1:
            raise InputError(
                f"Row {frame.index[-1]} is labelled {value!r}, so it seems to sum up the others. "
                f"{_REMEDY}"
            )


def check_no_sums(frame: pd.DataFrame) -> None:
    """Refuse one of the last rows if it holds the sums of the rows above, whatever its label."""
    numeric = frame.select_dtypes("number")
    values = numeric.to_numpy(dtype=np.float64, na_value=0.0)
    closing = range(max(len(values) - _CLOSING_ROWS, _LEAST_ROWS), len(values))
    with np.errstate(all="ignore"):  # Infinite values are for the fit to refuse.
        sums = {end: values[:end].sum(axis=0) for end in closing}
        for end, row in combinations_with_replacement(closing, 2):
            if summed := _summed_columns(values[row], values[:row], sums[end]):
                raise InputError(
                    f"Row {frame.index[row]} holds the sums of the rows above it in "
                    f"{listing(numeric.columns[summed], 4)}. {_REMEDY}"
                )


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
