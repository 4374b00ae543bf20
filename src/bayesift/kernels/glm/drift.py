"""Move a posterior's centre from its mode to its mean.

To first order the two differ by ½ H⁻¹X'(ℓ‴·s²), with s² the variance of each row's linear
predictor. Without that, the predictions of K columns add up to K/2 rare events too many.
"""

from bayesift.arrays import Floats
from bayesift.kernels.glm.density import third_derivatives
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.glm.survey import LOOSE, Survey, combine_rows, inner, move_rows
from bayesift.kernels.jit import inlined, separate

_SLIGHT = 0.25  # in sds. A normal that would move less stays at its mode.
_FEW_AXES = 4  # With fewer, the limit shrinks: one axis then holds all of the error.


@separate
def _push(data: Data, work: Work, survey: Survey, variance: Floats, size: int) -> None:
    """Put ½ X'(ℓ‴·s²) in survey.pull."""
    for i in range(len(variance)):
        variance[i] *= 0.5 * survey.third[i]
    combine_rows(data, work, variance, survey.pull[:size])


@separate
def _respond(data: Data, work: Work, pull: Floats, axes: Floats, known: int, out: Floats) -> None:
    """Add H⁻¹·pull, but nothing along the axis whose own mean is `known`."""
    for group in range(len(data.mass)):
        out[group] += pull[group] / work.group_weight[group]
    for a in range(len(axes)):
        share = inner(pull, axes[a]) * (a != known)
        for i in range(len(out)):
            out[i] += share * axes[a, i]


@inlined
def _is_slight(data: Data, work: Work, pull: Floats, axes: Floats) -> bool:
    squares = 0.0
    for group in range(len(data.mass)):
        squares += pull[group] ** 2 / work.group_weight[group]
    for a in range(len(axes)):
        squares += inner(pull, axes[a]) ** 2
    return squares < _SLIGHT**2 * min(len(axes) / _FEW_AXES, 1.0)


@separate
def drift(data: Data, work: Work, survey: Survey, centre: Floats, axes: Floats, bent: int) -> None:
    """Add what the bent axes' own means leave out. The axes and `work` are as `turn` left them.

    Loose axes are too far from normal for this, and would shift each other's walls.
    """
    if bent == 0 and data.precision == 0:  # Such a prior defines its estimates by the maximum.
        return
    third_derivatives(data, work, survey.third)
    _push(data, work, survey, survey.variance, len(centre))
    if bent == 0 and _is_slight(data, work, survey.pull, axes):
        return
    _respond(data, work, survey.pull, axes, -1, centre)
    for a in range(bent):
        if survey.reach[a] <= LOOSE:
            move_rows(data, work, survey, axes[a])
            for i in range(len(survey.move)):
                survey.move[i] *= survey.move[i]
            _push(data, work, survey, survey.move, len(centre))
            _respond(data, work, survey.pull, axes, a, centre)
