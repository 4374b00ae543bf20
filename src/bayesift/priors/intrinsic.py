"""Bayes factors that need no proper prior."""

from dataclasses import dataclass

from bayesift.errors import check_count, check_number
from bayesift.priors.base import Prior


@dataclass(frozen=True)
class IntrinsicBayesFactor(Prior):
    """The encompassing arithmetic intrinsic Bayes factor of Berger and Pericchi (1996).

    Flat priors are made proper by the smallest samples of rows that identify the full model, and
    the result is averaged over those samples. Estimates are least squares. For Gaussian models.

    Parameters
    ----------
    samples : int
        All training samples are used if there are no more than this. Otherwise this many are
        drawn with the fit's seed, and `inclusion_error` holds the Monte Carlo error.

    Examples
    --------
    >>> IntrinsicBayesFactor()
    IntrinsicBayesFactor(samples=4000)
    """

    samples: int = 4000

    def __post_init__(self) -> None:
        check_count("samples", self.samples, least=2)
        check_number("samples", self.samples, below=10**7)  # Each is a matrix in memory.
