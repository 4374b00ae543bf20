"""Turn the residual sums of squares of a tile's leaves into posterior weights."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.block import MAX_TERMS, ROOT_TERMS, TILE_TERMS
from bayesift.kernels.heap import Heap, replace_least
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.levels import MASS, A, T, U, V
from bayesift.kernels.rules import Rules
from bayesift.kernels.simd import (
    LANES,
    aligned_zeros,
    exp,
    floor,
    greater_lanes,
    lane,
    largest,
    load,
    log,
    maximum,
    minimum,
    splat,
    store,
    where_greater,
)
from bayesift.kernels.table import Table, look_up_each

_BITS = ROOT_TERMS + TILE_TERMS
_LEAVES = 2**_BITS

# Four neighbouring leaves differ in their first two terms. Such a group's entries in
# `Leaves.prior` and `Leaves.mass` start at LANES times the number of other terms that it holds.
_GROUP = LANES * np.bitwise_count(np.arange(_LEAVES) // LANES).astype(np.int64)


class Leaves(NamedTuple):
    """What each leaf's own terms add to those above the tile, and the sums by size."""

    terms: Ints  # by bit of a leaf's number
    columns: Floats
    log_odds: Floats
    draw: Floats
    knee: Floats
    prior: Floats  # for the whole block: see `terms_in_lane`
    mass: Floats  # likewise


class Above(NamedTuple):
    """What the leaves of a tile share."""

    size: int
    block_terms: int
    columns: int
    log_odds: float  # of those of the block
    draw: float


class Kept(NamedTuple):
    """The most probable models, and the priority sample: the largest log(weight / draw)."""

    top: Heap
    sample: Heap
    path: Ints  # the terms above the tile, with room for a leaf's


def new_leaves() -> Leaves:
    """Memory for one thread."""
    by_leaf, by_size = aligned_zeros(4, _LEAVES), aligned_zeros(2, MAX_TERMS * LANES)
    return Leaves(np.full(_BITS + 1, -1), *by_leaf, *by_size)


@inlined
def terms_in_lane(n: int) -> int:
    """How many of a block's terms the leaves hold that entry n of `Leaves.prior` is for."""
    return int((n >> ROOT_TERMS) + _GROUP[n % LANES * LANES] // LANES)


@routine
def describe(leaves: Leaves, first: Ints, last: Ints, rules: Rules, draws: Floats) -> None:
    """Sum each leaf's columns, prior log odds and random draws over its terms."""
    for bit in range(len(first) + len(last)):
        term, count = first[bit] if bit < len(first) else last[bit - len(first)], 1 << bit
        if term == leaves.terms[bit]:  # Most blocks have the terms of the one before.
            continue
        leaves.terms[bit], leaves.terms[bit + 1] = term, -1
        log_odds = rules.prior.if_in[term] - rules.prior.if_out[term]
        for n in range(count):
            leaves.columns[count + n] = leaves.columns[n] + rules.width[term]
            leaves.log_odds[count + n] = leaves.log_odds[n] + log_odds
            leaves.draw[count + n] = leaves.draw[n] + draws[term]


@routine
def score(
    leaves: Leaves, lanes: Floats, count: int, table: Table, degrees: float, above: Above
) -> float:
    """Put log weights in MASS, and E[s], E[s²] and the variance multiplier in T, U and V.

    Returns the largest log weight.
    """
    if table.fixed_g > 0.0:
        _compute(leaves, lanes, count, table, degrees, above.columns)
    else:
        _interpolate(leaves, lanes, count, table, degrees, above.columns)
    peak = splat(-math.inf)
    for n in range(0, count, LANES):
        prior = load(leaves.prior, _GROUP[np.uint64(n)] + LANES * above.block_terms)
        log_weight = load(lanes, MASS + n) + (prior + load(leaves.log_odds, n) + above.log_odds)
        peak = maximum(log_weight, peak)
        store(lanes, MASS + n, log_weight)
    return float(largest(peak))


@inlined
def _compute(
    leaves: Leaves, lanes: Floats, count: int, table: Table, degrees: float, above: int
) -> None:
    """With u = 1/(1 + g) and s = 1 - u: log B = (k/2) log u - (ν/2) log(u + sW)."""
    u = 1.0 / (1.0 + table.fixed_g)
    s, per_column, room = table.fixed_g * u, 0.5 * math.log(u), len(table.knee) - 1.5 - above
    for n in range(0, count, LANES):
        left, columns = (
            minimum(maximum(load(lanes, A + n), 0.0), 1.0) * s + u,
            load(leaves.columns, n),
        )
        penalty = where_greater(columns, room, -math.inf, (columns + float(above)) * per_column)
        store(lanes, MASS + n, penalty - 0.5 * degrees * log(left))
        store(lanes, T + n, splat(s))
        store(lanes, U + n, splat(s * s))
        store(lanes, V + n, left * (s / max(degrees - 2.0, 1.0)))


@inlined
def _interpolate(
    leaves: Leaves, lanes: Floats, count: int, table: Table, degrees: float, above: int
) -> None:
    last = len(table.knee) - 1
    if table.knee[1] > 0.0:
        for n in range(count):
            leaves.knee[n] = table.knee[min(above + int(leaves.columns[n]), last)]
    for n in range(0, count, LANES):
        wald = degrees / load(lanes, A + n) - degrees
        rows = minimum(load(leaves.columns, n) + float(above), float(last))
        log_b, first, second, variance = look_up_each(table, rows, wald - load(leaves.knee, n))
        store(lanes, MASS + n, log_b)
        store(lanes, T + n, first)
        store(lanes, U + n, second)
        store(lanes, V + n, variance)


@routine
def weigh(
    leaves: Leaves, lanes: Floats, count: int, kept: Kept, above: Above, shift: float
) -> None:
    """Make the weights exp(log weight - shift), scale T, U and V by them, and keep models."""
    for n in range(0, count, LANES):  # A short loop of its own lets several exps overlap.
        store(lanes, A + n, exp(load(lanes, MASS + n) - shift))
    top_floor, sample_floor = kept.top.keys[0], math.exp(kept.sample.keys[0] - shift)
    for n in range(0, count, LANES):
        log_weight, weight = load(lanes, MASS + n), load(lanes, A + n)
        store(lanes, MASS + n, weight)
        store(lanes, T + n, 0.0 - weight * load(lanes, T + n))
        store(lanes, U + n, weight * load(lanes, U + n))
        store(lanes, V + n, weight * load(lanes, V + n))
        group = _GROUP[np.uint64(n)] + LANES * above.block_terms
        store(leaves.mass, group, load(leaves.mass, group) + weight)
        draws = load(leaves.draw, n) + above.draw
        draws = draws - floor(draws)
        if greater_lanes(log_weight, top_floor) | greater_lanes(weight, draws * sample_floor):
            for i in range(LANES):
                _offer(kept, leaves.terms, above.size, n + i, lane(log_weight, i), lane(draws, i))
            top_floor, sample_floor = kept.top.keys[0], math.exp(kept.sample.keys[0] - shift)


@routine
def _offer(kept: Kept, terms: Ints, size: int, leaf: int, log_weight: float, draw: float) -> None:
    if log_weight == -math.inf:
        return
    for t in range(_BITS):
        if leaf >> t & 1:
            kept.path[size] = terms[t]
            size += 1
    if log_weight > kept.top.keys[0]:
        replace_least(kept.top, log_weight, log_weight, kept.path, size)
    priority = log_weight - math.log(draw)
    if priority > kept.sample.keys[0]:
        replace_least(kept.sample, priority, log_weight, kept.path, size)
