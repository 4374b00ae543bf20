"""The last terms under a node of the stack, which are decided by cross-products.

Each lane takes its own choice of a block's first terms. The lanes then walk the others in step,
depth-first, down to a tile. A block lists its terms from the last decided.
"""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import inlined
from bayesift.kernels.levels import entry, summed
from bayesift.kernels.rules import Rules, is_eligible
from bayesift.kernels.simd import LANES, aligned_zeros, splat, store
from bayesift.kernels.stack import Stack, Tree, has_room
from bayesift.kernels.triangle import cross_product

LANE_TERMS = LANES.bit_length() - 1
MAX_TERMS, MAX_COLUMNS = 17, 36
_ABOVE = np.dtype([("columns", np.int64), ("log_odds", np.float64), ("draw", np.float64)])


class Block(NamedTuple):
    """A block's terms and the memory that it works in. A depth counts the terms taken in step."""

    positions: Ints  # of the terms, in the tree's order
    terms: Ints
    left: Ints  # term t has the block's columns left[t] + 1 to left[t + 1]
    columns: Ints  # the place in the whole tree of each of the block's columns
    squares: Floats  # these two are by column, for `pairs`
    fits: Floats
    pivots: Floats
    above: np.ndarray  # by depth: what the leaves below share
    nodes: Floats  # by depth
    sums: Floats  # by depth
    by_term: Floats  # mass, by lane
    by_depth: Floats  # likewise


def new_block(tree: Tree) -> Block:
    """Memory for one task."""
    widest = -np.sort(np.diff(tree.undecided))[:MAX_TERMS].sum()
    side, depths = min(widest, MAX_COLUMNS) + 1, MAX_TERMS + 1
    positions, terms, left, columns = np.zeros((4, len(tree.factor)), np.int64)
    (squares, fits), pivots = np.zeros((2, len(tree.factor))), np.zeros((side, side))
    nodes, sums = aligned_zeros(2, depths, (side + 2) ** 2 // 2 * LANES)
    above, by_lane = np.zeros(depths, _ABOVE), aligned_zeros(2, depths, LANES)
    return Block(
        positions, terms, left, columns, squares, fits, pivots, above, nodes, sums, *by_lane
    )


@inlined
def gather(tree: Tree, rules: Rules, stack: Stack, size: int, block: Block) -> tuple[int, int]:
    """List the terms that can still enter, and count them and those of one column, which lead.

    The counts are -1 unless the terms are childless and of one level.
    """
    node, terms, singles = stack.node[size], 0, 0
    for position in range(len(tree.order) - 1, node.position - 1, -1):
        term = tree.order[position]
        if has_room(tree, rules, size, node.columns, term) and is_eligible(rules, stack.held, term):
            if rules.children.starts[term] < rules.children.starts[term + 1] or (
                terms > 0 and rules.level[term] != rules.level[tree.order[block.positions[0]]]
            ):
                return -1, -1
            block.positions[terms] = position
            if rules.width[term] == 1:
                block.positions[terms], block.positions[singles] = (
                    block.positions[singles],
                    position,
                )
                singles += 1
            terms += 1
    return terms, singles


@inlined
def arrange(tree: Tree, block: Block, terms: int, tiled: int, in_lanes: int) -> None:
    """Move the terms that follow the tile's to the end, for the lanes, and lay out the columns."""
    for t in range(terms):
        source = t if t < tiled else tiled + (t - tiled + in_lanes) % (terms - tiled)
        position = block.positions[source]
        block.terms[t] = tree.order[position]
        before = tree.undecided[position + 1]
        width = tree.undecided[position] - before
        block.left[t + 1] = block.left[t] + width
        for offset in range(1, width + 1):
            block.columns[block.left[t] + offset] = before + offset


@inlined
def load_root(tree: Tree, stack: Stack, size: int, block: Block, columns: int) -> bool:
    """Put the node's cross-products in every lane, and say whether they will keep enough digits.

    The model with all the block's columns inflates variances most, so it is the one to try. Its
    pivots alone may all be large, so the inverse is found too: a[k, j], for j > k, becomes the
    multiple of column j in the residual of column k.
    """
    factor, a, root = stack.factor[size], block.pivots, block.nodes[0]
    count = tree.undecided[stack.node[size].position] + 1
    for i in range(columns + 1):
        for j in range(i + 1):
            one, other = block.columns[i], block.columns[j]
            a[i, j] = cross_product(factor, max(one, other), min(one, other), count)
            store(root, entry(i, j), splat(a[i, j]))
    for k in range(columns, -1, -1):
        if not a[k, k] > tree.tolerance[block.columns[k]] ** 2:
            return False
        for i in range(k):
            multiplier = a[k, i] / a[k, k]
            for j in range(i + 1):
                a[i, j] -= multiplier * a[k, j]
            a[i, k] = -multiplier
            for j in range(k + 1, columns + 1):
                a[i, j] -= multiplier * a[k, j]
    inflation = 1.0
    for j in range(1, columns + 1):
        inverse = 1.0 / a[j, j]
        for k in range(1, j):
            inverse += a[k, j] ** 2 / a[k, k]
        inflation = max(inflation, root[entry(j, j)] * inverse)
    return bool(inflation * root[0] / a[0, 0] < tree.max_inflation)


@inlined
def scale_sums(block: Block, depths: int, columns: int, ratio: float) -> None:
    """Multiply the sums so far."""
    for depth in range(depths):
        for at in range(summed(columns + 1, -1)):
            block.sums[depth, at] *= ratio
    for t in range(len(block.by_term)):
        for i in range(LANES):
            block.by_term[t, i] *= ratio
            block.by_depth[t, i] *= ratio
