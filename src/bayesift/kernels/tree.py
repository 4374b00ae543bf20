"""Score every Gaussian model in a region, at O(1) cost a model.

The walk is depth-first, by orthogonal updates, until the undecided terms are few, free of
constraints and well conditioned. A block then finishes the subtree by cross-products. Weighted
moments pass back up by the recurrence that `levels` states.
"""

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Bools
from bayesift.kernels.jit import inlined, kernel
from bayesift.kernels.kept import is_under, least_log_b
from bayesift.kernels.reference import reference
from bayesift.kernels.rules import Rules
from bayesift.kernels.stack import (
    Region,
    Stack,
    Tree,
    may_take,
    node_rss,
    pass_over,
    pop,
    push,
)
from bayesift.kernels.table import Table
from bayesift.kernels.tail import DECLINED, WalkMemory, finish


@kernel
def walk(
    whole_tree: Tree,
    whole_rules: Rules,
    whole_table: Table,
    regions: NDArray[np.int8],
    memory: WalkMemory,
    stop: Bools,
) -> int:
    """Sum the models of some regions that follow one another in the walk.

    A region says of the first terms in walking order whether each is in (1) or out (0), and then
    has -1. The root of the stack ends with the moments. The result is 0, or the size of a model
    that fits exactly, whose terms are then in `kept.path`.
    """
    tree, rules, table = reference(whole_tree), reference(whole_rules), reference(whole_table)
    work = reference(memory)
    stack, sums, kept, at = work.stack, work.sums, work.kept, 0
    region = regions[at, : _length(regions[at])]
    size: int = np.int64(0)  # type: ignore[assignment]  # A literal would compile callees twice.
    while not stop[0]:
        status = DECLINED
        if stack.node[size].position >= len(region):
            if _is_negligible(tree, table, stack, size, least_log_b(sums, kept)):
                status = 0
            else:
                status = finish(tree, rules, table, work, size)
        if status > 0:
            return status
        if status == 0:
            is_finished = True
        elif may_take(tree, rules, stack, size, region):
            push(tree, rules, stack, size, kept.path)
            size += 1
            if node_rss(tree, stack, size) < tree.tolerance[0] ** 2:
                return int(size)
            continue
        else:
            is_finished = False
        while is_finished or not pass_over(tree, rules, stack, size, region):
            if not is_finished and at + 1 < len(regions):
                at += 1
                region = regions[at, : _length(regions[at])]
                continue
            if size == 0:
                return 0
            size, is_finished = size - 1, False
            pop(tree, rules, stack, size, sums)
    return 0


@inlined
def _length(region: Region) -> int:
    length = 0
    while region[length] >= 0:
        length += 1
    return length


@inlined
def _is_negligible(tree: Tree, table: Table, stack: Stack, size: int, floor: float) -> bool:
    """Whether no model below can matter, even if it fitted as well as all columns together."""
    node, least_rss = stack.node[size], stack.factor[size, 0, 0] ** 2
    most = min(node.columns + tree.undecided[node.position], tree.max_columns)
    wald = tree.degrees / least_rss - tree.degrees
    return least_rss >= tree.tolerance[0] ** 2 and is_under(table, node.columns, most, wald, floor)
