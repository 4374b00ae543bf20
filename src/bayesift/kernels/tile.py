"""The recurrences of `levels` for the last few columns, with no loop or branch.

Nearly all nodes are in a tile, which is the subtree of five columns. Bit t of a leaf's number says
whether it holds column t + 1.
"""

import itertools
from typing import Any

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined
from bayesift.kernels.simd import Traced, unrolled

TILE_TERMS = 5
LEAVES, PIVOTS = 2**TILE_TERMS, 3 * 2**TILE_TERMS  # vectors
MOST_UNROLLED = 8  # columns, for a single step

Triangle = list[list[Traced]]
Sums = tuple[Traced, Triangle]  # V, and the triangle of the mass, T and U


def _read(array: Any, side: int, start: int = 0) -> Triangle:
    return [[array[start + i * (i + 1) // 2 + j] for j in range(i + 1)] for i in range(side)]


def _write(array: Any, *rows: list[Traced], start: int = 0) -> None:
    for at, each in enumerate(itertools.chain(*rows), start):
        array[at] = each


def _take(node: Triangle) -> Triangle:
    """The node that takes the last column in, and below it l and 1/A[k, k]."""
    *a, (*row, pivot) = node
    inverse = 1.0 / pivot
    l = [each * inverse for each in row]
    return [
        *([x - row[i] * l[j] for j, x in enumerate(own)] for i, own in enumerate(a)),
        [*l, inverse],
    ]


def _merge(without: Sums, taken: Sums, multipliers: list[Traced]) -> Sums:
    (variance, u), (*l, inverse) = taken, multipliers

    def less(start: Traced, values: list[Traced], first: int = 0) -> Traced:
        for a, b in zip(l[first:], values[first:], strict=True):
            start = start - a * b
        return start

    columns = [[u[max(i, j)][min(i, j)] for i in range(1, len(u))] for j in range(len(u))]
    row = [less(-(l[0] * column[0]), column, 1) for column in columns]
    row.append(less(variance * inverse, row[1:]))
    both = [[a + b for a, b in zip(*two, strict=True)] for two in zip(without[1], u, strict=True)]
    return without[0] + variance, [*both, row]


def _pivots_at(k: int, node: int) -> int:
    """Where a tile's node with k columns left keeps l and 1/A[k, k]."""
    return sum((j + 1) * (LEAVES >> j) for j in range(1, k)) + node * (k + 1)


@unrolled
def descend(root: Any, pivots: Any, rss: Any) -> None:
    """Find the leaves' RSS. Going breadth-first lets the divisions overlap."""
    nodes = [_read(root, TILE_TERMS + 1)]
    for k in range(TILE_TERMS, 0, -1):
        parents, nodes = nodes, []
        for number, parent in enumerate(parents):
            *child, multipliers = _take(parent)
            _write(pivots, multipliers, start=_pivots_at(k, number))
            nodes += [parent[:k], child]
    _write(rss, [leaf[0][0] for leaf in nodes])


@unrolled
def ascend(leaves: Any, pivots: Any, sums: Any, by_term: Any, by_size: Any) -> None:
    """Find the root's sums from the leaves'. Add their mass to `by_term` and `by_size`."""

    def under(k: int, number: int) -> Sums:
        if k == 0:
            own = _read(leaves, 2, 4 * number + 1)
            sizes[number.bit_count()] += own[0][0]
            return leaves[4 * number], own
        without, taken = under(k - 1, 2 * number), under(k - 1, 2 * number + 1)
        terms[k - 1] += taken[1][0][0]
        return _merge(without, taken, [pivots[_pivots_at(k, number) + i] for i in range(k + 1)])

    terms = [by_term[t] for t in range(TILE_TERMS)]
    sizes = [by_size[t] for t in range(TILE_TERMS + 1)]
    variance, triangle = under(TILE_TERMS, 0)
    _write(sums, [variance], *triangle)
    _write(by_term, terms)
    _write(by_size, sizes)


def _steps(k: int) -> tuple[Any, Any]:
    def take(source: Any, target: Any) -> None:
        _write(target, *_take(_read(source, k + 1)))

    def merge(node: Any, source: Any, target: Any) -> None:
        without, taken = ((sums[0], _read(sums, k + 1, 1)) for sums in (target, source))
        variance, triangle = _merge(without, taken, _read(node, k + 1)[k])
        _write(target, [variance], *triangle)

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
