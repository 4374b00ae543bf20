"""Tell the caller of new rows that lie where the fitted rows say nothing of an interaction."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np

from bayesift.arrays import Bools
from bayesift.design.phrases import which_rows
from bayesift.design.schema import Schema
from bayesift.design.table import DataTable
from bayesift.design.variables import Variable
from bayesift.errors import listing


def warn_of_empty_cells(
    schema: Schema, variables: Iterable[Variable], fitted: DataTable, new: DataTable
) -> None:
    """Check the interactions of the variables that lost some or all of their columns."""
    terms = [term.name for term in schema.coded_terms if term.kept is not None]
    terms += [*schema.not_estimable, *schema.dropped_always, *schema.copies]
    by_name = {variable.name: variable for variable in variables}
    crossed = {term: parts for term in terms if len(parts := _parts(term, by_name)) > 1}
    found = {term: rows for term in crossed if (rows := _unseen(crossed[term], fitted, new)).any()}
    if found:
        where = which_rows(new.index, np.logical_or.reduce([*found.values()]))
        warnings.warn(
            f"The new data has a combination for {listing(found)} that no fitted row has, in "
            f"{where}. The interaction is unknown there, so the result is taken from other cells "
            "and its interval is too narrow.",
            stacklevel=1,
        )


def _parts(term: str, variables: Mapping[str, Variable]) -> list[Variable]:
    """Of a term that was left with no column, only the name is kept."""
    parts, name = [], ""
    for piece in term.split(":"):
        if (name := name + piece) in variables:
            parts.append(variables[name])
        name = "" if name in variables else name + ":"
    return [] if name else parts


def _unseen(variables: list[Variable], fitted: DataTable, new: DataTable) -> Bools:
    """The new rows in an empty cell, or that need a slope in a cell where nothing varied."""
    count = len(fitted)
    cells, in_a_cell, slopes = np.zeros(count + len(new), np.int64), np.ones(len(new), bool), []
    for variable in variables:
        values = np.concatenate([variable.value(fitted), variable.value(new)])
        levels = np.unique(values[:count])
        if variable.levels or len(levels) <= 2:  # Dummies that the user made have cells too.
            cells = cells * (len(levels) + 1) + np.searchsorted(levels, values)
            in_a_cell &= np.isin(values[count:], levels)
        else:
            slopes += list(values.reshape(len(values), -1).T)
    unseen = ~np.isin(cells[count:], cells[:count])
    for values in slopes:
        usual = np.zeros(cells.max() + 1)
        usual[cells[:count]] = values[:count]
        differs = values != usual[cells]
        unseen |= differs[count:] & ~np.isin(cells[count:], cells[:count][differs[:count]])
    return unseen & in_a_cell
