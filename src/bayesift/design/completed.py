"""The designs of completed tables, which share one schema."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesift.design.build import read_completed
from bayesift.design.design import Design
from bayesift.design.frames import as_frame, as_labels
from bayesift.design.gaps.cells import Gaps, numbers_of
from bayesift.design.limits import MAX_WORKING_CELLS, check_limit
from bayesift.design.phrases import unknown_column
from bayesift.design.projection import project, reduce
from bayesift.design.rank import lengths
from bayesift.design.screening import unspanned
from bayesift.design.table import DataTable
from bayesift.errors import InputError, listing

MAX_TABLES = 1_000

_ROW_NUMBERS = {".imp": (".id",), "_mi_m": ("_mi_id", "_mi_miss")}


def as_frames(data: Any) -> list[pd.DataFrame]:
    """The caller's table, or each of a list of completed tables."""
    if not isinstance(data, list | tuple):
        return [_single(as_frame(data))]
    if not data or not all(hasattr(each, "columns") or _has_arrays(each) for each in data):
        raise InputError(
            "The data must be a pandas or polars frame, an Arrow table or a dict of arrays, or a "
            f"list of completed tables, not a {type(data).__name__} of anything else."
        )
    check_limit(len(data), MAX_TABLES, "completed tables", "Pass fewer.")
    return [as_frame(each) for each in data]


def _single(frame: pd.DataFrame) -> pd.DataFrame:
    """Fitted as one table, a long one would count each row once for every imputation."""
    for column, (rows, *_) in _ROW_NUMBERS.items():
        is_long = column in frame.columns and rows in frame.columns
        if is_long and (count := len(np.unique(as_labels(frame[column]).codes))) > 1:
            raise InputError(
                f"The data stack {count:,} imputed tables, numbered by {column!r}, so each row "
                f"would count {count:,} times. To pool them, pass split_tables(data, {column!r}), "
                f"or give the command --tables {column}."
            )
    return frame


def _has_arrays(table: Any) -> bool:
    return hasattr(table, "values") and callable(table.values) and all(map(np.ndim, table.values()))


def split_tables(data: Any, column: str = ".imp") -> list[pd.DataFrame]:
    """The completed tables that lie one below another in a long table, for `bayesift.fit`.

    Table 0 is left out if it is the original, with its gaps. So are the columns with which mice and
    Stata number the rows, such as `.id`.

    Parameters
    ----------
    data : table
        As from mice's ``complete(imputed, "long")``, or Stata's ``flong`` style.
    column : str
        The one that numbers the tables.

    Examples
    --------
    >>> import bayesift as bs
    >>> long = {".imp": [0, 0, 1, 1, 2, 2], ".id": [1, 2] * 3, "x": [3, None, 3, 4, 3, 5]}
    >>> [table.to_dict("list") for table in bs.split_tables(long)]
    [{'x': [3, 4]}, {'x': [3, 5]}]
    """
    frame = as_frame(data)
    if column not in frame.columns:
        raise unknown_column(column, frame.columns.tolist())
    labels = as_labels(frame[column])
    if (labels.codes < 0).any() or len(labels.categories) < 2:
        raise InputError(f"{column!r} must number two or more tables, and have no gap.")
    check_limit(
        len(labels.categories), MAX_TABLES + 1, f"tables in {column!r}", "Is that the column?"
    )
    added = [column, *_ROW_NUMBERS.get(column, ())]
    frame = frame.drop(columns=added, errors="ignore")
    tables = [
        frame[labels.codes == j].reset_index(drop=True) for j in range(len(labels.categories))
    ]
    first, second = (np.count_nonzero(each.isna() | each.isin([""])) for each in tables[:2])
    return tables[1:] if labels.categories[0] == "0" and first > second else tables


def check_room(design: Design, count: int) -> None:
    """Refuse more tables than memory holds."""
    cells = count * (design._fitted().numbers.size + design.reduction.factor.size)
    what = f"numbers in {count:,} completed tables"
    check_limit(cells, MAX_WORKING_CELLS // 4, what, "Use fewer tables or columns.")


def with_given_tables(design: Design, frames: Sequence[pd.DataFrame]) -> Design:
    """The design of the first of some tables, with the cells in which they differ as its gaps."""
    if design.gaps is not None:
        raise InputError(
            f"A list of tables must be completed, but the first lacks values in "
            f"{listing(design.gaps.names)}. To have them imputed, pass one table."
        )
    check_room(design, len(frames))
    first = design._fitted()
    names = [*first.positions, *first.labels]
    tables = [numbers_of(first, names)]
    for number, frame in enumerate(frames[1:], 2):
        try:
            if len(frame) != len(frames[0]):
                raise InputError(f"It has {len(frame):,} rows, and the first {len(frames[0]):,}.")
            table = read_completed(design, frame.set_axis(frames[0].index))
            if not table.index.equals(first.index):
                raise InputError("Its incomplete rows are not those of the first.")
        except InputError as error:
            raise InputError(f"Cannot pool completed table {number}. {error}") from error
        tables.append(numbers_of(table, names))
    differs = np.any([each != tables[0] for each in tables], axis=0)
    gaps = replace(Gaps.at(names, differs, tables), are_given=True)
    if counts := [name for name in design.response.counts.values() if name in gaps.by_column]:
        raise InputError(f"{counts[0]!r} weighs the rows, so it must be the same in every table.")
    return replace(design, gaps=gaps)


def with_commonest_values(design: Design) -> Design:
    """With those in its gaps, so that a rare level is only in the rows where it was observed."""
    if (gaps := design.gaps) is None:
        return design
    observed = numbers_of(gaps.filled(design._fitted(), np.nan), gaps.names)
    commonest = np.array([pd.Series(each).mode()[0] for each in observed.T])
    return replace(design, table=gaps.filled(design._fitted(), commonest[gaps.column]))


def completed_designs(design: Design, gaps: Gaps) -> list[Design]:
    """A design for each table, with the columns that all of them can estimate."""
    designs = [design]
    for values in gaps.values:
        designs.append(design_of(designs[-1], gaps.filled(design._fitted(), values)))
    last = designs[-1]
    return [d if have_same_columns(d, last) else design_of(last, d._fitted()) for d in designs[1:]]


def have_same_columns(one: Design, other: Design) -> bool:
    """Whether `design_of` has kept them all."""
    return one.candidates is other.candidates and one.base is other.base


def design_of(design: Design, table: DataTable) -> Design:
    """The design of other values for its rows, less any column that they leave no variation.

    Such a column is mostly a cell of an interaction that only imputed values ever fill.
    """
    if not np.bincount(design.base.groups(table), minlength=len(design.base.group_positions)).all():
        raise InputError("The tables differ too much: one lacks a level of an always factor.")
    projection, in_base = project(table, design)
    residuals, noise = projection.residuals[:, :-1], projection.residual_noise()[:-1]
    varies = lengths(residuals) > noise
    keep = unspanned(residuals, noise, design.candidates, design.parents, varies)
    if not (keep.all() and in_base.all()):
        lost = design.base.dense.select(~in_base).names() + design.candidates.select(~keep).names()
        base, candidates = design.base.select(in_base), design.candidates.select(keep)
        if not candidates.terms:
            raise InputError(f"No candidate can be estimated in every table: {listing(lost)}.")
        alive = {term.name for term in candidates.terms}
        design = replace(
            design,
            base=base,
            candidates=candidates,
            not_estimable=(
                *design.not_estimable,
                *(t.name for t in design.terms if t.name not in alive),
            ),
            notes=(
                *design.notes,
                f"Dropped, as some completed table cannot estimate them: {listing(lost)}.",
            ),
        )
    reduction = reduce(projection.select(keep), table, design)[0]
    return replace(design, reduction=reduction, table=table, gaps=None)
