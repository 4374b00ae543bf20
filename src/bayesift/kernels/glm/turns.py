"""Turn the axes of Laplace's normal, so that what is not normal lies along the first few.

Where a row's linear predictor is poorly known, as at a level with no events, the posterior meets a
wall that this row and others like it put up. One axis is turned to face that wall, and the others
to run along it. This is repeated with those others until every row is well known.
"""

import math

from bayesift.arrays import Floats
from bayesift.kernels.glm.likelihoods import PROBIT
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.glm.survey import LOOSE, Survey, along, combine_rows, inner, move_rows
from bayesift.kernels.jit import inlined, separate

_WIDE, _NARROW = 1.0, 0.45  # In between, a row's sd takes an axis only if the density is skewed.
_STEEPER = 2.0  # The probit link is about so much steeper than the others at small probabilities.
_MISFIT = 0.5  # of the normal's log density, two sds out
_TURNS = 6
_LEAST_SHARE = 0.7  # of a row's sd, that the axis which faces its wall must give it


@separate
def _turn(axes: Floats, function: Floats) -> None:
    """Givens's rotations, after which only the first axis moves the function."""
    own = inner(function, axes[0])
    for a in range(1, len(axes)):
        other = inner(function, axes[a])
        length = math.hypot(own, other)
        if length > 0.0:
            c, s, own = own / length, other / length, length
            for i in range(axes.shape[1]):
                axes[0, i], axes[a, i] = (
                    c * axes[0, i] + s * axes[a, i],
                    c * axes[a, i] - s * axes[0, i],
                )


@separate
def _face_row(data: Data, work: Work, survey: Survey, axes: Floats, row: int) -> None:
    groups, pull = len(data.mass), survey.pull
    for group in range(groups):
        pull[group] = group == data.group[row]
    for j in range(axes.shape[1] - groups):
        pull[groups + j] = work.basis[j, row]
    _turn(axes, pull)


@inlined
def _face_wall(data: Data, work: Work, survey: Survey, axes: Floats, row: int, sd: float) -> None:
    """From facing a row, climb to the greatest Σ weight·move⁴ by the power method.

    The widest row stands at one end of its wall. Along an axis that ignores only that row, the
    other end would swing through the wall.
    """
    move = survey.move
    move_rows(data, work, survey, axes[0])
    for _ in range(_TURNS):
        for i in range(len(move)):
            move[i] *= work.weight[i] * move[i] * move[i]
        combine_rows(data, work, move, survey.pull[: axes.shape[1]])
        _turn(axes, survey.pull)
        move_rows(data, work, survey, axes[0])
    if abs(move[row]) < _LEAST_SHARE * sd:
        _face_row(data, work, survey, axes, row)  # Its wall is too far off to be felt at the mode.


@separate
def _add_variance(data: Data, work: Work, survey: Survey, axis: Floats, sign: float) -> None:
    move, variance = survey.move, survey.variance
    move_rows(data, work, survey, axis)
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
    low, high = along(data, work, mode, axis, -2.0)[0], along(data, work, mode, axis, 2.0)[0]
    peak = along(data, work, mode, axis, 0.0)[0]
    return not max(abs(peak - 2 - low), abs(peak - 2 - high)) < _MISFIT


@inlined
def _hardly_move(axes: Floats, row: Floats, sd: float) -> bool:
    most = 0.0
    for a in range(len(axes)):
        most = max(most, abs(inner(row, axes[a])))
    return most < 0.5 * sd


@inlined
def _detach(axes: Floats, last: int, wall: Floats) -> None:
    """Let only the last axis move its wall, which the long tails of the others must not shift."""
    for a in range(last):
        share = inner(wall, axes[a]) / inner(wall, axes[last])
        for i in range(axes.shape[1]):
            axes[a, i] -= share * axes[last, i]


@separate
def turn(data: Data, work: Work, survey: Survey, mode: Floats, axes: Floats) -> tuple[int, int]:
    """From triangular axes. Returns how many face a wall, and how many of those lead detached."""
    variance, detached = survey.variance, 0
    for i in range(len(variance)):
        variance[i] = 0.0
    for a in range(data.lead, len(axes)):
        _add_variance(data, work, survey, axes[a, : len(data.mass) + a + 1], 1.0)
    for a in range(len(axes)):
        row, sd = _widest(data, variance)
        if sd < _NARROW:
            return a, detached
        _face_row(data, work, survey, axes[a:], row)
        if sd < _WIDE and not _is_skewed(data, work, mode, axes[a]):
            return a, detached
        survey.reach[a] = reach = sd * (_STEEPER if data.kind == PROBIT else 1.0)
        is_apart = detached == a and reach > LOOSE and _hardly_move(axes[:a], survey.pull, sd)
        _face_wall(data, work, survey, axes[a:], row, sd)
        _add_variance(data, work, survey, axes[a], -1.0)
        if is_apart:
            _detach(axes, a, survey.pull)
            detached += 1
    return len(axes), detached
