"""The eigenvectors of a matrix whose entries have small independent errors."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from bayesift.arrays import Floats
from bayesift.design.limits import pieces


class Spectrum(NamedTuple):
    """In ascending order."""

    values: Floats
    vectors: Floats

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        """Of a symmetric matrix."""
        return cls(*eigh(matrix, driver="evd"))

    @property
    def deficit(self) -> float:
        """How far the least eigenvalue is below 0."""
        return max(-float(self.values[0]), 0.0)

    def variances(self, blur: float) -> tuple[Floats, float]:
        """The true matrix's along each eigenvector, and about how far each may be off.

        Errors that would spread equal eigenvalues over ±`blur` push each pair apart by their
        variance over its gap. Undoing that adds less to the diagonal than clipping at 0 would.
        """
        count = len(self.values)
        margin, pushes = blur / count ** (1 / 3), np.empty(count)
        for piece in pieces(count, count):
            gaps = self.values[piece, None] - self.values
            pushes[piece] = blur**2 / 2 * np.mean(gaps / (gaps**2 + margin**2), axis=1)
        return np.maximum(self.values - pushes, 0), margin
