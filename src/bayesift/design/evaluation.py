"""Compute a checked expression on a table, by walking its tree."""

import ast
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.design.expressions import Expression, calls_in
from bayesift.design.frames import as_labels, label_of
from bayesift.design.functions import CODINGS, OPERATORS, ROW_WISE, STATEFUL, STEPS
from bayesift.design.phrases import which_rows
from bayesift.design.table import DataTable
from bayesift.errors import InputError, hint, listing

# What each stateful call learnt from the fitted rows, in order of evaluation, as JSON's types.
State = list[dict[str, Any]]

_MOST_REPEATED_ROWS = 2_000_000


@dataclass(frozen=True)
class Factor:
    """The value of an expression that is categorical, and how it becomes columns."""

    labels: Any = None  # A coding such as Sum is a factor that has yet to get them.
    coding: str = "treatment"
    reference: str | None = None
    order: tuple[str, ...] = ()  # of the levels, if the formula gives one


def evaluate(
    expression: Expression,
    table: DataTable,
    state: State,
    dtype: Any = np.float64,
    counts: Floats | None = None,
) -> Any:
    """A `Factor`, or finite numbers with a row for each of the table's.

    An empty `state` is filled, as if each row were there `counts` times.
    """
    tree = expression.tree or ast.Name(expression.name)
    try:
        with np.errstate(all="ignore"):
            # More digits could move a row to the other side of a step.
            walker = _Walker(table, state, np.float64 if has_step(tree) else dtype, counts)
            value = walker.walk(tree)
    except (TypeError, ValueError, ArithmeticError, LookupError) as error:
        raise InputError(
            f"Cannot compute {expression.name!r}: {str(error).rstrip('.')}."
        ) from error
    if isinstance(value, pd.Categorical):
        return Factor(value)
    if isinstance(value, Factor) and value.labels is not None:
        return value
    if not isinstance(value, np.ndarray) or value.shape[:1] != (len(table),):
        raise InputError(f"{expression.name!r} does not give a value for each row.")
    if not np.isfinite(value).all():
        finite = np.asarray(np.isfinite(value).reshape(len(table), -1).all(axis=1))
        where = which_rows(table.index, ~finite)
        raise InputError(
            f"{expression.name!r} is infinite or undefined in {where}. Look at the "
            f"values of {listing(expression.inputs)} there, or change the expression."
        )
    return value


def unchecked_value(tree: ast.expr, table: DataTable) -> Any:
    """Of a computation that learns nothing from the rows. It may be infinite, NaN or no column."""
    with np.errstate(all="ignore"), suppress(TypeError, ValueError, ArithmeticError, LookupError):
        return _Walker(table, [], np.float64, None).walk(tree)


def has_step(tree: ast.expr) -> bool:
    """Whether the value can jump with the last digit of an input."""
    jumps = ast.Compare | ast.BoolOp | ast.Not | ast.Mod | ast.FloorDiv
    return any(isinstance(node, jumps) for node in ast.walk(tree)) or bool(calls_in(tree, STEPS))


class _Walker:
    def __init__(self, table: DataTable, state: State, dtype: Any, counts: Floats | None) -> None:
        self.table, self.state, self.dtype, self.counts = table, state, dtype, counts
        self.calls = 0

    def walk(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(id=name):
                return self.table.column(name, self.dtype)
            case ast.Constant(value=value):
                # Floats, since Python's integers would compute 9**9**9 in full.
                return value if isinstance(value, str | bool) else self.dtype(value)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._constant(item) for item in items]
            case ast.UnaryOp(op=operator, operand=operand):
                return self._apply(OPERATORS[type(operator)], [operand])
            case ast.BinOp(left=left, op=operator, right=right):
                return self._apply(OPERATORS[type(operator)], [left, right])
            case ast.BoolOp(op=operator, values=operands):
                return self._apply(lambda *each: reduce(OPERATORS[type(operator)], each), operands)
            case ast.Compare():
                return self._compare(node)
        assert isinstance(node, ast.Call)
        assert isinstance(node.func, ast.Name)
        return self._call(node.func.id, node)

    def _numbers(self, node: ast.AST) -> Any:
        value = self.walk(node)
        if not isinstance(value, np.ndarray | np.floating | bool) or np.ndim(value) > 1:
            raise TypeError(f"{ast.unparse(node)} is not a number or a column of numbers")
        return np.asarray(value, dtype=self.dtype)[()]

    def _constant(self, node: ast.AST) -> Any:
        value = self.walk(node)
        if isinstance(getattr(value, "labels", value), np.ndarray | pd.Categorical):
            raise TypeError(f"{ast.unparse(node)} stands where a constant is needed")
        return float(value) if isinstance(value, np.floating) else value

    def _apply(self, function: Any, operands: list[ast.expr]) -> Any:
        return np.asarray(function(*map(self._numbers, operands)), dtype=self.dtype)[()]

    def _compare(self, node: ast.Compare) -> Any:
        sides = [self.walk(side) for side in (node.left, *node.comparators)]
        verdicts = map(self._verdict, node.ops, sides, sides[1:])
        return np.asarray(reduce(np.logical_and, verdicts), dtype=self.dtype)[()]

    def _verdict(self, operator: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(right, pd.Categorical):
            left, right = right, left
        if not isinstance(left, pd.Categorical):
            if all(isinstance(side, np.ndarray | np.floating | bool) for side in (left, right)):
                return OPERATORS[type(operator)](left, right)
            raise TypeError("numbers can only be compared with numbers")
        if not isinstance(operator, ast.Eq | ast.NotEq) or isinstance(right, np.ndarray):
            raise TypeError("labels can only be compared with labels, by == or !=")
        if isinstance(right, pd.Categorical):
            return OPERATORS[type(operator)](np.asarray(left), np.asarray(right))
        if (label := label_of(right)) not in left.categories:
            raise ValueError(f"there is no level {label!r}. {hint(label, list(left.categories))}")
        return OPERATORS[type(operator)](left, label)

    def _call(self, name: str, node: ast.Call) -> Any:
        if name in ROW_WISE:
            function, count = ROW_WISE[name]
            if node.keywords or len(node.args) != count:
                raise TypeError(f"{name}() takes {count} unnamed argument{'s' * (count > 1)}")
            return self._apply(function, node.args)
        options = {str(keyword.arg): self._constant(keyword.value) for keyword in node.keywords}
        if name == "c":
            return [self._constant(item) for item in node.args]
        if name in CODINGS:
            return _coding(name, [*map(self._constant, node.args)], options)
        if not node.args:
            raise TypeError(f"{name}() needs a column")
        arguments = [self._constant(argument) for argument in node.args[1:]]
        if name == "C":
            return _factor(self.walk(node.args[0]), arguments, options)
        return self._stateful(STATEFUL[name], self._numbers(node.args[0]), arguments, options)

    def _stateful(self, function: Any, x: Any, arguments: list[Any], options: Any) -> Any:
        if not np.isfinite(x).all():
            return x  # for `evaluate` to report
        if self.calls == len(self.state):
            learnt: dict[str, Any] = {}
            function(self._repeated(x), *arguments, state=learnt, **options)
            self.state.append({key: _plain(value) for key, value in learnt.items()})
        self.calls += 1
        values = function(x, *arguments, state=dict(self.state[self.calls - 1]), **options)
        return np.asarray(values, dtype=self.dtype)

    def _repeated(self, x: Floats) -> Floats:
        """Grouped rows get the knots and centres of the same rows written out."""
        if self.counts is None:
            return x
        share = min(1.0, _MOST_REPEATED_ROWS / float(self.counts.sum()))
        return np.repeat(x, np.ceil(self.counts * share).astype(int))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return [_plain(value[key]) for key in range(len(value))]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _coding(name: str, arguments: list[Any], options: dict[str, Any]) -> Factor:
    given = [*arguments, *options.values()]
    if len(given) > (CODINGS[name] == "treatment") or set(options) - {"base", "reference"}:
        raise TypeError("a coding takes no arguments, except the reference level for treatment")
    return Factor(None, CODINGS[name], label_of(given[0]) if given else None)


def _factor(values: Any, arguments: list[Any], options: dict[str, Any]) -> Factor:
    order = options.pop("levels", [])
    given = [*arguments, *options.values()] or [Factor()]
    if len(given) > 1 or set(options) - {"contrasts"} or not isinstance(given[0], Factor):
        raise TypeError(
            "C() takes a column, at most a coding such as Treatment('a') or Sum, and levels=[...]"
        )
    if not isinstance(order, list):
        raise TypeError("levels must be a list, such as ['low', 'high']")
    if isinstance(values, np.ndarray) and values.ndim == 1 and np.isfinite(values).all():
        values = as_labels(pd.Series(values))
    if not isinstance(values, pd.Categorical):
        raise TypeError("C() needs one column of labels or finite numbers")
    return replace(given[0], labels=values, order=tuple(map(label_of, order)))
