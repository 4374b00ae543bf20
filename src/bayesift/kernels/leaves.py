"""Turn the residual sums of squares of a tile's leaves into posterior weights.

Arrays by leaf have an entry for each model. The low bits of its number are its lane.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.block import LANE_TERMS, MAX_TERMS
from bayesift.kernels.expansion import (
    BATCH,
    CELLS,
    POWER,
    Expansion,
    find_fixed_moments,
    find_moments,
    find_weights,
)
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.kept import Kept, offer
from bayesift.kernels.levels import MASS, V
from bayesift.kernels.rules import Rules
from bayesift.kernels.simd import (
    LANES,
    Vector,
    aligned_zeros,
    exp,
    floor,
    greater_lanes,
    lane,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from bayesift.kernels.table import Table, look_up, look_up_each
from bayesift.kernels.tile import LEAVES, PIVOTS, TILE_TERMS

BITS_SET = np.bitwise_count(np.arange(max(2**LANES, LEAVES))).astype(np.int64)
_T, _U, _SUMS = 2 * LANES, 3 * LANES, 4 * LANES
_ALL_LANES = 2**LANES - 1

Floors = tuple[float, float]  # the weight to beat for the top, and for the sample with a draw of 1


class Leaves(NamedTuple):
    """What each leaf's own terms add to those above the tile, and a tile's memory."""

    expansion: Expansion
    terms: Ints  # by bit of a leaf's number; -1 for a lane's bit that has none
    columns: Floats
    log_odds: Floats
    odds_root: Floats  # exp(log_odds / POWER)
    draw: Floats
    knee: Floats
    rss: Floats
    sums: Floats  # by vector of leaves, as in `levels`
    pivots: Floats
    factors: Floats
    prior_root: Floats
    prior: Floats  # [terms held besides the lanes', lane]: the log prior, apart from their odds


def new_leaves(expansion: Expansion) -> Leaves:
    """Memory for one task."""
    terms = np.zeros(LANE_TERMS + TILE_TERMS, np.int64)
    by_leaf, by_depth = aligned_zeros(6, LEAVES * LANES), aligned_zeros(3, MAX_TERMS + 1, LANES)
    arrays = (*by_leaf, aligned_zeros(LEAVES * _SUMS), aligned_zeros(PIVOTS * LANES), *by_depth)
    return Leaves(expansion, terms, *arrays)


@inlined
def describe(leaves: Leaves, tiled: int, rules: Rules, draws: Floats) -> None:
    """Sum each leaf's columns, prior log odds and random draws over its terms."""
    for bit in range(LANE_TERMS + tiled):
        term, count = leaves.terms[bit], 1 << bit
        log_odds = rules.prior.if_in[term] - rules.prior.if_out[term] if term >= 0 else -math.inf
        for n in range(count):
            leaves.columns[count + n] = leaves.columns[n] + rules.width[term]
            leaves.log_odds[count + n] = leaves.log_odds[n] + log_odds
            leaves.draw[count + n] = leaves.draw[n] + draws[term]
    for n in range(0, LANES << tiled, LANES):
        store(leaves.odds_root, n, exp(load(leaves.log_odds, n) * (1 / POWER)))
    for n in range(0, leaves.prior.size if tiled else 0, LANES):
        store(leaves.prior_root, n, exp(load(leaves.prior, n) * (1 / POWER)))


@inlined
def choose_cell(leaves: Leaves, most: float, above: Any, depth: int, shift: float) -> int:
    """The first that reaches a tile's largest RSS. Also find the factors that go with it."""
    expansion, cell = leaves.expansion, 0
    for at in range(0, CELLS, LANES):
        cell += BITS_SET[greater_lanes(most, load(expansion.upper, at))]
    log_unit = splat((expansion.level[cell] + above.log_odds - shift) * (1 / POWER))
    unit = exp(minimum(log_unit, 600.0))
    for t in range(TILE_TERMS + 1):
        store(leaves.factors, t * LANES, unit * load(leaves.prior_root, (depth + t) * LANES))
    return cell


@inlined
def _lightest_kept(leaves: Leaves, n: int, above: Any, floors: Floors) -> Vector:
    """The weights that some leaves would need, to be offered."""
    draws = load(leaves.draw, n) + above.draw
    return minimum((draws - floor(draws)) * floors[1], floors[0])


@inlined
def weigh_by_expansion(
    leaves: Leaves, cell: int, above: Any, floors: Floors
) -> tuple[Vector, bool]:
    """Fill in a tile's sums. Returns its largest weights, and whether all are under the floors."""
    rows, peak, excess = leaves.expansion.coefficients[cell], splat(0.0), splat(-1.0)
    for leaf in range(0, LEAVES, BATCH):
        t, n = BITS_SET[leaf], leaf * LANES
        own, rss, sums = rows[above.columns + t], leaves.rss[n:], leaves.sums[4 * n :]
        find_weights(own, rss, leaves.factors[t], leaves.odds_root[n:], sums)
        for i in range(BATCH):
            weight = load(sums, i * _SUMS + MASS)
            peak = maximum(peak, weight)
            excess = maximum(excess, weight - _lightest_kept(leaves, n + i * LANES, above, floors))
        if leaves.expansion.is_fixed:
            find_fixed_moments(own, rss, sums)
        else:
            find_moments(own, rss, sums)
    return peak, greater_lanes(0.0, excess) == _ALL_LANES


@separate
def look_up_leaves(
    leaves: Leaves, count: int, table: Table, degrees: float, above: Any, depth: int
) -> float:
    """Put the logarithms of the weights in the sums, with their moments. Returns the largest."""
    last, peak, sums = len(table.knee) - 1, splat(-math.inf), leaves.sums
    for n in range(count * LANES if table.knee[1] > 0.0 else 0):
        leaves.knee[n] = table.knee[min(above.columns + int(leaves.columns[n]), last)]
    for leaf in range(count):
        n, at = leaf * LANES, leaf * _SUMS
        excess = degrees / load(leaves.rss, n) - degrees - load(leaves.knee, n)
        rows = minimum(load(leaves.columns, n) + float(above.columns), float(last))
        log_b, first, second, variance = look_up_each(table, rows, excess)
        prior = load(leaves.prior[depth + BITS_SET[leaf]], 0) + load(leaves.log_odds, n)
        log_weight = log_b + (prior + above.log_odds)
        peak = maximum(log_weight, peak)
        store(sums, at + V, variance)
        store(sums, at + MASS, log_weight)
        store(sums, at + _T, first)
        store(sums, at + _U, second)
    return float(largest(peak))


@inlined
def exponentiate(leaves: Leaves, count: int, shift: float) -> None:
    """Finish what `look_up_leaves` began, with weights in units of exp(shift)."""
    sums = leaves.sums
    for at in range(0, count * _SUMS, _SUMS):
        weight = exp(load(sums, at + MASS) - shift)
        store(sums, at + V, weight * load(sums, at + V))
        store(sums, at + MASS, weight)
        store(sums, at + _T, 0.0 - weight * load(sums, at + _T))
        store(sums, at + _U, weight * load(sums, at + _U))


@separate
def floors_of(kept: Kept, shift: float) -> Floors:
    """The heaps' keys as weights, lowered so that no error or underflow loses a model."""
    top, sample = kept.top.keys[0] - shift - 1e-6, kept.sample.keys[0] - shift - 1e-6
    return (
        math.exp(min(top, 700.0)) if top > -500 else 0.0,
        math.exp(min(sample, 700.0)) if sample > -500 else 0.0,
    )


@separate
def keep(
    leaves: Leaves,
    count: int,
    table: Table,
    degrees: float,
    above: Any,
    depth: int,
    kept: Kept,
    size: int,
    floors: Floors,
) -> bool:
    """Offer the leaves that may beat a kept model, as the table weighs them. False if none."""
    has_offered = False
    for leaf in range(count):
        least = _lightest_kept(leaves, leaf * LANES, above, floors)
        light = greater_lanes(least, load(leaves.sums, leaf * _SUMS + MASS))
        for i in range(LANES if light != _ALL_LANES else 0):
            if not light >> i & 1:
                n, held = leaf * LANES + i, size + depth
                wald = degrees / leaves.rss[n] - degrees
                log_b = lane(look_up(table, above.columns + int(leaves.columns[n]), wald), 0)
                prior = leaves.prior[depth + BITS_SET[leaf], i] + leaves.log_odds[n]
                for bit in range(len(leaves.terms)):
                    kept.path[held] = leaves.terms[bit]
                    held += n >> bit & 1
                offer(kept, held, log_b + (prior + above.log_odds), above.draw + leaves.draw[n])
                has_offered = True
    return has_offered
