"""Integrate one group's normal effect u out of a log-concave likelihood.

The log integrand is f(u) = Σ ℓ(d + u) - u²/2σ². The trapezoid rule about its mode goes outward,
a vector of nodes at a time, until the rest is negligible. Its error is about 1e-8 even for a pair
of binary rows under a large σ, where Laplace's method and short Gauss rules are far off.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.closure import call
from bayesift.kernels.glm.objective import Compiled, Evaluation, Objective
from bayesift.kernels.glm.state import new_evaluation
from bayesift.kernels.jit import inlined, kernel, separate
from bayesift.kernels.reference import reference
from bayesift.kernels.simd import LANES, Vector, aligned_zeros, exp, lane, load, splat, store, total

_SIDE = 128 // LANES  # blocks of nodes on either side of the mode's
_MODE = LANES // 2  # its lane
_OFFSETS = np.arange(LANES, dtype=np.float64) - _MODE
_STEP = 1.05  # in sds
_SHARPEST = 3.5  # Away from the mode, a cliff like exp(-eᵘ) needs the step of this curvature.
_WIDEST = 20.0  # σ is at most so many steps, so that the blocks reach the prior's tails.
_DEPTH = 18.0  # under the mode, at which f no longer counts

# What is known at each node: u, exp(f), Σ ∂ℓ/∂d and -Σ ∂²ℓ/∂d²; then the same two for each extra.
EFFECT, MASS, SLOPE, WEIGHT, EXTRAS = range(5)


class Groups(NamedTuple):
    """One thread's memory. Rows are in order of group, and each is a vector of nodes."""

    at: Evaluation  # of all the groups together; its last extra is log σ
    nodes: Evaluation  # the family's, at one block of nodes
    objective: Objective  # the family's
    order: Ints  # of the rows in `at`
    starts: Ints  # of the groups among those
    modes: Floats  # by group, as are the next two
    steps: Floats
    blocks: Ints  # [group, 2]: the range in use
    by_node: Floats  # [field, node], of the latest group
    slopes: Floats  # [block, row]
    sums: Floats  # over the nodes, times exp(f): of the weight, of u times it, of each cross weight
    extra_weight: Floats  # likewise, for the latest group

    @classmethod
    def of(cls, at: Evaluation, family: Compiled, count: int) -> Self:
        """For so many groups, whose numbers are the last field of the responses."""
        observed, extras = at.observed, len(at.extras) - 1
        group = observed.responses[-1].astype(np.int64)
        order = np.argsort(group, kind="stable")
        repeated = observed._replace(
            responses=observed.responses[:-1, order].repeat(LANES, axis=1),
            counts=observed.counts[order].repeat(LANES),
        )
        nodes = new_evaluation(repeated, at.extras[:extras], np.zeros(extras))
        return cls(
            at,
            nodes,
            Objective.bind(family.objective, nodes),
            order,
            np.searchsorted(group[order], np.arange(count + 1)),
            np.zeros(count),
            np.zeros(count),
            np.zeros((count, 2), np.int64),
            aligned_zeros(EXTRAS + 2 * extras, (2 * _SIDE + 1) * LANES),
            aligned_zeros(2 * _SIDE + 1, len(order) * LANES),  # Few blocks are ever touched.
            aligned_zeros(2 + extras, len(order) * LANES),
            np.zeros((extras, extras)),
        )


@inlined
def _summed(values: Floats, start: int, stop: int) -> Vector:
    result = splat(0.0)
    for i in range(start, stop, LANES):
        result = result + load(values, i)
    return result


@separate
def _evaluate(groups: Groups, g: int, block: int, precision: float) -> Vector:
    """f at a block of nodes."""
    nodes, by_node, first, last = (
        groups.nodes,
        groups.by_node,
        groups.starts[g],
        groups.starts[g + 1],
    )
    u = groups.modes[g] + groups.steps[g] * (load(_OFFSETS, 0) + float((block - _SIDE) * LANES))
    predictor, order, own = groups.at.predictor, groups.order, nodes.predictor
    for row in range(first, last):
        store(own, row * LANES, u + predictor[order[row]])
    start, stop, place = first * LANES, last * LANES, block * LANES
    call(groups.objective, start, stop, True)
    values, slopes, weights = nodes.value, nodes.slope, nodes.weight
    value = slope = weight = splat(0.0)
    for i in range(start, stop, LANES):
        value, slope = value + load(values, i), slope + load(slopes, i)
        weight = weight + load(weights, i)
    store(by_node[EFFECT], place, u)
    store(by_node[SLOPE], place, slope)
    store(by_node[WEIGHT], place, weight)
    return value - (0.5 * precision) * u * u


@inlined
def _find_mode(groups: Groups, g: int, precision: float) -> Vector:
    """Newton's method inside a bracket, from the guess in `modes`. Returns f at that block."""
    modes, steps, node = groups.modes, groups.steps, _SIDE * LANES + _MODE
    low, high, last, boost = -math.inf, math.inf, 0.0, 1.0
    modes[g] = modes[g] if abs(modes[g]) < 1e3 else 0.0
    for left in range(100, -1, -1):
        logs, u = _evaluate(groups, g, _SIDE, precision), modes[g]
        slope = groups.by_node[SLOPE, node] - precision * u
        weight = groups.by_node[WEIGHT, node] + precision
        wanted = _STEP / math.sqrt(weight + min(_SHARPEST, _WIDEST**2 * precision))
        is_near = not slope * slope > weight / 16
        if not left or (is_near and 0.9 * wanted < steps[g] < 1.03 * wanted):
            break
        move, steps[g] = slope / weight, wanted
        low, high = (u, high) if slope > 0 else (low, u)
        # Down the side of an exponential, Newton's steps do not shrink.
        boost, last = 2 * boost if move * last > 0.7 * last * last else 1.0, move
        u += boost * max(min(move, 3.0), -3.0)
        modes[g] = u if low <= u <= high else 0.5 * (low + high)
    return logs


@inlined
def _add_extra_weight(groups: Groups, start: int, stop: int, mass: Vector) -> None:
    """The family sums this over rows and lanes, so it is called again with weighted counts."""
    counts, own = groups.nodes.observed.counts, groups.nodes.extra_weight
    for i in range(start, stop, LANES):
        store(counts, i, mass * load(counts, i))
    for e in range(own.size):
        own.flat[e] = 0.0
    call(groups.objective, start, stop, False)
    for e in range(own.size):
        groups.extra_weight.flat[e] += own.flat[e]
    for i in range(start, stop, LANES):
        store(counts, i, splat(groups.at.observed.counts[groups.order[i // LANES]]))


@separate
def _keep(groups: Groups, g: int, block: int, mass: Vector) -> None:
    """What the derivatives need of the block that was just evaluated."""
    nodes, by_node, sums, place = groups.nodes, groups.by_node, groups.sums, block * LANES
    start, stop, length = groups.starts[g] * LANES, groups.starts[g + 1] * LANES, sums.shape[1]
    slopes, weights, kept = nodes.slope, nodes.weight, groups.slopes[block]
    u, is_first = load(by_node[EFFECT], place), block == _SIDE
    store(by_node[MASS], place, mass)
    for i in range(start, stop, LANES):
        weight = mass * load(weights, i)
        store(kept, i, load(slopes, i))
        store(sums, i, weight if is_first else load(sums, i) + weight)
        store(sums, length + i, u * weight if is_first else load(sums, length + i) + u * weight)
    for e in range(len(nodes.extras)):
        store(by_node[EXTRAS + 2 * e], place, _summed(nodes.extra_slope[e], start, stop))
        store(by_node[EXTRAS + 2 * e + 1], place, _summed(nodes.cross_weight[e], start, stop))
        for i in range(start, stop, LANES):
            cross = mass * load(nodes.cross_weight[e], i)
            store(sums[2 + e], i, cross if is_first else load(sums[2 + e], i) + cross)
    if len(nodes.extras):
        _add_extra_weight(groups, start, stop, mass)


@separate
def integrate(groups: Groups, g: int, precision: float) -> tuple[float, float]:
    """f at the mode, and the sum of exp(f) over the nodes relative to that."""
    middle = _find_mode(groups, g, precision)
    peak = lane(middle, _MODE)
    masses = exp(middle - peak)
    for e in range(groups.extra_weight.size):
        groups.extra_weight.flat[e] = 0.0
    _keep(groups, g, _SIDE, masses)
    for side in range(2):
        block, logs, direction = _SIDE, middle, 2 * side - 1
        edge = (LANES - 1) * side
        # As f is concave, the next node lies under the line through the last two.
        while 2 * lane(logs, edge) - lane(logs, edge - direction) > peak - _DEPTH:
            if abs(block - _SIDE) == _SIDE:
                break
            block += direction
            logs = _evaluate(groups, g, block, precision)
            mass = exp(logs - peak)
            _keep(groups, g, block, mass)
            masses = masses + mass
        groups.blocks[g, side] = block + side
    return peak, total(masses)


@inlined
def _score(below: float, above: float) -> float:
    """Pólya's approximation to the normal score of a probability, up to a constant factor."""
    return math.copysign(math.sqrt(-math.log(min(4 * below * above + 1e-300, 1.0))), below - above)


@inlined
def _quantiles(groups: Groups, g: int, whole: float, levels: Floats, out: Floats) -> None:
    """Interpolate the normal scores of the cells' edges, which lie nearly on a line."""
    masses, effects, step = groups.by_node[MASS], groups.by_node[EFFECT], groups.steps[g]
    first, stop = groups.blocks[g, 0] * LANES, groups.blocks[g, 1] * LANES
    mean = variance = 0.0
    for node in range(first, stop):
        mean += masses[node] / whole * effects[node]
    for node in range(first, stop):
        variance += masses[node] / whole * (effects[node] - mean) ** 2
    stretch = 1 / math.sqrt(max(1 - step * step / (12 * variance), 0.5))  # Sheppard's correction
    node, below = first + 1, masses[first] / whole
    for q, level in enumerate(levels):
        while node < stop - 2 and below + masses[node] / whole < level:
            node, below = node + 1, below + masses[node] / whole
        past = below + masses[node] / whole
        low, high = _score(below, 1 - below), _score(past, max(1 - past, 0.0))
        share = (_score(level, 1 - level) - low) / (high - low + 1e-300)
        out[q] = mean + stretch * (effects[node] + (max(min(share, 2.0), -1.0) - 0.5) * step - mean)


@kernel
def effect_quantiles(
    whole: Groups, predictors: Floats, extras: Floats, levels: Floats, out: Floats
) -> None:
    """out[point, group, level], given each point's predictors and extras. The levels ascend."""
    groups = reference(whole)
    for point in range(len(out)):
        for i in range(predictors.shape[1]):
            groups.at.predictor[i] = predictors[point, i]
        for e in range(extras.shape[1]):
            groups.at.extras[e] = extras[point, e]
        for g in range(out.shape[1]):
            mass = integrate(groups, g, math.exp(-2 * extras[point, -1]))[1]
            _quantiles(groups, g, mass, levels, out[point, g])
