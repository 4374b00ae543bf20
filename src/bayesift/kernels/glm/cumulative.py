"""The objectives of ordinal regression: ℓ = log(F(u) - F(l)), for a level's two thresholds less d.

The extras are the logarithms of the gaps between thresholds. A gap pushes all thresholds beyond it
away from the middle one, which is at 0. The second field of the responses is the level, and the
first of the `levels` is minus the middle threshold's number.
"""

import math
from typing import NamedTuple

from bayesift.kernels.glm.objective import Evaluation, put, put_extra
from bayesift.kernels.glm.special import NEAR_ZERO, above_tangent, absolute, scaled_normal_tail
from bayesift.kernels.jit import inlined
from bayesift.kernels.simd import (
    LANES,
    Vector,
    exp,
    load,
    log,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_greater,
)

_FAR = 1e30  # the threshold beyond each outermost level
_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


class Terms(NamedTuple):
    """ℓ, its slopes in u and in l, and minus its second derivatives."""

    value: Vector
    upper: Vector
    lower: Vector
    by_upper: Vector  # in u, and in a shift of both
    by_lower: Vector
    between: Vector  # ∂²ℓ/∂u∂l


@inlined
def _place_thresholds(at: Evaluation, start: int, stop: int) -> None:
    """Borrow the levels' values for the gaps, and a row's three terms for u, l and u - l."""
    gaps, count, middle = at.level_value, len(at.extras), -at.observed.levels[0, 0]
    lowest = 0.0
    for e in range(count):
        gaps[e] = math.exp(at.extras[e])
        lowest -= gaps[e] if e < middle else 0.0
    for i in range(start, stop, LANES):
        y, d = load(at.observed.responses, len(at.value) + i), load(at.predictor, i)
        upper, width = splat(lowest), splat(_FAR)
        for e in range(count):
            upper = upper + where_greater(y, e + 0.5, gaps[e], 0.0)
            width = where_greater(y, e + 0.5, gaps[e], width)
        is_top = y - (count + 0.5)
        store(at.value, i, upper - d + where_greater(is_top, 0.0, _FAR, 0.0))
        store(at.weight, i, upper - d - where_greater(is_top, 0.0, 0.0, width))
        store(at.slope, i, where_greater(is_top, 0.0, _FAR, width))


@inlined
def _put_terms(at: Evaluation, i: int, t: Terms) -> None:
    """By the chain rule, from the two thresholds to the predictor and the extras."""
    y, middle = load(at.observed.responses, len(at.value) + i), -at.observed.levels[0, 0]
    put(at, i, t.value, 0.0 - t.upper - t.lower, t.by_upper + t.by_lower)
    for e in range(len(at.extras)):
        gap = at.level_value[e]
        under = 0.0 if e >= middle else -gap
        u = where_greater(y, e + 0.5, under + gap, under)  # how far the extra moves each
        l = where_greater(y, e + 1.5, under + gap, under)
        slope = u * t.upper + l * t.lower
        weight = u * u * t.by_upper + l * l * t.by_lower + (u - l) * (u - l) * t.between
        put_extra(at, i, e, slope, 0.0 - u * t.by_upper - l * t.by_lower, weight - slope)


@inlined
def _add_pairs(at: Evaluation, start: int, stop: int) -> None:
    """An inner gap moves all rows that an outer one affects, just as the predictor does."""
    middle = int(-at.observed.levels[0, 0])
    for outer in range(len(at.extras)):
        sums = splat(0.0)
        for i in range(start, stop, LANES):
            sums = sums + load(at.cross_weight, outer * len(at.value) + i)
        for inner in range(middle, outer):
            at.extra_weight[outer, inner] -= at.level_value[inner] * total(sums)
        for inner in range(outer + 1, middle):
            at.extra_weight[inner, outer] += at.level_value[inner] * total(sums)


def cumulative_logit(at: Evaluation, start: int, stop: int, valued: bool) -> None:
    """F(u) - F(l) = F(u)·F(-l)·(1 - exp(l - u)), in which nothing cancels."""
    _place_thresholds(at, start, stop)
    for i in range(start, stop, LANES):
        u, l, width = load(at.value, i), load(at.weight, i), load(at.slope, i)
        a, b, left = exp(0.0 - absolute(u)), exp(0.0 - absolute(l)), exp(0.0 - width)
        share = where_greater(width, NEAR_ZERO, 1.0 - left, width - above_tangent(width))
        inverse = 1.0 / ((1.0 + a) * (1.0 + b) * share)
        body_a, body_b = inverse * (1.0 + b) * share, inverse * (1.0 + a) * share
        pull, value = left * inverse * (1.0 + a) * (1.0 + b), u
        if valued:
            value = log(body_a * body_b * share) + minimum(u, 0.0) - maximum(l, 0.0)
        upper = where_greater(u, 0.0, a, 1.0) * body_a + pull
        lower = where_greater(l, 0.0, 1.0, b) * body_b + pull
        by_upper, by_lower = a * body_a * body_a, b * body_b * body_b
        _put_terms(at, i, Terms(value, upper, 0.0 - lower, by_upper, by_lower, pull * (1.0 + pull)))
    _add_pairs(at, start, stop)


def cumulative_probit(at: Evaluation, start: int, stop: int, valued: bool) -> None:
    """All is relative to the density at the level's point nearest to 0, so nothing underflows."""
    _place_thresholds(at, start, stop)
    for i in range(start, stop, LANES):
        u, l = load(at.value, i), load(at.weight, i)
        nearest = maximum(maximum(l, 0.0 - u), 0.0)
        a, b = exp(0.5 * (nearest - u) * (nearest + u)), exp(0.5 * (nearest - l) * (nearest + l))
        tail_a, tail_b = a * scaled_normal_tail(absolute(u)), b * scaled_normal_tail(absolute(l))
        p = where_greater(nearest, 0.0, absolute(tail_a - tail_b), 1.0 - tail_a - tail_b)
        p = maximum(p, 1e-150)
        inverse = _NORMAL_PEAK / p
        upper, lower = a * inverse, 0.0 - b * inverse
        value = log(p) - 0.5 * nearest * nearest if valued else u
        by_upper, by_lower = upper * (u + upper + lower), lower * (l + upper + lower)
        _put_terms(at, i, Terms(value, upper, lower, by_upper, by_lower, 0.0 - upper * lower))
    _add_pairs(at, start, stop)
