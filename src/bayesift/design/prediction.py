"""Rows' responses as linear functions of a Gaussian model's coefficients, plus noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bayesift.arrays import Floats
from bayesift.design.rows import Rows


@dataclass(frozen=True, eq=False)
class Prediction:
    """Without a random intercept, the functions are the rows' own columns. Variances are in σ²."""

    rows: Rows
    inflation: float  # the variance of an error of weight 1

    def base(self) -> sparse.csr_array:
        """Rows × base columns."""
        return self.rows.base()

    def candidates(self, columns: ArrayLike | None = None) -> Floats:
        """Rows × the chosen candidate columns (all by default)."""
        return self.rows.candidates(columns)

    @property
    def offset(self) -> Floats:
        """What does not depend on the coefficients."""
        return self.rows.offset

    @property
    def effect_variance(self) -> Floats:
        """Of each mean response, given the coefficients."""
        return np.zeros(len(self.rows))

    def effect_noise(self, seed: int, count: int) -> Floats:
        """Rows by draws with that variance. With one seed, a group has the same in any rows."""
        return np.zeros((len(self.rows), 1))

    @property
    def error_variance(self) -> Floats:
        """Of each response about its mean."""
        return self.inflation / self.rows.weights
