"""How much of a sine, cosine or tangent is rounding error, which is all that sin(pi*k) is."""

import ast
import copy
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from bayesift.design.evaluation import evaluate
from bayesift.design.table import Table
from bayesift.design.variables import Variable
from bayesift.errors import InputError

_NUDGE = 1e-12


def error_growth(variable: Variable, table: Table) -> float:
    """By how much the variable's waves, if it has any, magnify the rounding of their angles."""
    expression, tree = variable.expression, variable.expression.tree
    if tree is None or variable.levels or not any(map(_is_wave, ast.walk(tree))):
        return 0.0
    try:  # A row on the edge of a step may jump at the first nudge, but not again.
        once, twice = (
            evaluate(replace(expression, tree=_nudged(tree, by)), table, variable.state)
            for by in (_NUDGE, 2 * _NUDGE)
        )
    except InputError:  # It left a function's domain.
        return 0.0
    size = np.abs(variable.value(table)).max()
    return float(np.abs(twice - once).max() / size / _NUDGE) if size else 0.0


def _is_wave(node: ast.AST) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and ast.unparse(node.func) in ("sin", "cos", "tan")


def _nudged(tree: ast.expr, share: float) -> ast.expr:
    """With every wave's angle smaller by a share."""
    tree = copy.deepcopy(tree)
    for wave in filter(_is_wave, list(ast.walk(tree))):
        wave.args = [ast.BinOp(wave.args[0], ast.Mult(), ast.Constant(1 - share))]
    return tree
