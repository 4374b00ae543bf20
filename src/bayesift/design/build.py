"""The way from a table and a formula to a design."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesift.design import notes
from bayesift.design.base import Base
from bayesift.design.coding import code_terms
from bayesift.design.columns import variables_of
from bayesift.design.design import Design, make_design
from bayesift.design.frames import as_frame, boolean_columns, single_precision
from bayesift.design.leaks import refuse_leaks
from bayesift.design.outcome import check_counts, read_outcome, repeats
from bayesift.design.overlaps import Overlaps
from bayesift.design.phrases import by_column, count_rows, which_rows
from bayesift.design.plan import Plan, check_distinct, make_plan
from bayesift.design.projection import Projection, project, reduce
from bayesift.design.rows import Layout
from bayesift.design.screening import Parents, screen, screen_again
from bayesift.design.single import restore_decimals
from bayesift.design.table import Table, find_incomplete, read_table, shrink
from bayesift.errors import InputError, check_choice, listing

# A posterior variance exists only with more than two degrees of freedom.
_LEAST_FREEDOM = 3


def build_design(
    formula: str,
    data: Any,
    *,
    always: str | Iterable[str] | None = (),
    weights: str | None = None,
    frequencies: str | None = None,
    offset: str | None = None,
    trials: str | None = None,
    event: object = None,
    missing: str = "raise",
    binary: bool = False,
    heredity: str = "strong",
    requires: Mapping[str, Collection[str]] | None = None,
    any_subset: bool = True,
) -> Design:
    """Check a table against a formula, and reduce it to what model selection needs.

    Parameters
    ----------
    formula, data, always, weights, frequencies, offset, trials, event, missing
        As for `bayesift.fit`.
    binary : bool
        Whether the response is two classes, or successes out of `trials`.
    heredity : {"strong", "weak", "none"}
        Unless "none", the parents of an `always` interaction join the base too.
    requires : dict, optional
        The terms that each term needs. Those of an `always` term join the base.
    any_subset : bool
        False if the user spells out the models. Terms then gain no parents from overlaps.

    Examples
    --------
    >>> data = {"y": [1, 3, 2, 6, 4, 9], "x": [1, 2, 3, 4, 5, 6], "g": list("abcabc")}
    >>> build_design("y ~ .", data).candidate_names
    ('x', 'g[T.b]', 'g[T.c]')
    """
    check_choice("missing", missing, ("raise", "drop"))
    check_choice("heredity", heredity, ("strong", "weak", "none"))
    hereditary, requires = heredity != "none", requires or {}
    frame = as_frame(data)
    plan = make_plan(
        formula,
        frame.columns,
        always=always,
        offset=offset,
        counts={"weights": weights, "frequencies": frequencies, "trials": trials},
        hereditary=hereditary,
        requires=requires,
    )
    table, dropped_rows, row_notes = _read_rows(frame, plan, missing)
    single = single_precision(frame, table.positions)
    booleans = boolean_columns(frame, table.positions)
    del frame  # a converted table is a whole copy of the data
    restore_decimals(table, single, ((each, []) for each in plan.variables()))
    counts = repeats(plan.counts, table)
    observations = float(len(table) if counts is None else counts.sum())
    _check_rows(observations, 1, row_notes)
    outcome = read_outcome(plan, table, binary, event)
    if trials is not None:
        read = {name: None for each in plan.expressions() for name in each.inputs}
        names = [name for name in read if name in table.positions and name != plan.counts["trials"]]
        refuse_leaks(table, names, outcome.responses(table), outcome.count("trials", table))
    fixed, offered = code_terms(plan, table, counts, booleans)
    whole = Base.of(fixed)

    projection, in_base = project(table, Layout(outcome, whole, offered), single)
    base = whole.select(in_base)
    _check_rows(observations, len(base), row_notes)
    noise = projection.residual_noise()
    if not binary:
        _check_response(projection, noise[-1], plan, base)
    own, written = (projection.residuals[:, :-1], noise[:-1], offered), plan.parents()
    screened = screen(*own, written)
    written = parents = _without_copies(written, screened.copies)
    if any_subset:
        parents = Overlaps(*own, screened.keep, written).parents(requires, hereditary)
    if parents != written:
        screened = screen_again(*own, parents, screened)
    candidates = offered.select(screened.keep)
    alive = {term.name for term in candidates.terms} | screened.copies.keys()
    not_estimable = [term.name for term in offered.terms if term.name not in alive]
    if not candidates.terms:
        raise InputError(f"No candidate can be estimated: {notes.why_not_estimable(not_estimable)}")

    layout = Layout(outcome, base, candidates)
    reduction, dependent = reduce(projection.select(screened.keep), table, layout)
    # Once the columns outnumber the rows, dependence is the rule and no news.
    dependent &= len(base) + len(candidates) <= len(table)
    in_use = {term.name for term in base.always.terms}
    design = make_design(
        layout,
        parents,
        formula=formula,
        missing=missing,
        observations=observations,
        dropped_rows=dropped_rows,
        not_estimable=tuple(not_estimable),
        dropped_always=tuple(term.name for term in fixed.terms if term.name not in in_use),
        copies=screened.copies,
        notes=(
            *row_notes,
            *plan.notes(),
            *notes.on_spellings(table),
            *notes.on_trends(variables_of([*fixed.terms, *candidates.terms])),
            *notes.on_base(whole.dense, in_base),
            *notes.on_new_parents(written, parents),
            *notes.on_candidates(offered, screened, not_estimable),
            *notes.on_dependence(candidates, dependent),
        ),
        reduction=reduction,
        _table=table,
    )
    check_distinct(design.base_names + design.candidate_names, "coefficients")
    return design


def _read_rows(
    frame: pd.DataFrame, plan: Plan, missing: str
) -> tuple[Table, dict[str, int], list[str]]:
    """The rows to fit, how many each column ruled out, and notes on those."""
    table = read_table(frame, *plan.inputs())
    check_counts(plan.counts, table)
    counted, zeros = np.ones(len(table), dtype=bool), Counter[str]()
    for name in plan.counts.values():
        zeros[name] = int((table.column(name) == 0).sum())
        counted &= table.column(name) != 0
    used, gaps = find_incomplete(table, counted)
    if gaps:
        counts, left = repeats(plan.counts, table), int(used.sum())
        least = 1 + len(plan.always) + _LEAST_FREEDOM
        too_few = (left if counts is None else counts[used].sum()) < least
        if too_few or missing == "raise":
            advice = (
                f"That leaves too few rows: {left}. Fill the gaps in, or leave out the columns "
                "that have the most."
                if too_few
                else f"Fill them in, or pass missing='drop' to use the other {count_rows(left)}."
            )
            where = which_rows(table.index, counted & ~used)
            raise InputError(f"Values are missing in {where}: {by_column(gaps)}. {advice}")
    row_notes = notes.on_rows(int((~counted).sum()), "a zero", +zeros)
    row_notes += notes.on_rows(int((counted & ~used).sum()), "missing values", gaps)
    return shrink(table, used), dict(zeros + Counter(gaps)), row_notes


def _check_rows(observations: float, base_width: int, row_notes: list[str]) -> None:
    if observations < base_width + _LEAST_FREEDOM:
        base = "the intercept" if base_width == 1 else f"a base model of {base_width:,} columns"
        shortage = (
            f"There are too few rows: {observations:,.0f}, where {base} needs at least "
            f"{base_width + _LEAST_FREEDOM:,}."
        )
        raise InputError(" ".join([shortage, *row_notes]))


def _check_response(projection: Projection, noise: float, plan: Plan, base: Base) -> None:
    if np.linalg.norm(projection.residuals[:, -1]) > noise:
        return
    names = [term.name for term in base.always.terms] + ([plan.offset.name] if plan.offset else [])
    cause = f"is fitted exactly by {listing(names)}" if names else "is constant up to rounding"
    raise InputError(
        f"The response {plan.response.name!r} {cause}, so nothing is left for a candidate "
        "to explain."
    )


def _without_copies(parents: Parents, copies: dict[str, str]) -> Parents:
    return {
        child: tuple(dict.fromkeys(copies.get(name, name) for name in names))
        for child, names in parents.items()
    }
