"""Each family's log-likelihood for one row, with its derivatives.

A binomial y is a proportion, and d is the linear predictor η. Under a log link d = η - log y (or η
where y = 0), and ℓ is measured from the fit with μ = y, so that huge counts lose no digits. κ is
the shape and t = log κ. A number names the likelihood, so that one compilation serves them all.
"""

import math

from bayesift.kernels.glm.special import (
    absolute,
    log1p,
    scaled_normal_tail,
    stirling_remainder,
)
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import Vector, exp, log, maximum, minimum, splat, where_greater

LOGIT, PROBIT, CLOGLOG, POISSON, NEGATIVE_BINOMIAL, GAMMA = range(6)

Terms = tuple[Vector, Vector, Vector]  # ℓ, ∂ℓ/∂η and -∂²ℓ/∂η²
ShapeTerms = tuple[Vector, Vector, Vector]  # ∂ℓ/∂t, -∂²ℓ/∂t² and -∂²ℓ/∂t∂η

_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
_FARTHEST = 300.0  # exp of this can still be squared
_NEAR_ZERO = 0.03  # the reach of `_above_tangent`
_ROUNDING = 1e-26  # A gamma row's least misfit, under which even an exact fit's shape has a mode.


@inlined
def lesser_odds(d: Vector) -> Vector:
    """Of the less likely outcome under the logit link. These keep their digits."""
    return exp(0.0 - absolute(d))


@inlined
def logit(y: Vector, d: Vector, odds: Vector, valued: bool) -> Terms:
    """Given `lesser_odds`."""
    a, unlikely = absolute(d), where_greater(d, 0.0, 1.0 - y, y)
    body = 1.0 / (1.0 + odds)
    tail = odds * body
    value = 0.0 - log1p(odds) - unlikely * a if valued else a
    return value, where_greater(d, 0.0, tail - unlikely, unlikely - tail), tail * body


@inlined
def _probit(y: Vector, d: Vector, valued: bool) -> Terms:
    a, unlikely = absolute(d), where_greater(d, 0.0, 1.0 - y, y)
    scaled, bell, likely = scaled_normal_tail(a), exp(-0.5 * a * a), 1.0 - unlikely
    out, back = _NORMAL_PEAK * bell / (1.0 - scaled * bell), _NORMAL_PEAK / scaled
    value = a
    if valued:
        value = likely * log1p(0.0 - scaled * bell) + unlikely * (log(scaled) - 0.5 * a * a)
    slope = likely * out - unlikely * back
    weight = likely * out * (out + a) + unlikely * back * (back - a)
    return value, where_greater(d, 0.0, slope, 0.0 - slope), weight


@inlined
def _above_tangent(x: Vector) -> Vector:
    """exp(-x) - (1 - x), where x is so near 0 that the difference would lose its digits."""
    series = 1 / 24 - x * (1 / 120 - x * (1 / 720 - x * (1 / 5040)))
    return x * x * (0.5 - x * (1 / 6 - x * series))


@inlined
def _any_event(rate: Vector, none: Vector) -> Vector:
    """1 - none, where none = exp(-rate)."""
    return where_greater(rate, _NEAR_ZERO, 1.0 - none, rate - _above_tangent(rate))


@inlined
def _cloglog(y: Vector, d: Vector, valued: bool) -> Terms:
    inside = minimum(maximum(d, -_FARTHEST), _FARTHEST)
    rate = exp(inside)
    none = exp(0.0 - rate)
    some, lost = _any_event(rate, none), (1.0 - y) * rate
    hazard = rate * none / some
    value = y * (log(some) + minimum(d - inside, 0.0)) - lost if valued else d
    return value, y * hazard - lost, y * hazard * maximum(hazard + rate - 1.0, 0.0) + lost


@inlined
def _count_mean(y: Vector, d: Vector) -> Vector:
    return maximum(y, 1.0) * exp(minimum(d, _FARTHEST))


@inlined
def poisson(y: Vector, d: Vector) -> Terms:
    """ℓ = y·d - (μ - y)."""
    mean = _count_mean(y, d)
    return y * d - (mean - y), y - mean, mean


@inlined
def _negative_binomial(y: Vector, d: Vector, shape: Vector) -> tuple[Terms, ShapeTerms]:
    mean = _count_mean(y, d)
    inverse, own = 1.0 / (mean + shape), 1.0 / (y + shape)
    # log((μ + κ)/(y + κ)) nears d for large counts, whose y·d must cancel before it is rounded.
    least = minimum(y, mean)
    near = where_greater(least, shape, d, 0.0)
    ratio = where_greater(least, shape, 0.0 - shape / mean, 1.0) * (mean - y) * own
    rest = log1p(maximum(ratio, 1e-16 - 1.0))
    slope, share = shape * (y - mean) * inverse, mean * inverse
    by_shape = 0.0 - slope - shape * (near + rest)
    value = y * (d - near) - shape * near - (y + shape) * rest
    return (
        (value, slope, share * shape * (y + shape) * inverse),
        (by_shape, 0.0 - by_shape - slope * slope * own, 0.0 - slope * share),
    )


@inlined
def _gamma(d: Vector, shape: Vector) -> tuple[Terms, ShapeTerms]:
    ratio = exp(minimum(0.0 - d, _FARTHEST))
    size, near = absolute(d), _above_tangent(d)
    value = shape * where_greater(size, _NEAR_ZERO, (1.0 - ratio) - d, -_ROUNDING - near)
    slope = shape * where_greater(size, _NEAR_ZERO, ratio - 1.0, near - d)
    return (value, slope, shape * ratio), (value, 0.0 - value, 0.0 - slope)


@inlined
def row_terms(
    kind: int, y: Vector, d: Vector, shape: Vector, valued: bool
) -> tuple[Terms, ShapeTerms]:
    """The terms of any likelihood. ℓ means nothing unless `valued`, as a logarithm is dear."""
    none = (splat(0.0), splat(0.0), splat(0.0))
    if kind == LOGIT:
        return logit(y, d, lesser_odds(d), valued), none
    if kind == PROBIT:
        return _probit(y, d, valued), none
    if kind == CLOGLOG:
        return _cloglog(y, d, valued), none
    if kind == POISSON:
        return poisson(y, d), none
    if kind == NEGATIVE_BINOMIAL:
        return _negative_binomial(y, d, shape)
    return _gamma(d, shape)


@separate
def saturated(kind: int, level: float, shape: float) -> tuple[float, float, float]:
    """The part of ℓ at μ = y that depends on the shape, with its ∂/∂t and -∂²/∂t².

    `level` is the count for the negative binomial, and the row's weight for the gamma.
    """
    if kind == GAMMA:
        own = level * shape
        value, slope, bend = stirling_remainder(own)
        return 0.5 * math.log(own) - value, 0.5 - own * slope, own * (slope + own * bend)
    high, low = stirling_remainder(level + shape), stirling_remainder(shape)
    share, slope = level / (level + shape), shape * (high[1] - low[1])
    return (
        high[0] - low[0] - 0.5 * math.log1p(level / shape),
        slope + 0.5 * share,
        0.5 * share * shape / (level + shape) - slope - shape * shape * (high[2] - low[2]),
    )


@inlined
def probability(kind: int, eta: Vector) -> Vector:
    """The inverse of a binomial link."""
    if kind == CLOGLOG:
        rate = exp(minimum(eta, _FARTHEST))
        return _any_event(rate, exp(0.0 - rate))
    a = absolute(eta)
    if kind == PROBIT:
        tail = scaled_normal_tail(a) * exp(-0.5 * a * a)
    else:
        odds = exp(0.0 - a)
        tail = odds / (1.0 + odds)
    return where_greater(eta, 0.0, 1.0 - tail, tail)
