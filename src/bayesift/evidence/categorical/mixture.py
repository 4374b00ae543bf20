"""The labels' probabilities, under any posterior of the coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Bools, Floats, per_block
from bayesift.design import Rows
from bayesift.design.stacking import StackedDesign
from bayesift.errors import InputError
from bayesift.evidence.base import Distributions, Mixture
from bayesift.evidence.categorical.likelihood import LabelLikelihood
from bayesift.tally import Moments

_FEWEST_DRAWS, _MOST_DRAWS = 256, 4096
_EFFORT = 2**22  # draws times fitted rows. More rows make a narrower posterior, which needs fewer.
_CACHED = 2**16  # numbers that stay in the cache from one step to the next


@dataclass(frozen=True, eq=False)
class Sampled:
    """`Distributions` that are known by draws."""

    draws: Floats  # [distribution, draw], ascending

    def cdf(self, x: Floats) -> Floats:
        """The probability of at most x."""
        return np.asarray((self.draws <= x[:, None]).mean(axis=1))

    def quantile(self, probability: Floats) -> Floats:
        """The least x at which the cdf reaches the probability."""
        places = np.ceil(probability * self.draws.shape[1]).astype(int).clip(1) - 1
        return self.draws[np.arange(len(places)), places]


class LabelMixture(Mixture):
    """A row's mean response is a probability for each label.

    All rows are predicted from the same draws of the `coefficients`, fewer if `effort` is under 1.
    """

    def __init__(
        self,
        coefficients: Mixture,
        design: StackedDesign,
        likelihood: LabelLikelihood,
        seed: int,
        effort: float = 1.0,
    ) -> None:
        self.coefficients, self.columns = coefficients, coefficients.columns
        self.design, self.likelihood, self._seed = design, likelihood, seed
        self.outcomes = len(design.labels)
        wanted = effort * min(_EFFORT / len(design.rows()), _MOST_DRAWS)
        self._count = max(round(wanted), _FEWEST_DRAWS)

    @cached_property
    def block_size(self) -> int:
        return per_block(self.outcomes * _MOST_DRAWS)

    def moments(self) -> Moments:
        return self.coefficients.moments()

    def corrected(self, included: Moments) -> Moments:
        return self.coefficients.corrected(included)

    def marginals(self, chosen: Bools) -> Distributions:
        return self.coefficients.marginals(chosen)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.coefficients.draws(count, rng)

    def _centred_draws(self, count: int) -> Floats:
        """With the exact mean, which takes the first-order error out of every prediction."""
        draws = self.draws(count, np.random.default_rng(self._seed))
        return draws + self.moments().mean[self.columns] - draws.mean(axis=0)

    def _predictor(self, draws: Floats) -> Callable[[Rows], Floats]:
        return self.likelihood.predictor(self.design, draws, self.columns)

    @cached_property
    def _for_means(self) -> Floats:
        return self._centred_draws(self._count)

    @cached_property
    def _for_limits(self) -> Floats:
        return self._centred_draws(_MOST_DRAWS)

    def mean_draws(self, count: int, rng: np.random.Generator) -> Callable[[Rows], Floats]:
        return self._predictor(self.draws(count, rng))

    def means(self, rows: Rows) -> Floats:
        blocks = in_blocks(self._predictor(self._for_means), rows, self._count * self.outcomes)
        return np.vstack([np.empty((0, self.outcomes)), *(b.mean(axis=2) for b in blocks)])

    def predictive(self, rows: Rows, kind: str) -> Distributions:
        if kind != "mean":
            raise InputError(
                f"A new value of {self.design.response_name!r} is one of its labels, whose "
                "probabilities `predict` gives. For their intervals, use kind='mean'."
            )
        return Sampled(np.sort(self._predictor(self._for_limits)(rows).reshape(-1, _MOST_DRAWS)))

    def log_density(self, rows: Rows, outcomes: Floats) -> Floats:
        own = np.take_along_axis(self.means(rows), outcomes.astype(np.int64), axis=1)
        return np.log(np.maximum(own, 1e-300))

    def quadrature(self, rows: Rows) -> tuple[Floats, Floats]:
        means = self.means(rows)
        return np.zeros_like(means) + np.arange(means.shape[1]), means


def in_blocks(predict: Callable[[Rows], Floats], rows: Rows, each: int) -> Iterator[Floats]:
    """Predictions of `each` numbers a row."""
    return map(predict, rows.blocks(max(4 * _CACHED // each, 16)))
