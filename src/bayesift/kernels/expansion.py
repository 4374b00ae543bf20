"""Weigh a tile's leaves by polynomials in the RSS, with no look-up, logarithm or exponential.

Over a range of the RSS, or *cell*, each number of columns has

    log B = level + POWER·log P(x),    E[s] = S₁(x),    E[s²] = S₂(x),
    E[s·σ²] = spread·(E[s] - (1 - RSS)·E[s²]),

with x the distance from its middle. Cells overlap, so that nearly every tile lies within one.
"""

from typing import Any, NamedTuple

from bayesift.arrays import Floats
from bayesift.kernels.simd import LANES, MOST_LANES, Traced, unrolled

SQUARINGS = 6
POWER = 2**SQUARINGS
DEGREE, SHRINKAGE_DEGREE = 11, 8
CELLS = 24
BATCH = 8  # leaves that are worked on in step, to hide the latency of Horner's rule

# A row of coefficients. Polynomials start with their constants, and S₁ has its sign changed.
SPREAD, MIDDLE, ROOT = range(3)
FIRST = ROOT + DEGREE + 1
SECOND = FIRST + SHRINKAGE_DEGREE + 1
ROW = SECOND + SHRINKAGE_DEGREE + 1


class Expansion(NamedTuple):
    """Lane i of a row is for as many more columns as i has bits set."""

    coefficients: Floats  # [cell, columns, ROW, MOST_LANES]
    level: Floats  # by cell
    lower: Floats  # likewise; the last, which follows all cells, is infinite
    upper: Floats  # ascending
    is_fixed: bool  # whether s is a constant


def _coefficient(rows: Any, leaf: int, place: int) -> Traced:
    value: Traced = rows[(leaf.bit_count() * ROW + place) * (MOST_LANES // LANES)]
    return value


def _evaluate(rows: Any, rss: Any, start: int, degree: int) -> list[Traced]:
    middle = _coefficient(rows, 0, MIDDLE)
    points = [rss[leaf] - middle for leaf in range(BATCH)]
    values = [_coefficient(rows, leaf, start + degree) for leaf in range(BATCH)]
    for place in range(start + degree - 1, start - 1, -1):
        values = [
            value * points[leaf] + _coefficient(rows, leaf, place)
            for leaf, value in enumerate(values)
        ]
    return values


@unrolled
def find_weights(rows: Any, rss: Any, by_size: Any, by_leaf: Any, sums: Any) -> None:
    """A batch's masses. The two factors are POWER-th roots of all else that is in a weight."""
    roots = _evaluate(rows, rss, ROOT, DEGREE)
    roots = [root * (by_size[leaf.bit_count()] * by_leaf[leaf]) for leaf, root in enumerate(roots)]
    for _ in range(SQUARINGS):
        roots = [root * root for root in roots]
    for leaf, weight in enumerate(roots):
        sums[4 * leaf + 1] = weight


def _moments(degree: int) -> Any:
    def find_moments(rows: Any, rss: Any, sums: Any) -> None:
        firsts, seconds = (_evaluate(rows, rss, start, degree) for start in (FIRST, SECOND))
        for leaf in range(BATCH):
            first, second = (each[leaf] * sums[4 * leaf + 1] for each in (firsts, seconds))
            sums[4 * leaf] = _coefficient(rows, leaf, SPREAD) * ((rss[leaf] - 1.0) * second - first)
            sums[4 * leaf + 2], sums[4 * leaf + 3] = first, second

    return unrolled(find_moments)


find_moments, find_fixed_moments = _moments(SHRINKAGE_DEGREE), _moments(0)
