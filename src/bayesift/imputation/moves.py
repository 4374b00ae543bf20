"""Draw the gaps again, given the response and all parameters."""

from collections.abc import Callable

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design.gaps.model import PredictorModel, Units

# Of some rows, if they had some values in the columns that it reads.
LogLikelihood = Callable[[Ints, Floats], Floats]

_ELLIPSES = 2  # for each draw of the parameters
_ROUNDS = 6
_CELLS_A_ROUND = 1_000  # Fewer rows try several angles at once, since a call then costs the most.


def redraw_discrete(
    model: PredictorModel,
    z: Floats,
    values: Floats,
    column: int,
    units: Units,
    read: Ints,
    log_likelihood: LogLikelihood,
    rng: np.random.Generator,
) -> None:
    """Weigh every level, in the units that lack the column."""
    levels, rows = model.features.levels[column], units.rows
    logs = units.sums(model.log_shares(z, rows, column)) / units.sizes[:, None]
    if column in read:
        tried = np.repeat(values[np.ix_(rows, read)], len(levels), axis=0)
        tried[:, read.searchsorted(column)] = np.tile(levels, len(rows))
        logs += units.sums(log_likelihood(rows.repeat(len(levels)), tried).reshape(len(rows), -1))
    places = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)[units.unit]
    model.features.put(z, rows, column, places)
    values[rows, column] = levels[places]


def redraw_continuous(
    model: PredictorModel,
    z: Floats,
    values: Floats,
    units: Units,
    read: Ints,
    log_likelihood: LogLikelihood,
    rng: np.random.Generator,
) -> None:
    """Elliptical slice sampling (Murray, Adams and MacKay 2010), in all units at once.

    It needs no tuning, however much or little the response says of a gap.
    """
    is_missing = units.is_missing[:, model.continuous]
    shift, deviations = model.normals(z, units, rng.standard_normal((_ELLIPSES, *is_missing.shape)))
    is_read = np.isin(model.continuous, read)
    columns, lacks = model.continuous[is_read], is_missing[:, is_read]
    is_bound = lacks.any(axis=1)  # The response says nothing of the other units' gaps.
    centre = z[np.ix_(units.rows, model.features.starts[columns])] + shift[:, is_read][units.unit]
    known, places = values[np.ix_(units.rows, read)], read.searchsorted(columns)

    def logs_at(some: Ints, away: Floats) -> Floats:
        """For points × some units × columns, as deviations from the centre."""
        own = np.flatnonzero(np.isin(units.unit, some, kind="table"))
        unit, tried = some.searchsorted(units.unit[own]), np.tile(known[own], (len(away), 1, 1))
        latent = (centre[own] + away[:, unit]).reshape(-1, len(columns))
        drawn = model.features.decode(latent, columns).reshape(len(away), len(own), -1)
        tried[..., places] = np.where(lacks[some][unit], drawn, tried[..., places])
        logs = log_likelihood(np.tile(units.rows[own], len(away)), tried.reshape(-1, len(read)))
        cells = (len(some) * np.arange(len(away))[:, None] + unit).ravel()
        return np.asarray(np.bincount(cells, logs), float).reshape(len(away), -1)

    away, bound = -shift, np.flatnonzero(is_bound)
    current = logs_at(bound, away[None, bound][..., is_read])[0] if len(bound) else np.empty(0)
    for other in deviations:
        angles = np.full(len(away), np.pi / 2)
        ends = away[bound][:, is_read], other[bound][:, is_read]
        angles[bound] = _slice(logs_at, bound, *ends, current, rng)
        away = away * np.cos(angles)[:, None] + other * np.sin(angles)[:, None]
    model.put(z, values, units, shift + away)


def _slice(
    logs_at: Callable[[Ints, Floats], Floats],
    units: Ints,
    here: Floats,
    other: Floats,
    current: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Each unit's angle on its ellipse, and in place of `current` its log-likelihood there.

    The angles that a unit tries in turn do not depend on the likelihood, so some are tried at once.
    A unit that finds none stays where it is, which keeps the move reversible.
    """
    floors, chosen = current - rng.standard_exponential(len(units)), np.zeros(len(units))
    angle = rng.uniform(0, 2 * np.pi, len(units))
    low, high, left = angle - 2 * np.pi, angle, np.arange(len(units))
    count = int(np.clip(_CELLS_A_ROUND // max(len(units), 1), 3, 8))
    for _ in range(_ROUNDS):
        if not len(left):
            break
        angles = np.empty((count, len(left)))
        for each, luck in zip(angles, rng.random(angles.shape), strict=True):
            each[:] = angle
            low, high = np.where(angle < 0, angle, low), np.where(angle < 0, high, angle)
            angle = low + luck * (high - low)
        points = here[left] * np.cos(angles)[..., None] + other[left] * np.sin(angles)[..., None]
        logs = logs_at(units[left], points)
        is_above = logs > floors[left]
        is_done = is_above.any(axis=0)
        first = is_above.argmax(axis=0)[is_done], np.flatnonzero(is_done)
        chosen[left[is_done]], current[left[is_done]] = angles[first], logs[first]
        left, angle, low, high = left[~is_done], angle[~is_done], low[~is_done], high[~is_done]
    return chosen
