"""A quick sparse fit of z scores, for the checks on them. Its errors have variance 1."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from bayesift.arrays import Floats, Ints
from bayesift.design.rank import lengths
from bayesift.design.summaries.statistics import Statistics

_CLEAR = 3.0  # a z score
_MOST_STANDING_OUT = 16


def precision_of(statistics: Statistics, model: Ints | list[int]) -> Floats:
    """The inverse of some columns' correlations."""
    block = statistics.matrix[model][:, model] + np.diag(statistics.resolution[model])
    return np.linalg.inv(block.astype(np.float64))


def select(statistics: Statistics, z: Floats, most: int, waiting: list[int]) -> Ints:
    """Forward selection, which the `waiting` columns then join, and backward elimination."""
    matrix, least, bar = statistics.matrix, statistics.resolution, _bar(len(z))
    left, variances, rows = z.copy(), 1 + least, np.zeros((0, len(z)))
    model: list[int] = []
    while len(model) < most:
        gains = np.where(variances > least, left**2 / np.maximum(variances, least), 0)
        gains[model] = 0
        if gains[j := int(gains.argmax())] <= bar:
            if not (waiting := [each for each in waiting if gains[each] > 0]):
                break
            j = waiting[0]
        row = (matrix[j] - rows[:, j] @ rows) / np.sqrt(variances[j])
        left, variances = left - row * left[j] / np.sqrt(variances[j]), variances - row**2
        model, rows = [*model, j], np.vstack([rows, row])
    while model:
        precision = precision_of(statistics, model)
        if (losses := (precision @ z[model]) ** 2 / precision.diagonal()).min() > bar:
            break
        del model[losses.argmin()]
    return np.array(model, np.int64)


def standing_out(statistics: Statistics) -> list[int]:
    """The columns with most effect given all others, which forward selection may pass over."""
    ridge = statistics.resolution
    while (factored := dpotrf(statistics.matrix + np.diag(ridge), overwrite_a=True))[1]:
        ridge = 4 * ridge + statistics.blur
    inverse = dtrtri(factored[0], overwrite_c=True)[0]
    sizes = np.abs(inverse @ (statistics.z @ inverse)) / lengths(inverse.T)
    leading = np.argsort(-sizes, kind="stable")[:_MOST_STANDING_OUT]
    return leading[sizes[leading] > _CLEAR].tolist() if sizes.max() ** 2 > _bar(len(sizes)) else []


def _bar(count: int) -> float:
    """A z² that none of so many columns reaches by chance."""
    return float(2 * np.log(count) + _CLEAR**2)
