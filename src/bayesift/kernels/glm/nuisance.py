"""Two ways in which the joint mode misleads when the parameters are many for the rows."""

import math

from bayesift.arrays import Floats
from bayesift.kernels.glm.density import factorise, log_density
from bayesift.kernels.glm.likelihoods import POISSON
from bayesift.kernels.glm.special import normal_rule
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, separate

_SLIGHT = 0.004  # A smaller move of the log shape changes no sd by more than 0.2%.
_NUDGE = 1e-4
_MOST_STEPS = 12
_RULE = normal_rule(7)


@separate
def _at_shape(data: Data, work: Work, size: int, t: float) -> float:
    """Refactorise at a log shape. Returns half the log determinant of the coefficients' block."""
    work.parameters[len(data.mass)] = t
    work.peak[0] = log_density(data, work, size, True)
    factorise(data, work, 0, size, False)
    half = 0.0
    for a in range(1, size):
        half += math.log(work.factor[a, a])
    for weight in work.group_weight:
        half += 0.5 * math.log(weight)
    return half


@separate
def settle_shape(data: Data, work: Work, size: int) -> float:
    """The mode of the log shape with the coefficients integrated out by Laplace's method.

    The joint mode takes no degrees of freedom off for them, so with two rows to a fixed effect it
    doubles the shape. The Hessian is left where 1/shape, and so each variance, has its mean.
    """
    groups = len(data.mass)
    t, coefficients = work.parameters[groups], groups + size - 1
    if 0.5 * coefficients < _SLIGHT * work.shape_weight[0]:
        return t
    tilt, variance = 0.0, 1.0
    for _ in range(_MOST_STEPS):
        tilt = (_at_shape(data, work, size, t + _NUDGE) - _at_shape(data, work, size, t)) / _NUDGE
        variance = 1.0 / abs(work.shape_weight[0])
        step = max(min((work.gradient[groups] - tilt) * variance, 1.0), -1.0)
        t += step
        if abs(step) < 0.03:  # The step squares what error is left.
            break
    _at_shape(data, work, size, t - min(2 * tilt / coefficients * variance, 1.0))
    work.factor[0, 0] = 1.0 / math.sqrt(variance)
    return t


@inlined
def _shift_step(data: Data, work: Work, size: int, mode: Floats, shifts: Floats) -> None:
    """Newton's step towards an expected score of 0 in each group."""
    groups, score, weight = len(data.mass), work.step, work.spare
    for group in range(groups):
        score[group] = weight[group] = 0.0
    for point in range(_RULE.shape[1]):
        for group in range(groups):
            spread = _RULE[0, point] / math.sqrt(work.group_weight[group])
            work.parameters[group] = mode[group] + shifts[group] + spread
        log_density(data, work, size, False)
        for group in range(groups):
            score[group] += _RULE[1, point] * work.gradient[group]
        for i in range(len(data.y)):
            weight[data.group[i]] += _RULE[1, point] * work.weight[i]
    for group in range(groups):
        shifts[group] += max(min(score[group] / (weight[group] + 1e-300), 2.0), -2.0)


@separate
def centre_effects(data: Data, work: Work, size: int, mode: Floats, shifts: Floats) -> None:
    """How far each absorbed effect's posterior mean is from its mode."""
    for _ in range(3):
        _shift_step(data, work, size, mode, shifts)
    for group in range(len(shifts)):
        work.parameters[group] = mode[group]
    log_density(data, work, size, False)  # The next fit starts from the mode.


@inlined
def offset_noise(data: Data, work: Work, centre: Floats, lift: Floats) -> None:
    """Move each absorbed effect's normal so far that its group keeps its fitted total.

    A normal about the mode would raise every small mean, an error that no number of groups
    averages out. `lift` comes as the shift to the posterior mean, and is left as the rest of it.
    Only a shape leaves any: the posterior then leans upward, even to an infinite mean response.
    """
    for group in range(len(lift)):
        drift = lift[group] if data.kind < POISSON else -0.5 / work.group_weight[group]
        centre[group], lift[group] = centre[group] + drift, (lift[group] - drift) * data.lead
