"""Numbers stored in single precision, where 0.2 is 0.200000003 and so fails ``x <= 0.2``."""

from collections.abc import Iterable, Set
from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.design.evaluation import Factor, State, evaluate, has_step
from bayesift.design.expressions import Expression
from bayesift.design.frames import as_printed
from bayesift.design.table import Table


def restore_decimals(
    table: Table, single: Set[str], expressions: Iterable[tuple[Expression, State]]
) -> None:
    """Give columns, in place, the decimals that they print as, if a row then crosses a step.

    Otherwise the change would be mere rounding, and yet would part a fit from its checkpoint.
    """
    for expression, state in expressions:
        names = [name for name in expression.inputs if name in table.positions]
        if not (expression.tree and has_step(expression.tree) and single & {*names}):
            continue
        numbers = table.matrix(names)
        for position, name in enumerate(names):
            if name in single:
                numbers[:, position] = as_printed(numbers[:, position])
        printed = replace(table, numbers=numbers, positions={n: j for j, n in enumerate(names)})
        before, after = (_values(expression, each, state) for each in (table, printed))
        if not np.allclose(before, after, rtol=1e-6, atol=0):
            table.numbers[:, [table.positions[name] for name in names]] = numbers


def _values(expression: Expression, table: Table, state: State) -> Floats:
    value = evaluate(expression, table, list(state))
    return np.asarray(value.labels if isinstance(value, Factor) else value, dtype=np.float64)
