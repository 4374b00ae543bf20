"""The special functions that likelihoods need, most of them on vectors."""

import math

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx, roots_hermitenorm

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import Vector, bits_and, log, splat

FARTHEST = 300.0  # exp of this can still be squared
NEAR_ZERO = 0.03
_ROOT_TWO, _MAGNITUDE = math.sqrt(2), (1 << 63) - 1

# (a + 5)·Φ(-a)·exp(a²/2) is so smooth in (a - 5)/(a + 5) that one polynomial covers all a ≥ 0.
_NODES = chebyshev.chebpts1(22)
_VALUES = erfcx(5 * (1 + _NODES) / (1 - _NODES) / _ROOT_TWO) * 5 / (1 - _NODES)
_TAIL = chebyshev.cheb2poly(chebyshev.chebfit(_NODES, _VALUES, len(_NODES) - 1))


def normal_rule(count: int) -> Floats:
    """Gauss's points for the standard normal, and below them their weights."""
    points, weights = roots_hermitenorm(count)
    return np.array([points, weights / weights.sum()])


@inlined
def absolute(x: Vector) -> Vector:
    """|x|."""
    return bits_and(x, _MAGNITUDE)


@inlined
def log1p(x: Vector) -> Vector:
    """log(1 + x), with all its digits near 0."""
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@inlined
def above_tangent(x: Vector) -> Vector:
    """exp(-x) - (1 - x), for |x| < NEAR_ZERO, where the difference would lose its digits."""
    series = 1 / 24 - x * (1 / 120 - x * (1 / 720 - x * (1 / 5040)))
    return x * x * (0.5 - x * (1 / 6 - x * series))


@inlined
def scaled_normal_tail(a: Vector) -> Vector:
    """Φ(-a)·exp(a²/2) for a ≥ 0, to 1e-14."""
    inverse = 1.0 / (a + 5.0)
    t = (a - 5.0) * inverse
    t2, even, odd = t * t, splat(0.0), splat(0.0)
    for power in range(len(_TAIL) - 2, -1, -2):
        even, odd = even * t2 + _TAIL[power], odd * t2 + _TAIL[power + 1]
    return (even + t * odd) * inverse


@separate
def stirling_remainder(x: float) -> tuple[float, float, float]:
    """R(x) = log Γ(x) - (x - ½) log x + x - ½ log 2π, and its first two derivatives."""
    z, product, first, second = x, 1.0, 0.0, 0.0
    while z < 12.0:
        product, first, second, z = product * z, first + 1.0 / z, second + 1.0 / (z * z), z + 1.0
    u = 1.0 / z
    v = u * u
    value = u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v * (1 / 1680 - v / 1188))))
    slope = -v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v * (1 / 240 - v / 132))))
    bend = u * v * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v * (1 / 30 - v * 5 / 66))))
    if z > x:
        log_z, log_x = math.log(z), math.log(x)
        value += (z - 0.5) * log_z - (x - 0.5) * log_x - (z - x) - math.log(product)
        slope += log_z - log_x - 0.5 * (u - 1.0 / x) - first
        bend += u - 1.0 / x + 0.5 * (v - 1.0 / (x * x)) + second
    return value, slope, bend
