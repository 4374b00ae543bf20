"""Whether a matrix and a vector can have come from the same rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtri

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design.summaries.selection import precision_of, select, standing_out
from bayesift.design.summaries.spectrum import Spectrum
from bayesift.design.summaries.statistics import COARSEST_CORRELATION, Statistics
from bayesift.errors import InputError, listing

_MOST_SIGNALS, _MOST_HIDDEN = 20, 10
_HIDDEN = 4.0  # the ratio of z² given the others to z² alone
_FALSE_ALARMS, _UNLUCKY = 1e-4, 1e-3  # probabilities
_LEAST_DIRECTIONS, _NAMED = 12, 5
_SAFETY = 2.0  # times the variance that effects seem to add


class ContradictionError(InputError):
    """The matrix is possible, but not together with the vector. The message lists columns."""

    def __init__(self, statistics: Statistics, columns: Ints) -> None:
        super().__init__(listing(statistics.names[j] for j in columns))


def check_definite(statistics: Statistics, lowest: Floats) -> None:
    """Refuse a matrix whose lowest eigenvector shows errors that are neither rounding nor slight.

    Slight ones arise when each pair of columns has its own missing rows.
    """
    alone = replace(statistics, response=np.zeros(len(lowest)))
    spread = 2 * COARSEST_CORRELATION * np.sqrt(np.arange(1, len(lowest) + 1))
    if len(columns := impossible(alone, lowest, spread)):
        raise InputError(
            f"{statistics.options[0]} is not positive semi-definite: no data have its values for "
            f"{listing(statistics.names[j] for j in columns)}, even before rounding. Compute all "
            "of it from the same rows."
        )


def impossible(statistics: Statistics, direction: Floats, slack: Floats | float) -> Ints:
    """The fewest of a direction's leading columns that prove the statistics wrong, if any do.

    For any data and any v, (v'r)² ≤ v'Rv. Here each error takes the sign that helps it most, and
    `slack` is added to the eigenvalues.
    """
    order = np.argsort(-np.abs(direction), kind="stable")
    v, lower = direction[order], np.tril(statistics.matrix[np.ix_(order, order)], -1)
    variance = np.cumsum(2 * v * (lower @ v)) + (1 + slack) * np.cumsum(v**2)
    variance += np.cumsum(np.abs(v) * statistics.matrix_error[order]) ** 2
    covariance = np.abs(np.cumsum(v * statistics.response[order]))
    covariance -= np.cumsum(np.abs(v) * statistics.response_error[order])
    is_proof = covariance.clip(0) ** 2 > variance
    return order[: is_proof.argmax() + 1 if is_proof.any() else 0]


@dataclass(frozen=True, eq=False)
class Residuals:
    """What the effects of some columns leave of the z scores."""

    statistics: Statistics
    model: Ints

    @classmethod
    def of(cls, statistics: Statistics) -> Self:
        """Of the leading signals."""
        return cls(
            statistics, select(statistics, statistics.z, _MOST_SIGNALS, standing_out(statistics))
        )

    @property
    def slopes(self) -> Floats:
        """The effects."""
        return precision_of(self.statistics, self.model) @ self.statistics.z[self.model]

    @property
    def rss(self) -> float:
        """As a share of y'y."""
        explained = self.slopes @ self.statistics.z[self.model] / self.statistics.count
        return max(1 - float(explained), 0)

    @property
    def is_hidden(self) -> Bools:
        """Whether each effect shows only beside others, as those that errors make up do."""
        given_others = self.slopes**2 / precision_of(self.statistics, self.model).diagonal()
        return given_others > _HIDDEN * self.statistics.z[self.model] ** 2

    def are_slight(self, least_rss: float) -> bool:
        """Whether the other columns, which together leave that share, are far from being needed.

        To enter, k columns must each add about log(n/k) to χ².
        """
        n, others = self.statistics.count, max(len(self.statistics.names) - len(self.model), 1)
        allowed = max(chdtri(others, _UNLUCKY), others * np.log(n / others) / 2)
        is_few = len(self.model) < _MOST_SIGNALS and self.is_hidden.sum() <= _MOST_HIDDEN
        # If the few seem to explain more than all do, they owe it to the last digits.
        return bool(is_few and n * abs(self.rss - least_rss) <= self.rss * allowed)


def check_spectrum(statistics: Statistics, spectrum: Spectrum) -> None:
    """Refuse z scores that pass for effects of nearly every column, and are not.

    Along an eigenvector of the right matrix, noise has a variance in proportion to the eigenvalue,
    and effects add more where that is large. A matrix from other rows has its smallest eigenvalues
    too small, so the excess is there.
    """
    matrix, z, half = statistics.matrix, statistics.z, len(statistics.names) // 2
    residuals = Residuals.of(statistics)
    if residuals.is_hidden.sum() > _MOST_HIDDEN:  # So many are the excess itself.
        residuals = replace(residuals, model=residuals.model[~residuals.is_hidden])
    slopes, values = residuals.slopes, np.add(*spectrum.variances(statistics.blur))
    noise = residuals.rss * values + statistics.resolution.mean()
    noise += np.mean(statistics.matrix_error**4) * slopes @ slopes
    # A column's z², spread over those that it is correlated with, shows the effects near it.
    effects = z**2 / np.einsum("ij,ij->i", matrix, matrix)
    # So do the residuals as a whole, which may be unluckily small.
    degrees = values.sum() ** 2 / (values @ values)
    left = z - slopes @ matrix[residuals.model]
    spread = max(left @ left - noise.sum(), 0) / (values @ values)
    spread *= degrees / chdtri(degrees, 1 - _UNLUCKY)
    lowest = spectrum.vectors[:, :half]
    variances = noise[:half] + values[:half] ** 2 * np.maximum(
        _SAFETY * effects @ lowest**2, spread
    )
    parts = left @ spectrum.vectors
    scores, level = parts[:half] / np.sqrt(variances), np.mean(parts[half:] ** 2 / noise[half:])
    while half >= _LEAST_DIRECTIONS:
        # The total of very many parts, say, may truly fill one.
        is_excess = np.sort(scores[:half] ** 2)[:-1].sum() > chdtri(half - 1, _FALSE_ALARMS)
        if is_excess and np.mean(parts[:half] ** 2 / noise[:half]) > level:
            blame = np.abs(lowest[:, :half] @ scores[:half])
            raise ContradictionError(statistics, np.argsort(-blame, kind="stable")[:_NAMED])
        half //= 2
