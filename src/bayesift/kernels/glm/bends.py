"""Follow the exact posterior along the few axes on which Laplace's normal is poor.

The normal is mode + Σ z·axis, for independent standard z. Where a row's linear predictor is poorly
known, as at a level with no events, the axes are turned so that one of them alone moves that row.
Its z then gets the distribution that the exact density has along it, as a histogram. This is
repeated with the other axes until every row is well known. Such an axis is called *bent*.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.glm.density import log_density, predict
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import aligned_zeros

BINS = 32
SHARE, MIDDLE, VARIANCE = range(3)  # the rows of a histogram

_WIDE, _NARROW = 1.0, 0.45  # In between, a row's sd bends an axis only if the density is skewed.
_LOOSE = 3.0  # A row with a larger sd is held by little but the prior.
_MISFIT = 0.5  # of the normal's log density, two sds out
_KNOTS = 40  # the most on either side of the mode
_DEEPEST = 16.0  # the fall in log density at which a histogram ends
_GAUSS = ((0.5 - math.sqrt(0.15), 5 / 18), (0.5, 8 / 18), (0.5 + math.sqrt(0.15), 5 / 18))


class Survey(NamedTuple):
    """Working memory."""

    origin: Floats  # the parameters that a line runs through
    by_axis: Floats  # the sd of the axis's row, and the mean and the sd of its z
    knots: Floats  # z, the log density and its slope
    by_row: Floats  # zeros, a move of the linear predictor, and the variance left in it

    @classmethod
    def of(cls, work: Work) -> Self:
        """Room to survey any fit in `work`."""
        by_axis, knots = np.zeros((3, len(work.factor))), np.zeros((2 * _KNOTS + 1, 3))
        return cls(np.zeros_like(work.parameters), by_axis, knots, aligned_zeros(3, len(work.d)))


@separate
def _along(data: Data, work: Work, origin: Floats, axis: Floats, z: float) -> tuple[float, float]:
    """The log density at origin + z·axis, and its slope."""
    for i in range(len(axis)):
        work.parameters[i] = origin[i] + z * axis[i]
    value, slope = log_density(data, work, len(axis) - len(data.mass), True), 0.0
    for i in range(len(axis)):
        slope += work.gradient[i] * axis[i]
    return value, slope


@separate
def _march(data: Data, work: Work, survey: Survey, axis: Floats, peak: float, stride: float) -> int:
    """Lay knots outward, in strides that grow but never fall far. Returns the last one's place."""
    knots, place, side = survey.knots, _KNOTS, 1 if stride > 0 else -1
    for _ in range(4 * _KNOTS):
        z, depth = knots[place, 0] + stride, math.sqrt(max(-2 * knots[place, 1], 0.0))
        value, slope = _along(data, work, survey.origin, axis, z)
        gain = math.sqrt(max(2 * (peak - value), 0.0)) - depth
        if not (gain < 1.5 and math.isfinite(value)):
            stride *= 0.5
            continue
        place += side
        knots[place, 0], knots[place, 1], knots[place, 2] = z, value - peak, slope
        if peak - value > _DEEPEST or abs(place - _KNOTS) == _KNOTS:
            break
        stride *= 1.0 / max(gain, 0.4)
    return place


@separate
def _density(knots: Floats, first: int, z: float) -> float:
    """By Hermite's cubic through the logarithms."""
    while knots[first + 1, 0] < z:
        first += 1
    left, right = knots[first], knots[first + 1]
    width = right[0] - left[0]
    r, rise, a, b = (z - left[0]) / width, right[1] - left[1], left[2] * width, right[2] * width
    return math.exp(left[1] + r * (a + r * (3 * rise - 2 * a - b + r * (a + b - 2 * rise))))


@inlined
def _fill(knots: Floats, first: int, last: int, bins: Floats) -> tuple[float, float]:
    """Make the histogram of z, standardised. Returns the mean and the sd that were taken out."""
    high, total, mean, square = knots[first, 0], 0.0, 0.0, 0.0
    for q in range(BINS):
        place = first + (q + 1) * (last - first) / BINS
        knot = min(int(place), last - 1)
        low, high = high, knots[knot, 0] + (place - knot) * (knots[knot + 1, 0] - knots[knot, 0])
        m0 = m1 = m2 = 0.0
        for r, weight in _GAUSS:
            share = weight * _density(knots, first, low + r * (high - low))
            m0, m1, m2 = m0 + share, m1 + share * r, m2 + share * r * r
        share, middle = m0 * (high - low), low + m1 / m0 * (high - low)
        variance = (m2 / m0 - (m1 / m0) ** 2) * (high - low) ** 2
        bins[SHARE, q], bins[MIDDLE, q], bins[VARIANCE, q] = share, middle, variance
        total, mean = total + share, mean + share * middle
        square += share * (middle * middle + variance)
    mean /= total
    sd = math.sqrt(square / total - mean * mean)
    for q in range(BINS):
        bins[SHARE, q] /= total
        bins[MIDDLE, q] = (bins[MIDDLE, q] - mean) / sd
        bins[VARIANCE, q] /= sd * sd
    return mean, sd


@inlined
def _moves(data: Data, work: Work, axis: Floats, row: int) -> float:
    groups = len(data.mass)
    move = axis[data.group[row]] if groups else 0.0
    for j in range(len(axis) - groups):
        move += work.basis[j, row] * axis[groups + j]
    return move


@inlined
def _turn(data: Data, work: Work, axes: Floats, row: int) -> None:
    """Givens's rotations, after which only the first axis moves the row."""
    own = _moves(data, work, axes[0], row)
    for a in range(1, len(axes)):
        other = _moves(data, work, axes[a], row)
        length = math.hypot(own, other)
        if length > 0.0:
            c, s, own = own / length, other / length, length
            for i in range(axes.shape[1]):
                axes[0, i], axes[a, i] = (
                    c * axes[0, i] + s * axes[a, i],
                    c * axes[a, i] - s * axes[0, i],
                )


@separate
def _add_variance(data: Data, work: Work, survey: Survey, axis: Floats, sign: float) -> None:
    move, variance = survey.by_row[1], survey.by_row[2]
    predict(data, work, survey.by_row[0], axis, move, 0, len(move))
    for i in range(len(move)):
        variance[i] += sign * move[i] * move[i]


@inlined
def _widest(data: Data, variance: Floats) -> tuple[int, float]:
    row, most, counts = 0, 0.0, data.counts
    for i in range(len(variance)):
        if variance[i] > most and counts[i] > 0.0:
            row, most = i, variance[i]
    return row, math.sqrt(most)


@inlined
def _is_skewed(data: Data, work: Work, mode: Floats, axis: Floats) -> bool:
    peak = work.peak[0]
    low, high = _along(data, work, mode, axis, -2.0)[0], _along(data, work, mode, axis, 2.0)[0]
    return not max(abs(peak - 2 - low), abs(peak - 2 - high)) < _MISFIT


@inlined
def _detach(data: Data, work: Work, axes: Floats, last: int, row: int) -> bool:
    """Let only the last axis move its row, if the earlier ones hardly do.

    The row meets its bound at one place, which their long tails must not shift.
    """
    own = _moves(data, work, axes[last], row)
    for a in range(last):
        if abs(_moves(data, work, axes[a], row)) > 0.5 * abs(own):
            return False
    for a in range(last):
        share = _moves(data, work, axes[a], row) / own
        for i in range(axes.shape[1]):
            axes[a, i] -= share * axes[last, i]
    return True


@separate
def _choose(data: Data, work: Work, survey: Survey, mode: Floats, axes: Floats) -> tuple[int, int]:
    """Turn the axes. Returns how many need bending, and how many of the first are detached."""
    variance, detached = survey.by_row[2], 0
    for i in range(len(variance)):
        variance[i] = 0.0
    for a in range(data.lead, len(axes)):
        _add_variance(data, work, survey, axes[a, : len(data.mass) + a + 1], 1.0)
    for a in range(len(axes)):
        row, sd = _widest(data, variance)
        if sd < _NARROW:
            return a, detached
        _turn(data, work, axes[a:], row)
        if sd < _WIDE and not _is_skewed(data, work, mode, axes[a]):
            return a, detached
        _add_variance(data, work, survey, axes[a], -1.0)
        survey.by_axis[0, a] = sd
        if detached == a and sd > _LOOSE and _detach(data, work, axes, a, row):
            detached += 1
    return len(axes), detached


@separate
def _trace(
    data: Data, work: Work, survey: Survey, axes: Floats, a: int, others: int, bins: Floats
) -> None:
    """Make an axis's histogram, with the first few others at their means if they are one-sided."""
    origin, by_axis = survey.origin, survey.by_axis
    for other in range(others):
        if other != a and abs(by_axis[1, other]) > 0.5:
            for i in range(axes.shape[1]):
                origin[i] += by_axis[1, other] * axes[other, i]
    peak, slope = _along(data, work, origin, axes[a], 0.0)
    if others and not abs(slope) < 2.0:  # The axes are not so independent after all.
        return
    stride, survey.knots[_KNOTS, 2] = min(1.0, 1.5 / by_axis[0, a]), slope
    first = _march(data, work, survey, axes[a], peak, -stride)
    last = _march(data, work, survey, axes[a], peak, stride)
    by_axis[1, a], by_axis[2, a] = _fill(survey.knots, first, last, bins)


@separate
def bend(
    data: Data, work: Work, survey: Survey, centre: Floats, axes: Floats, bins: Floats
) -> tuple[int, float]:
    """Bend the triangular axes of the latest fit. Returns how many now lead, and their tangle.

    The centre and those axes are changed so that each z still has mean 0 and variance 1. The
    tangle is the largest sd that an axis gives its row, if earlier axes move that row too.
    """
    count, detached = _choose(data, work, survey, centre, axes)
    for turn in range(count + (detached if detached > 1 else 0)):  # The detached have two turns.
        for i in range(len(centre)):
            survey.origin[i] = centre[i]
        a, others = (turn, 0) if turn < count else (turn - count, detached)
        _trace(data, work, survey, axes, a, others, bins[a])
    has_moved = False
    for i in range(len(centre)):
        has_moved |= work.parameters[i] != centre[i]
    if has_moved:  # The next fit starts from the mode.
        _along(data, work, centre, axes[0], 0.0)
    for a in range(count):
        for i in range(len(centre)):
            centre[i] += survey.by_axis[1, a] * axes[a, i]
            axes[a, i] *= survey.by_axis[2, a]
    first = max(detached, 1)
    return count, survey.by_axis[0, first] if first < count else 0.0
