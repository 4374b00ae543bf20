"""Two ways in which the joint mode misleads when the parameters are many for the rows.

It overstates a shape. And a normal about each absorbed effect's mode raises every small mean, an
error that no number of groups averages out.
"""

import math

from bayesift.arrays import Floats
from bayesift.kernels.glm.density import factorise, log_density
from bayesift.kernels.glm.likelihoods import NEGATIVE_BINOMIAL, POISSON
from bayesift.kernels.glm.special import normal_rule
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, separate

_SLIGHT = 0.004  # A smaller move of the log shape changes no sd by more than 0.2%.
_NUDGE = 1e-4
_NEAR = 0.03  # Newton's step squares an error of this size, and so is the last.
_MOST_STEPS = 12
_MOST_NOISE = 9.0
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
        if abs(step) < _NEAR:
            break
    _at_shape(data, work, size, t - min(2 * tilt / coefficients * variance, 1.0))
    work.factor[0, 0] = 1.0 / math.sqrt(variance)
    return t


@inlined
def shift_rates(data: Data, work: Work, noise: Floats, shifts: Floats) -> None:
    """Under a log link, how far each absorbed effect's posterior mean is from its mode.

    That is half its variance squared, times the third derivative of the log density.
    """
    shape = math.exp(work.parameters[len(noise)])
    for i in range(len(data.y)):
        lean = -1.0 if data.kind == POISSON else 1.0
        if data.kind == NEGATIVE_BINOMIAL:
            lean -= 2 * shape / (shape + max(data.y[i], 1.0) * math.exp(work.d[i]))
        shifts[data.group[i]] += 0.5 * noise[data.group[i]] ** 2 * work.weight[i] * lean


@inlined
def _odds_step(
    data: Data, work: Work, size: int, mode: Floats, noise: Floats, shifts: Floats
) -> float:
    """Newton's step towards an expected score of 0 in each group. Returns the longest."""
    groups, score, weight, longest = len(noise), work.step, work.spare, 0.0
    for group in range(groups):
        score[group], weight[group] = 0.0, data.base_precision * data.mass[group] + 1e-300
    for point in range(_RULE.shape[1]):
        for group in range(groups):
            spread = _RULE[0, point] * math.sqrt(noise[group])
            work.parameters[group] = mode[group] + shifts[group] + spread
        log_density(data, work, size, False)
        for group in range(groups):
            score[group] += _RULE[1, point] * work.gradient[group]
        for i in range(len(data.y)):
            weight[data.group[i]] += _RULE[1, point] * work.weight[i]
    for group in range(groups):
        step = max(min(score[group] / weight[group], 2.0), -2.0)
        shifts[group], longest = shifts[group] + step, max(longest, abs(step))
    return longest


@separate
def shift_odds(
    data: Data, work: Work, size: int, mode: Floats, noise: Floats, shifts: Floats
) -> None:
    """The same for a binomial, such that each group's normal keeps its number of events.

    An effect that only its prior bounds is far from normal, and a wide normal would reach where
    the data forbid. So its variance is cut.
    """
    for group in range(len(noise)):
        noise[group] = min(noise[group], _MOST_NOISE)
    for _ in range(_MOST_STEPS):
        if _odds_step(data, work, size, mode, noise, shifts) < _NEAR:
            break
    for group in range(len(noise)):
        work.parameters[group] = mode[group]
    log_density(data, work, size, False)  # The next fit starts from the mode.
