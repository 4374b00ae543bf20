"""Follow the exact posterior along the few axes on which Laplace's normal is poor.

The z of an axis that faces a wall gets the distribution that the exact density has along it, as a
histogram. Such an axis is called *bent*.
"""

import math

from bayesift.arrays import Floats
from bayesift.kernels.glm.drift import drift
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.glm.survey import KNOTS, Survey, along, move_rows
from bayesift.kernels.glm.turns import turn
from bayesift.kernels.jit import inlined, separate

BINS = 32
SHARE, MIDDLE, VARIANCE = range(3)  # the rows of a histogram

_DEEPEST = 16.0  # the fall in log density at which a histogram ends
_GAUSS = ((0.5 - math.sqrt(0.15), 5 / 18), (0.5, 8 / 18), (0.5 + math.sqrt(0.15), 5 / 18))


@separate
def _march(data: Data, work: Work, survey: Survey, axis: Floats, peak: float, stride: float) -> int:
    """Lay knots outward, in strides that grow but never fall far. Returns the last one's place."""
    knots, place, side = survey.knots, KNOTS, 1 if stride > 0 else -1
    for _ in range(4 * KNOTS):
        z, depth = knots[place, 0] + stride, math.sqrt(max(-2 * knots[place, 1], 0.0))
        value, slope = along(data, work, survey.origin, axis, z)
        gain = math.sqrt(max(2 * (peak - value), 0.0)) - depth
        if not (gain < 1.5 and math.isfinite(value)):
            stride *= 0.5
            continue
        place += side
        knots[place, 0], knots[place, 1], knots[place, 2] = z, value - peak, slope
        if peak - value > _DEEPEST or abs(place - KNOTS) == KNOTS:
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


@separate
def _trace(
    data: Data, work: Work, survey: Survey, axes: Floats, a: int, others: int, bins: Floats
) -> None:
    """Make an axis's histogram, with the first few others at their means if they are one-sided."""
    origin = survey.origin
    for other in range(others):
        if other != a and abs(survey.mean[other]) > 0.5:
            for i in range(axes.shape[1]):
                origin[i] += survey.mean[other] * axes[other, i]
    peak, slope = along(data, work, origin, axes[a], 0.0)
    if others and not abs(slope) < 2.0:  # The axes are not so independent after all.
        return
    stride, survey.knots[KNOTS, 2] = min(1.0, 1.5 / survey.reach[a]), slope
    first = _march(data, work, survey, axes[a], peak, -stride)
    last = _march(data, work, survey, axes[a], peak, stride)
    survey.mean[a], survey.sd[a] = _fill(survey.knots, first, last, bins)


@inlined
def _conflict(data: Data, work: Work, survey: Survey, axes: Floats) -> float:
    """The most that the long tails of two one-sided axes move a row in opposite ways.

    Each axis then stands on a wall that the other moves.
    """
    move, rise, fall, most = survey.move, survey.rise, survey.fall, 0.0
    for a in range(len(axes)):
        move_rows(data, work, survey, axes[a])
        for i in range(len(move)):
            outward = math.copysign(1.0, survey.mean[a]) * move[i] * (data.counts[i] > 0)
            rise[i] = max(rise[i] if a else 0.0, outward)
            fall[i] = max(fall[i] if a else 0.0, -outward)
            most = max(most, min(rise[i], fall[i]))
    return most


@separate
def bend(
    data: Data, work: Work, survey: Survey, centre: Floats, axes: Floats, bins: Floats
) -> tuple[int, int, float]:
    """Bend the triangular axes of the latest fit. Returns what `turn` does, and their tangle.

    The centre and those axes are changed so that each z still has mean 0 and variance 1. The
    tangle is the sd of the widest row that the detached axes, or else the first, leave to others,
    or their conflict if that is more.
    """
    count, detached = turn(data, work, survey, centre, axes)
    for step in range(count + (detached if detached > 1 else 0)):  # The detached are traced twice.
        for i in range(len(centre)):
            survey.origin[i] = centre[i]
        a, others = (step, 0) if step < count else (step - count, detached)
        _trace(data, work, survey, axes, a, others, bins[a])
    if count:  # The drift and the next fit start from the mode.
        along(data, work, centre, axes[0], 0.0)
    drift(data, work, survey, centre, axes, count)
    for a in range(count):
        for i in range(len(centre)):
            centre[i] += survey.mean[a] * axes[a, i]
            axes[a, i] *= survey.sd[a]
    first = max(detached, 1)
    left = survey.reach[first] if first < count else 0.0
    return count, detached, max(left, _conflict(data, work, survey, axes[:detached]))
