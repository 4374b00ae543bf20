"""Strata, whose own effects a partial likelihood leaves out, and the factors that become strata."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.design.columns import CodedTerm, Columns
from bayesift.design.frames import find_levels
from bayesift.design.structure import labels_in
from bayesift.design.table import DataTable

_FEWEST_STRATA = 5
_AMPLE = 20  # rows, with which a level's own effect biases the other coefficients by 5%


def strata_in(table: DataTable, names: Sequence[str]) -> Ints:
    """Each row's combination of some columns' labels, numbered from 0."""
    codes = np.zeros(len(table), np.int64)
    for labels in (labels_in(table, name) for name in names):
        codes = pd.factorize(codes * len(labels.categories) + labels.codes)[0]
    return codes


def match_strata(table: DataTable, fitted: DataTable, names: Sequence[str]) -> Ints:
    """Each row's number among the fitted rows' strata, or -1 if it is in none of them."""
    codes = np.zeros(len(fitted) + len(table), np.int64)
    for name in names:
        known, own = labels_in(fitted, name), labels_in(table, name)
        levels = find_levels(own.categories.tolist(), known.categories.tolist())[own.codes]
        codes = pd.factorize(codes * (len(known.categories) + 1) + np.append(known.codes, levels))[
            0
        ]
    first, new = np.split(codes, [len(fitted)])
    return np.where(new <= first.max(), new, -1)


def are_small(strata: Ints, counts: Floats | None) -> bool:
    """Whether there are many strata of few observations each. One that is alone counts for none."""
    sizes = np.bincount(strata, counts)
    sizes = sizes[sizes > 1]
    return len(sizes) >= _FEWEST_STRATA and bool(sizes.mean() < min(_AMPLE, 2 * len(sizes)))


def _factor_columns(term: CodedTerm, treatment: str | None) -> tuple[str, ...]:
    """The columns whose labels a factor, or a product of factors, stands for; else none."""
    names = tuple(
        (each.expression.declared_factor or "") if each.expression.tree else each.name
        for each in term.variables
    )
    is_factor = all(names) and all(each.is_factor for each in term.variables)
    return names if is_factor and term.name != treatment else ()


def small_factor(
    always: Columns, treatment: str | None, table: DataTable, counts: Floats | None
) -> tuple[str, ...]:
    """The columns of the widest `always` factor that has few rows to a level, if there is one."""
    factors = [_factor_columns(t, treatment) for t in sorted(always.terms, key=lambda t: -t.width)]
    return next((each for each in factors if are_small(strata_in(table, each), counts)), ())


def beside_strata(always: Columns, treatment: str | None, strata: Sequence[str]) -> Columns:
    """The `always` terms, less the factors that the strata stand for."""
    columns = {term: {*_factor_columns(term, treatment)} for term in always.terms}
    return Columns(tuple(term for term, own in columns.items() if not own or own - {*strata}))
