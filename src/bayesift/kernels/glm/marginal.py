"""The likelihood of a new response, averaged over a normal linear predictor."""

import math

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.glm.likelihoods import CLOGLOG, NEGATIVE_BINOMIAL, Terms, row_terms, saturated
from bayesift.kernels.glm.special import absolute, normal_rule
from bayesift.kernels.jit import kernel, separate
from bayesift.kernels.simd import (
    LANES,
    Vector,
    exp,
    greater_lanes,
    load,
    log,
    maximum,
    minimum,
    root,
    splat,
    store,
    where_greater,
)

Y, COUNT, LEVEL, SHAPE, MEAN, SD = range(6)  # the rows of `cases`
_FAR = 200.0  # Beyond this d, a likelihood that holds exp(d) goes on along its tangent.


def _gauss(points: int) -> Floats:
    """Nodes, and weights for an integrand that includes the normal's exp(-z²/2)."""
    nodes, weights = normal_rule(points)
    return np.array([nodes, weights * np.exp(nodes**2 / 2)])


_NARROW, _WIDE = _gauss(7), _gauss(41)
# Under a vast sd the likelihood is a cliff beside a long slope. This trapezoid rule spans both.
_STEPS = np.arange(-100, 101) / 10
_VAST = np.array([np.sinh(_STEPS), np.cosh(_STEPS) / 10 / math.sqrt(2 * math.pi)])


@separate
def _integrand(kind: int, cases: Floats, at: int, z: Vector) -> Terms:
    """count·ℓ - z²/2 at d = mean + sd·z, with its slope and minus its curvature in z."""
    count, sd = load(cases[COUNT], at), load(cases[SD], at)
    d = load(cases[MEAN], at) + sd * z
    inside = minimum(maximum(d, -_FAR), _FAR) if kind >= CLOGLOG else d
    terms = row_terms(kind, load(cases[Y], at), inside, load(cases[SHAPE], at), True)[0]
    return (
        count * (terms[0] + terms[1] * (d - inside)) - 0.5 * z * z,
        count * sd * terms[1] - z,
        count * sd * sd * where_greater(absolute(d - inside), 0.0, 0.0, terms[2]) + 1.0,
    )


@kernel
def log_marginals(kind: int, cases: Floats, out: Floats) -> None:
    """log E[exp(count·ℓ)] for each case, by a rule about the peak of the integrand.

    The likelihood may be far narrower than the normal, so a rule about the mean would miss it.
    """
    for at in range(0, len(out), LANES):
        z, low, high, sd = splat(0.0), splat(-math.inf), splat(math.inf), load(cases[SD], at)
        stride = 2.0 / sd
        for _ in range(400):  # Newton's method inside a bracket
            peak, slope, weight = _integrand(kind, cases, at, z)
            if not greater_lanes(absolute(slope), 1e-4 * root(weight)):
                break
            low, high = where_greater(slope, 0.0, z, low), where_greater(slope, 0.0, high, z)
            z = z + maximum(minimum(slope / weight, stride), 0.0 - stride)
            z = where_greater(maximum(low - z, z - high), 0.0, 0.5 * (low + high), z)
            stride = stride * 1.2
        rule = _VAST if greater_lanes(sd, 30.0) else _WIDE if greater_lanes(sd, 0.5) else _NARROW
        width, sums = 1.0 / root(weight), splat(0.0)
        for i in range(rule.shape[1]):
            value = _integrand(kind, cases, at, z + rule[0, i] * width)[0]
            sums = sums + rule[1, i] * exp(value - peak)
        store(out, at, peak + log(sums * width))
    for i in range(len(out) if kind >= NEGATIVE_BINOMIAL else 0):
        out[i] += saturated(kind, cases[LEVEL, i], cases[SHAPE, i])[0]
