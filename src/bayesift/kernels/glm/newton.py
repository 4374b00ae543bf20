"""Find a model's mode: quickly from the last model's, or else with damping from the base's."""

import math

from bayesift.arrays import Ints
from bayesift.kernels.glm.basis import hold
from bayesift.kernels.glm.density import (
    along,
    curve,
    factorise,
    log_density,
    predict,
    sum_by_group,
    unwhiten,
)
from bayesift.kernels.glm.rows import add, dot
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, separate

# Steps are measured by how far they move the linear predictor, as a root mean square. Unlike the
# gain in likelihood, that does not dwindle when the maximum is at infinity.
_TOLERANCE = 3e-10
_ROUNDING = 1e-5  # A step under this that no longer shrinks is rounding error.
_SLOW = 0.03  # An old Hessian serves while each step is at most this share of the last.
_CHEAP = 20  # With fewer coordinates, a new Hessian at the start saves more than it costs.
_FARTHEST = 55.0  # An extra that goes this far from its prior marks an exact fit, to 12 digits.


@separate
def newton_step(data: Data, work: Work, size: int) -> float:
    """Put Newton's step in work.step, and return its length."""
    groups, step = len(data.mass), work.step
    for group in range(groups):
        step[group] = work.gradient[group] / work.group_weight[group]
    for a in range(size):
        entry = work.gradient[groups + a]
        for group in range(groups):
            entry -= work.group_cross[a, group] * step[group]
        for b in range(a):
            entry -= work.factor[a, b] * step[groups + b]
        step[groups + a] = entry / work.factor[a, a]
    unwhiten(data, work, size, step)
    squares = 0.0
    for group in range(groups):
        squares += data.mass[group] * step[group] ** 2
    for a in range(size):  # An extra may move far and change nothing, as near the Poisson limit.
        share = min(work.factor[a, a] ** 2, 1.0) if a < data.extras else 1.0
        squares += (share * step[groups + a]) ** 2
    return math.sqrt(squares)


@inlined
def _advance(data: Data, work: Work, size: int, share: float) -> None:
    for i in range(len(data.mass) + size):
        work.parameters[i] += share * work.step[i]


@inlined
def _safe_share(data: Data, work: Work) -> float:
    """Of the step. The density is far from quadratic in an extra."""
    share = 1.0
    for e in range(data.extras):
        share = min(share, 2.0 / abs(work.step[len(data.mass) + e]))
    return share


@inlined
def _share_for_rows(data: Data, work: Work, size: int) -> float:
    """Of the step. Gains elsewhere could hide a few rows' leap to where the density is flat."""
    d, moved, most = work.at.predictor, work.spare, 1.0
    predict(data, work, d, work.step[: len(data.mass) + size], moved, 0, len(d))
    for i in range(len(d)):
        most = max(most, abs(moved[i] - d[i]) / (3.0 + 0.5 * abs(d[i])))
    return 1.0 / most


@separate
def _restart(data: Data, work: Work, size: int) -> float:
    for i in range(len(data.mass) + size):
        work.parameters[i] = data.start[i] if i < len(data.start) else 0.0
    return log_density(data, work, size, True)


@inlined
def _carry_over(data: Data, work: Work, known: int, size: int) -> bool:
    """Start at the new model's maximum of the last fit's quadratic, which costs no `exp`."""
    if not factorise(data, work, known if size - known <= 2 else 0, size):
        return False
    groups, rows, at, working = len(data.mass), len(data.offset), work.at, work.spare
    moved = at.value  # which is not needed again
    add(at.predictor, -1.0, data.offset, moved)
    curve(work, moved, working)
    add(working, 1.0, at.slope, working)
    sum_by_group(data, working, work.gradient)
    for a in range(size):
        if a < data.extras:
            work.gradient[groups + a] += dot(at.cross_weight[a], moved, 0, rows)
        else:
            work.gradient[groups + a] = along(data, work, working, a, 0, rows)
    newton_step(data, work, size)
    share = _safe_share(data, work)
    for i in range(groups + size):
        is_extra = 0 <= i - groups < data.extras
        work.parameters[i] = work.parameters[i] + share * work.step[i] if is_extra else work.step[i]
    return True


@inlined
def _climb_quickly(data: Data, work: Work, size: int) -> float:
    """Full steps with an old Hessian, for as long as they shrink. NaN if they do not."""
    last, valued = 1e-3 if size < _CHEAP else 1.0, False
    for iteration in range(24):
        value = log_density(data, work, size, valued)
        length = newton_step(data, work, size)
        is_near = length < _TOLERANCE
        if valued if is_near else not length < _SLOW * last:
            if not factorise(data, work, 0, size):
                break
            length = newton_step(data, work, size)
            if valued and length < 2 * _TOLERANCE:
                _advance(data, work, size, 1.0)
                return value
            if not length < (last if iteration > 1 else 5.0):
                break
            rate = length
        else:
            rate = length / last
        _advance(data, work, size, _safe_share(data, work))
        last, valued = max(length, _TOLERANCE), length * rate < 3 * _TOLERANCE
    return math.nan


@inlined
def _make_concave(data: Data, work: Work) -> None:
    """Far from the mode, let the Hessian's positive diagonal give a direction that climbs."""
    at = work.at
    for i in range(len(at.weight)):
        at.weight[i] = abs(at.weight[i])
        for e in range(data.extras):
            at.cross_weight[e, i] = 0.0
    for e in range(data.extras):
        for f in range(e + 1):
            at.extra_weight[e, f] = abs(at.extra_weight[e, f]) * (e == f)


@inlined
def _climb_carefully(data: Data, work: Work, size: int) -> float:
    """Newton's steps, each halved until it gains. NaN if no mode is found."""
    value, last = _restart(data, work, size), math.inf
    for _ in range(200):
        is_concave = factorise(data, work, 0, size)
        if not is_concave:
            _make_concave(data, work)
            if not factorise(data, work, 0, size):
                break
        length = newton_step(data, work, size)
        if is_concave and (length < _TOLERANCE or 0.7 * last < length < _ROUNDING):
            return value
        share, least, last = _safe_share(data, work), value - 1e-11 * abs(value), length
        share = min(share, _share_for_rows(data, work, size))
        _advance(data, work, size, share)
        for _ in range(60):
            value = log_density(data, work, size, True)
            if value >= least or share * length < 1e-3 * _ROUNDING:
                break
            share *= 0.5
            _advance(data, work, size, -share)
        for e in range(data.extras):
            if abs(work.at.extras[e] - data.observed.centres[e]) > _FARTHEST:
                return math.nan
    return math.nan


@separate
def find_mode(data: Data, work: Work, columns: Ints, in_order: bool) -> float:
    """The log density at the mode, where `work` is left with the Hessian's factor.

    It is -inf if the columns are dependent, and NaN if there is no mode.
    """
    unchanged, size = hold(data, work, columns, in_order), len(data.base) + len(columns)
    if unchanged < 0:
        return -math.inf
    known = len(data.base) + unchanged
    if not work.sizes[1]:
        known = 0
        _restart(data, work, len(data.base))
    value = _climb_quickly(data, work, size) if _carry_over(data, work, known, size) else math.nan
    if not math.isfinite(value):
        value = _climb_carefully(data, work, size)
    work.sizes[1], work.peak[0] = math.isfinite(value), value
    return value if work.sizes[1] else math.nan
