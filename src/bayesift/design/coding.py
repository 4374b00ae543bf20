"""Choose each term's columns, and refuse terms that would expand beyond reason."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.design import limits
from bayesift.design.columns import CodedTerm, Columns
from bayesift.design.expressions import Expression
from bayesift.design.formula import Product, Terms, term_name
from bayesift.design.limits import check_limit
from bayesift.design.plan import Plan
from bayesift.design.table import Table
from bayesift.design.variables import BOOLEAN, Variable, learn
from bayesift.errors import InputError

_IDENTIFIER_NAME = re.compile(r"(?i:|id|index|row|rownames|unnamed: 0|.*[_. ]id)|.*[a-z]I[dD]")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b")
_MOST_SWEPT_LEVELS = 100
_FEW_LEVELS = 20


def code_terms(
    plan: Plan, table: Table, counts: Floats | None, booleans: Collection[str]
) -> tuple[Columns, Columns]:
    """The columns of the `always` terms and of the candidates, before any is dropped."""
    variables = {each: learn(each, table, counts) for each in plan.expressions()}
    crossed = variables | {
        each: replace(variable, levels=("False", "True"), coding=BOOLEAN)
        for each, variable in variables.items()
        if (each.is_condition if each.tree else each.name in booleans)
    }
    present = plan.candidates | plan.always
    always, candidates = (
        Columns(
            tuple(
                _code(each, crossed if each[1:] else variables, present) for each in terms.values()
            )
        )
        for terms in (plan.always, plan.candidates)
    )
    observations = len(table) if counts is None else float(counts.sum())
    for term in candidates.terms:
        for variable in term.variables:
            _refuse_identifier(variable, table, variable.name in plan.swept, observations)
        if term.width > 1:
            check_limit(
                term.width,
                limits.MAX_TERM_COLUMNS,
                f"columns in the candidate {term.name!r}",
                "Merge levels, or put a large factor in always=.",
            )
    return always, candidates


def _code(product: Product, variables: dict[Expression, Variable], present: Terms) -> CodedTerm:
    """A factor loses its reference level where the term without it is there to stand for it.

    The rule looks only at which terms are present, so the order of writing does not matter.
    """
    if len(product) == 1:
        return CodedTerm(product[0].name, (variables[product[0]],), (False,))
    full = tuple(frozenset(product) - {each} not in present for each in product)
    return CodedTerm(term_name(product), tuple(variables[each] for each in product), full)


def _refuse_identifier(variable: Variable, table: Table, swept: bool, observations: float) -> None:
    count, rows = len(variable.levels), len(table)
    if count:
        crowded = count == rows or count > min(max(_FEW_LEVELS, rows / 2), _MOST_SWEPT_LEVELS)
        if not (count >= observations or (swept and crowded)):
            return
    elif swept and _IDENTIFIER_NAME.fullmatch(variable.name):
        values = table.column(variable.name)
        count = len(np.unique(values))
        if count < rows or (values != np.round(values)).any():
            return
    else:
        return
    name = variable.name
    written = name if name.isidentifier() else "`" + name.replace("`", "``") + "`"
    remedy = f"Write '. - {written}' to leave it out" if swept else "Leave it out of the formula"
    if variable.levels and _DATE.match(variable.levels[0]):
        remedy += ", or for a trend give the dates as numbers, such as days since the first"
    elif len(variable.levels) < observations:
        remedy += ", or name it in the formula or always= to use it"
    raise InputError(
        f"{name!r} has {count:,} different values in {rows:,} rows, so it looks like an "
        f"identifier. {remedy}."
    )
