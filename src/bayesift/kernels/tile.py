"""The recurrences of `levels` for the last few columns, with no loop or branch.

Nearly all nodes are in a tile, which is the subtree of five columns. Bit t of a leaf's number says
whether it holds column t + 1.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined
from bayesift.kernels.simd import Traced, unrolled

TILE_TERMS = 5
LEAVES, PIVOTS = 2**TILE_TERMS, 3 * 2**TILE_TERMS  # vectors
MOST_UNROLLED = 8  # columns, for a single step

Triangle = list[Any]  # of rows of vectors


class _Row(NamedTuple):
    """Loads each vector when it is used. Loading all at first would spill most from registers."""

    array: Any
    start: int

    def __getitem__(self, j: Any) -> Any:
        return self.array[self.start + j]


def _read(array: Any, side: int, start: int = 0) -> Triangle:
    return [_Row(array, start + i * (i + 1) // 2) for i in range(side)]


def _write(array: Any, rows: Iterable[list[Traced]], start: int = 0) -> None:
    for at, each in enumerate(itertools.chain.from_iterable(rows), start):
        array[at] = each


def _take(node: Triangle) -> Iterator[list[Traced]]:
    """The rows of the node that takes the last column in, and then l and 1/A[k, k]."""
    k = len(node) - 1
    row, inverse = [node[k][i] for i in range(k)], 1.0 / node[k][k]
    l = [each * inverse for each in row]
    for i in range(k):
        yield [node[i][j] - row[i] * l[j] for j in range(i + 1)]
    yield [*l, inverse]


def _merge(
    without: Triangle, taken: Triangle, variance: Traced, pivots: Any
) -> Iterator[list[Traced]]:
    """The rows of a node's mass, T and U, from its children's and the V of the one that took k."""
    k = len(taken) - 1
    l = [pivots[i] for i in range(k)]
    row = [-(l[0] * taken[max(1, j)][min(1, j)]) for j in range(k + 1)]
    for i in range(2, k + 1):
        row = [row[j] - l[i - 1] * taken[max(i, j)][min(i, j)] for j in range(k + 1)]
    square = variance * pivots[k]
    for i in range(k):
        square = square - l[i] * row[i + 1]
    for i in range(k + 1):
        yield [without[i][j] + taken[i][j] for j in range(i + 1)]
    yield [*row, square]


def _pivots_at(k: int, node: int) -> int:
    """Where a tile's node with k columns left keeps l and 1/A[k, k]."""
    return sum((j + 1) * (LEAVES >> j) for j in range(1, k)) + node * (k + 1)


@unrolled
def descend(root: Any, pivots: Any, rss: Any) -> None:
    """Find the leaves' RSS."""

    def visit(node: Triangle, number: int) -> None:
        if k := len(node) - 1:
            *child, multipliers = _take(node)
            _write(pivots, [multipliers], _pivots_at(k, number))
            visit(child, 2 * number + 1)
            visit(node[:k], 2 * number)
        else:
            rss[number] = node[0][0]

    visit(_read(root, TILE_TERMS + 1), 0)


@unrolled
def ascend(leaves: Any, pivots: Any, sums: Any, by_term: Any, by_size: Any) -> None:
    """Find the root's sums from the leaves'. Add their mass to `by_term` and `by_size`."""

    def under(k: int, number: int) -> tuple[Traced, Triangle]:
        if k == 0:
            own = _read(leaves, 2, 4 * number + 1)
            sizes[number.bit_count()] += own[0][0]
            return leaves[4 * number], own
        (rest, without), (variance, taken) = (under(k - 1, 2 * number + i) for i in range(2))
        terms[k - 1] += taken[0][0]
        multipliers = _Row(pivots, _pivots_at(k, number))
        return rest + variance, list(_merge(without, taken, variance, multipliers))

    terms = [by_term[t] for t in range(TILE_TERMS)]
    sizes = [by_size[t] for t in range(TILE_TERMS + 1)]
    variance, triangle = under(TILE_TERMS, 0)
    _write(sums, [[variance], *triangle])
    _write(by_term, [terms])
    _write(by_size, [sizes])


def _steps(k: int) -> tuple[Any, Any]:
    def take(source: Any, target: Any) -> None:
        _write(target, _take(_read(source, k + 1)))

    def merge(node: Any, source: Any, target: Any) -> None:
        without, taken = _read(target, k + 1, 1), _read(source, k + 1, 1)
        _write(target, _merge(without, taken, source[0], _read(node, k + 1)[k]), 1)
        target[0] += source[0]

    return unrolled(take), unrolled(merge)


(_take_6, _merge_6), (_take_7, _merge_7), (_take_8, _merge_8) = map(_steps, (6, 7, 8))


@inlined
def take_unrolled(source: Floats, target: Floats, k: int) -> None:
    """`levels.take_in`, for a column between the tile's and MOST_UNROLLED."""
    if k == 6:
        _take_6(source, target)
    elif k == 7:
        _take_7(source, target)
    else:
        _take_8(source, target)


@inlined
def merge_unrolled(node: Floats, source: Floats, target: Floats, k: int) -> None:
    """`levels.lift` and `levels.fold`, for such a column."""
    if k == 6:
        _merge_6(node, source, target)
    elif k == 7:
        _merge_7(node, source, target)
    else:
        _merge_8(node, source, target)
