"""The likelihood of a new response, averaged over a normal linear predictor."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.closure import call
from bayesift.kernels.glm.objective import Evaluation, Normaliser, Objective
from bayesift.kernels.glm.special import absolute, normal_rule
from bayesift.kernels.jit import kernel, separate
from bayesift.kernels.reference import reference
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


def _gauss(points: int) -> Floats:
    """Nodes, and weights for an integrand that includes the normal's exp(-z²/2)."""
    nodes, weights = normal_rule(points)
    return np.array([nodes, weights * np.exp(nodes**2 / 2)])


_NARROW, _WIDE = _gauss(7), _gauss(41)
# Under a vast sd the likelihood is a cliff beside a long slope. This trapezoid rule spans both.
_STEPS = np.arange(-100, 101) / 10
_VAST = np.array([np.sinh(_STEPS), np.cosh(_STEPS) / 10 / math.sqrt(2 * math.pi)])


class Cases(NamedTuple):
    """Responses, each with its own normal predictor."""

    at: Evaluation
    objective: Objective
    normaliser: Normaliser
    mean: Floats
    sd: Floats
    reach: float  # Beyond this predictor, the log-likelihood goes on along its tangent.


@separate
def _integrand(cases: Cases, i: int, z: Vector) -> tuple[Vector, Vector, Vector]:
    """ℓ - z²/2 at d = mean + sd·z, with its slope and minus its curvature in z."""
    at, sd = cases.at, load(cases.sd, i)
    d = load(cases.mean, i) + sd * z
    inside = minimum(maximum(d, -cases.reach), cases.reach)
    store(at.predictor, i, inside)
    call(cases.objective, i, i + LANES, True)
    slope, weight = load(at.slope, i), maximum(load(at.weight, i), 0.0)
    return (
        load(at.value, i) + slope * (d - inside) - 0.5 * z * z,
        sd * slope - z,
        sd * sd * where_greater(absolute(d - inside), 0.0, 0.0, weight) + 1.0,
    )


@kernel
def log_marginals(whole: Cases, out: Floats) -> None:
    """log E[exp(ℓ)] for each case, by a rule about the integrand's peak; and the levels' terms.

    The likelihood may be far narrower than the normal, so a rule about the mean would miss it.
    """
    cases = reference(whole)
    if cases.normaliser.code:
        call(cases.normaliser)
    for case in range(0, len(out), LANES):
        z, low, high, sd = splat(0.0), splat(-math.inf), splat(math.inf), load(cases.sd, case)
        stride = 2.0 / sd
        for _ in range(400):  # Newton's method inside a bracket
            peak, slope, weight = _integrand(cases, case, z)
            if not greater_lanes(absolute(slope), 1e-4 * root(weight)):
                break
            low, high = where_greater(slope, 0.0, z, low), where_greater(slope, 0.0, high, z)
            z = z + maximum(minimum(slope / weight, stride), 0.0 - stride)
            z = where_greater(maximum(low - z, z - high), 0.0, 0.5 * (low + high), z)
            stride = stride * 1.2
        rule = _VAST if greater_lanes(sd, 30.0) else _WIDE if greater_lanes(sd, 0.5) else _NARROW
        width, sums = 1.0 / root(weight), splat(0.0)
        for i in range(rule.shape[1]):
            value = _integrand(cases, case, z + rule[0, i] * width)[0]
            sums = sums + rule[1, i] * exp(value - peak)
        store(out, case, peak + log(sums * width))
