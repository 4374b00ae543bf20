"""The last terms under a depth-first node, which are decided breadth-first.

The first of them are decided for the whole block. The resulting nodes then go one vector at a time
into a tile, small enough for the fastest cache, where the last six are decided. A leaf of a tile
is therefore numbered by the block's first two terms and its last six, and the tile itself by
the terms between.
"""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.levels import MASS, MAX_COLUMNS, MAX_NODES, SIZE, STRIDE, A, T, U, entry
from bayesift.kernels.rules import Rules, is_eligible
from bayesift.kernels.simd import LANES, aligned_zeros, load, splat, store
from bayesift.kernels.stack import Stack, Tree, has_room
from bayesift.kernels.triangle import cross_product

ROOT_TERMS = LANES.bit_length() - 1
TILE_TERMS = 8 - ROOT_TERMS
MAX_TERMS = TILE_TERMS + MAX_NODES.bit_length() - 1


class Block(NamedTuple):
    """A block's terms, first decided first, and the memory that it works in."""

    terms: Ints
    widths: Ints
    ends: Ints  # the place in the whole tree of each term's last column
    columns: Ints  # the place in the whole tree of each of the block's columns
    pivots: Floats
    lanes: Floats
    tile: Floats


def new_block() -> Block:
    """Memory for one thread."""
    terms, widths, ends, columns = np.zeros((4, MAX_COLUMNS + 1), np.int64)
    pivots = np.zeros((MAX_COLUMNS + 1, MAX_COLUMNS + 1))
    return Block(terms, widths, ends, columns, pivots, aligned_zeros(SIZE), aligned_zeros(SIZE))


@inlined
def gather(tree: Tree, rules: Rules, stack: Stack, size: int, block: Block) -> tuple[int, int]:
    """Make a block of the terms that can still enter, and count them and their columns.

    The counts are -1 unless the terms are few, childless and of one level.
    """
    node = stack.node[size]
    terms = columns = 0
    for position in range(node.position, len(tree.order)):
        term = tree.order[position]
        if has_room(tree, rules, size, node.columns, term) and is_eligible(rules, stack.held, term):
            columns += rules.width[term]
            if (
                terms == MAX_TERMS
                or columns > MAX_COLUMNS
                or rules.children.starts[term] < rules.children.starts[term + 1]
                or (terms > 0 and rules.level[term] != rules.level[block.terms[0]])
            ):
                return -1, -1
            block.terms[terms], block.widths[terms] = term, rules.width[term]
            block.ends[terms] = tree.undecided[position]
            terms += 1
    room = min(rules.max_terms - size, tree.max_columns - node.columns)
    if terms > 2 * room + 3:  # Nearly all leaves would be past the cap.
        return -1, -1
    k = columns
    for t in range(terms):
        for offset in range(block.widths[t]):
            block.columns[k] = block.ends[t] - offset
            k -= 1
    return terms, columns


@inlined
def load_root(tree: Tree, stack: Stack, size: int, block: Block, columns: int) -> bool:
    """Put the node's cross-products in lane 0, and say whether they will keep enough digits.

    The model with all the block's columns inflates variances most, so it is the one to try. Its
    pivots alone may all be large, so the inverse is found too: a[k, j], for j > k, becomes the
    multiple of column j in the residual of column k.
    """
    factor, a = stack.factor[size], block.pivots
    count = tree.undecided[stack.node[size].position] + 1
    for i in range(columns + 1):
        for j in range(i + 1):
            a[i, j] = cross_product(factor, block.columns[i], block.columns[j], count)
            block.lanes[A + entry(i, j)] = a[i, j]
    for k in range(columns, -1, -1):
        if not a[k, k] > tree.tolerance[block.columns[k]] ** 2:
            return columns == 0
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
        inflation = max(inflation, block.lanes[A + entry(j, j)] * inverse)
    return inflation * block.lanes[A] / a[0, 0] < tree.max_inflation


@inlined
def _copy(source: Floats, start: int, target: Floats, to: int, rows: int) -> None:
    """Copy one vector of each row."""
    for row in range(0, rows * STRIDE, STRIDE):
        store(target, to + row, load(source, start + row))


@inlined
def _triangle(columns: int) -> int:
    return (columns + 1) * (columns + 2) >> 1


@inlined
def enter_tile(block: Block, first: int, columns: int) -> None:
    """Make one vector of the block's nodes the roots of the tile."""
    _copy(block.lanes, A + first, block.tile, A, _triangle(columns))


@inlined
def leave_tile(block: Block, first: int, columns: int) -> None:
    """Hand the sums under the tile's roots back to the block."""
    _copy(block.tile, MASS, block.lanes, MASS + first, (T - MASS) // STRIDE + columns + 1)
    _copy(block.tile, U, block.lanes, U + first, _triangle(columns))


@routine
def scale_sums(block: Block, first: int, count: int, columns: int, ratio: float) -> None:
    """Multiply the sums of some of the block's nodes. A ratio of 0 also clears what is stale."""
    for start, stop in ((MASS, T + (columns + 1) * STRIDE), (U, U + entry(columns + 1, 0))):
        for row in range(start + first, stop, STRIDE):
            for at in range(row, row + count, LANES):
                store(block.lanes, at, load(block.lanes, at) * ratio if ratio else splat(0.0))
