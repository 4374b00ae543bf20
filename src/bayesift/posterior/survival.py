"""Survival curves, as a labelled table."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesift.design import Rows
from bayesift.design.limits import check_limit
from bayesift.errors import InputError
from bayesift.evidence.pooled import able_to_predict
from bayesift.posterior.average import JointPosterior

_USUAL_TIMES, _MOST_CELLS = 200, 10**8


def survival_table(
    distribution: JointPosterior, rows: Rows, times: ArrayLike | None, level: float | None
) -> pd.DataFrame:
    """Rows by times under `mean`, and given a level also under `lower` and `upper`."""
    problem = distribution.problem
    baseline = problem.settings.family.baseline(problem.design)
    times = baseline.grid(_USUAL_TIMES) if times is None else _checked(times)
    check_limit(len(rows) * len(times), _MOST_CELLS, "rows times times", "Ask for fewer.")
    tails = [] if level is None else [(1 - level) / 2, (1 + level) / 2]
    parts = [np.empty((1 + len(tails), 0, len(times)))]
    mixture = able_to_predict(distribution.mixture, rows)
    for draws in baseline.survival(mixture, rows, times, problem.settings.seed):
        parts.append(
            np.stack([draws.mean(axis=2), *(np.quantile(draws, tails, 2) if tails else ())])
        )
    found = np.hstack(np.concatenate(parts, axis=1))  # type: ignore[call-overload]
    names = [["mean", "lower", "upper"][: 1 + len(tails)], times]
    columns = pd.MultiIndex.from_product(names, names=[None, "time"])
    return rows.label(dict(enumerate(found.T))).set_axis(columns, axis=1)


def _checked(times: ArrayLike) -> np.ndarray:
    given = np.atleast_1d(times)
    if not (given.ndim == 1 and given.size and given.dtype.kind in "iuf" and (given >= 0).all()):
        raise InputError(
            "times must be a list of numbers, none of them negative or missing, in the units of "
            "the fitted times."
        )
    return given
