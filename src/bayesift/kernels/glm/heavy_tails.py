"""Fit a model with Student t errors, whose likelihood may have several modes.

The predictor is minus the residual, and the second field of the responses is a row's weight. Each
model climbs from two starts of its own and takes the higher mode, so its Bayes factor does not
depend on which model came before.

A joint mode would shrink the scale onto any rows that can be fitted exactly. So, as in restricted
likelihood, each of the base's coefficients is integrated out with its expected information. A
g-prior's scale cancels that term for the k candidates, but the density would then be unbounded
from k = N/2 on, for N spare rows. They count as k²/N, which is just enough.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.basis import hold
from bayesift.kernels.glm.density import factorise, log_density, predict, sum_by_group
from bayesift.kernels.glm.newton import newton_step
from bayesift.kernels.glm.objective import Evaluation
from bayesift.kernels.glm.rows import dot
from bayesift.kernels.glm.scorer import Newton, log_bayes_factor
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, separate

# Each start is reweighted least squares for a t: its degrees of freedom, the power of a row's
# leverage that divides its weight, and the rounds. The second resists outliers that lie so far out
# among the columns that they draw the fit to themselves.
_STARTS = (6.0, 0, 2), (1.0, 3, 5)
_TOLERANCE, _ROUNDING = 1e-14, 1e-8  # of the gain that Newton's step promises
_LEAST_LOG_SCALE = -28.0  # It marks an exact fit, to 12 digits.
_LEAST_DAMPING = 1e-4


class Restarts(NamedTuple):
    """The state of `solve`."""

    data: Data
    work: Work
    newton: Newton
    spare: float  # N
    base: float  # how many of its coefficients are integrated out
    absorbed: float  # how many of those are absorbed effects
    weight: float  # the rows' total, by which the metric is divided
    trust: Floats  # by row, in a start
    best: Floats  # parameters

    @classmethod
    def of(cls, newton: Newton, spare: float) -> Self:
        """For a base that leaves so many rows. A pinned row takes its coefficient with it."""
        data, work, counts = newton.data, newton.work, newton.data.observed.counts
        base = float(data.observed.levels[1].sum() - spare)
        absorbed = float(np.count_nonzero(np.bincount(data.group, counts)[: len(data.mass)]))
        weight = float(counts.sum() / data.metric[counts > 0].sum())
        room = np.zeros(len(counts)), np.zeros(len(work.parameters))
        return cls(data, work, newton, float(spare), base, absorbed, weight, *room)


@inlined
def degrees_of_freedom(at: Evaluation) -> float:
    """ν. The extras are the log scale and, unless ν is given as the level, log(ν - 1)."""
    return 1 + math.exp(at.extras[1]) if len(at.extras) > 1 else float(at.observed.levels[0, 0])


@inlined
def _log_root_information(at: Evaluation) -> float:
    """Of a row of weight 1, for its location."""
    nu = degrees_of_freedom(at)
    return 0.5 * math.log((nu + 1) / (nu + 3)) - float(at.extras[0])


@separate
def _restricted_density(data: Data, work: Work, size: int, used: float) -> float:
    """`log_density`, with the volume of so many coefficients."""
    value, at = log_density(data, work, size, True), work.at
    at.extra_gradient[0] += used
    if data.extras > 1:
        x = math.exp(at.extras[1])
        slope = x / ((x + 2) * (x + 4))
        at.extra_gradient[1] -= used * slope
        at.extra_weight[1, 1] += used * slope * (8 - x * x) / ((x + 2) * (x + 4))
    return value - used * _log_root_information(at)


@inlined
def _advance(data: Data, work: Work, size: int, share: float) -> None:
    for i in range(len(data.mass) + size):
        work.parameters[i] += share * work.step[i]


@separate
def _least_squares(data: Data, work: Work, size: int) -> None:
    """Move to the coefficients' best fit under the rows' weights."""
    at, groups, rows = work.at, len(data.mass), len(data.offset)
    for i in range(rows):
        at.weight[i] += data.pins[i] if len(data.pins) else 0.0
        at.slope[i] = -at.weight[i] * at.predictor[i]
    sum_by_group(data, at.slope, work.gradient)
    for a in range(size):
        pull = data.precision * work.parameters[groups + a] * (a >= len(data.base))
        work.gradient[groups + a] = dot(at.slope, work.basis[a], 0, rows) - pull
    _separate_extras(data, work, 0.0)
    if factorise(data, work, 0, size):
        newton_step(data, work, size)
        _advance(data, work, size, 1.0)


@separate
def _separate_extras(data: Data, work: Work, kept: float) -> None:
    """Keep a share of the extras' Hessian, and make the rest a positive diagonal."""
    at = work.at
    for e in range(data.extras):
        for i in range(len(data.offset)):
            at.cross_weight[e, i] *= kept
        own = abs(at.extra_weight[e, e]) + abs(at.extra_gradient[e]) + 1e-100
        for f in range(e + 1):
            at.extra_weight[e, f] = kept * at.extra_weight[e, f] + (1 - kept) * own * (e == f)


@separate
def _start(
    state: Restarts, size: int, used: float, degrees: float, power: int, rounds: int
) -> None:
    """From the base model's residuals."""
    data, work, trust = state.data, state.work, state.trust
    at, groups, rows = work.at, len(data.mass), len(data.offset)
    counts, weights, d = data.observed.counts, data.observed.responses[1], at.predictor
    for i in range(groups + size):
        work.parameters[i] = data.start[i] if i < len(data.start) else 0.0
    for i in range(rows):
        trust[i] = 1.0
    for a in range(data.extras, size):
        for i in range(rows):
            trust[i] += work.basis[a, i] ** 2 / (size - data.extras)
    for i in range(rows):  # No two are equal, or the effect of two distant rows would stay halfway.
        trust[i] = counts[i] * (1 + i * 0.618 % 1 / 10) / trust[i] ** power
    variance = math.exp(2 * at.extras[0])
    correction = 1 / (1 - used / (state.base + state.spare))
    for left in range(rounds, -1, -1):
        predict(data, work, data.offset, work.parameters[: groups + size], d, 0, rows)
        squares = mass = 0.0
        for i in range(rows if left < rounds else 0):
            own = trust[i] / (degrees * variance + weights[i] * d[i] ** 2)
            squares, mass = squares + own * d[i] ** 2, mass + own / max(weights[i], 1e-300)
        variance = correction * squares / mass if mass else variance
        for i in range(rows if left else 0):
            at.weight[i] = trust[i] * (degrees + 1) / (degrees * variance + weights[i] * d[i] ** 2)
        if left:
            _least_squares(data, work, size)
    for e in range(data.extras):
        at.extras[e] = math.log(degrees) if e else 0.5 * math.log(variance)


@inlined
def _damp(data: Data, work: Work, kept: float) -> None:
    """Keep a share of each row's weight, and take the rest from EM's, which is positive."""
    at = work.at
    for i in range(len(at.weight)):
        if at.predictor[i]:
            at.weight[i] = kept * at.weight[i] - (1 - kept) * at.slope[i] / at.predictor[i]
    _separate_extras(data, work, kept)


@separate
def _climb(data: Data, work: Work, size: int, used: float) -> float:
    """Levenberg and Marquardt's method, between Newton's step and EM's. NaN if there is no mode."""
    groups, value, last, damping = (
        len(data.mass),
        _restricted_density(data, work, size, used),
        1.0,
        0.0,
    )
    for _ in range(1000):
        if not work.at.extras[0] - data.observed.centres[0] > _LEAST_LOG_SCALE:
            break
        if damping:
            _damp(data, work, 1 - damping)
        is_gain = factorise(data, work, 0, size)
        if is_gain:
            newton_step(data, work, size)
            gain, share = 0.0, 1.0
            for i in range(groups + size):
                gain += work.gradient[i] * work.step[i]
            if not damping and (gain < _TOLERANCE or last / 4 < gain < _ROUNDING):
                return value
            for e in range(data.extras):
                share = min(share, 1.5 / abs(work.step[groups + e]))
            _advance(data, work, size, share)
            before, last = value, gain
            for halvings in range(40):
                value = _restricted_density(data, work, size, used)
                if value >= before or gain < _ROUNDING:
                    is_gain = halvings < 2
                    break
                share /= 2
                _advance(data, work, size, -share)
        else:
            _restricted_density(data, work, size, used)
        if is_gain:
            damping = damping / 4 * (damping > _LEAST_DAMPING and last > 1e-3 * damping)
        else:
            damping = min(max(4 * damping, 1 / 64), 1.0)
    return math.nan


def solve(state: Restarts, columns: Ints, in_order: bool) -> float:
    """For a `Solver`."""
    data, work, best = state.data, state.work, -math.inf
    if hold(data, work, columns, in_order) < 0:
        return -math.inf
    groups, size, integrated = (
        len(data.mass),
        len(data.base) + len(columns),
        state.newton.integrated,
    )
    used = state.base + data.observed.prior_power * len(columns) ** 2 / state.spare
    for degrees, power, rounds in _STARTS:
        _start(state, size, used, degrees, power, rounds)
        value = _climb(data, work, size, used)
        if value > best + 1e-6:
            best = value
            for i in range(groups + size):
                state.best[i] = work.parameters[i]
    if best == -math.inf:
        return math.nan
    for i in range(groups + size):
        work.parameters[i] = state.best[i]
    _restricted_density(data, work, size, used)
    factorise(data, work, 0, size)
    # Between two modes an effect has no curvature, so an absorbed one keeps its expected.
    least = 0.25 * math.exp(2 * (data.observed.centres[0] - work.at.extras[0]))
    for g in range(groups):
        work.group_weight[g] = max(work.group_weight[g], least)
    if integrated >= 0:
        log_root = _log_root_information(work.at)
        best += (used - state.absorbed) * log_root  # The determinant has these again.
        for g in range(groups):
            best += 0.5 * math.log(work.group_weight[g])
        # A mixture of g-priors takes a model's information as its unit. That must be the expected
        # one, or a narrow peak through a few rows would count as much as a broad one.
        for a in range(min(integrated, size), size):
            best += log_root + 0.5 * math.log(state.weight) - math.log(work.factor[a, a])
    work.peak[0] = best
    return log_bayes_factor(state.newton, best, len(columns))
