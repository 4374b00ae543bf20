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
_AMPLE = 12  # rows. With fewer, levels' own effects bias the other coefficients by over a tenth.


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
    terms: tuple[Columns, Columns], treatment: str | None, table: DataTable, counts: Floats | None
) -> tuple[str, ...]:
    """The columns of the widest `always` factor that has few rows to a level, if there is one.

    `terms` are those and the candidates. A level whose rows agree in all of them has no say.
    """
    inputs = {name for each in terms for term in each.terms for name in term.inputs}
    for term in sorted(terms[0].terms, key=lambda term: -term.width):
        if names := _factor_columns(term, treatment):
            strata = strata_in(table, names)
            firsts = np.unique(strata, return_index=True)[1][strata]
            differs = np.zeros(len(table), bool)
            for values in map(table.column, inputs):
                differs |= values != values[firsts]
            has_say = np.bincount(strata, differs)[strata] > 0
            if are_small(strata, has_say * (1.0 if counts is None else counts)):
                return names
    return ()


def beside_strata(always: Columns, treatment: str | None, strata: Sequence[str]) -> Columns:
    """The `always` terms, less the factors that the strata stand for."""
    columns = {term: {*_factor_columns(term, treatment)} for term in always.terms}
    return Columns(tuple(term for term, own in columns.items() if not own or own - {*strata}))
