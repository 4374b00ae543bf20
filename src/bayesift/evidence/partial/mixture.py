"""Turn a posterior of the linear predictor into one of what a partial likelihood leaves out."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayesift.arrays import Bools, Floats
from bayesift.design import Design, Rows
from bayesift.errors import InputError
from bayesift.evidence.base import Distributions, Mixture
from bayesift.evidence.glm.links import Log
from bayesift.evidence.glm.responses import MeanResponses
from bayesift.evidence.partial.baseline import Baseline
from bayesift.tally import Moments

_PERIODS = 12  # in which an event may fall, for the log loss


class PartialMixture(Mixture):
    """`linear` is any mixture whose mean responses are the linear predictors."""

    def __init__(self, linear: Mixture, design: Design) -> None:
        self.linear, self.design, self.columns = linear, design, linear.columns

    @cached_property
    def block_size(self) -> int:
        return self.linear.block_size

    def moments(self) -> Moments:
        return self._moments

    @cached_property
    def _moments(self) -> Moments:
        return self.linear.moments()

    def predictors(self, rows: Rows) -> Floats:
        """The means of the rows' linear predictors."""
        return super().means(rows)

    def corrected(self, included: Moments) -> Moments:
        return self.linear.corrected(included)

    def marginals(self, chosen: Bools) -> Distributions:
        return self.linear.marginals(chosen)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.linear.draws(count, rng)


class HazardMixture(PartialMixture):
    """A mean response is a hazard, relative to the mean row's. `means` are geometric."""

    def __init__(self, linear: Mixture, design: Design, baseline: Baseline) -> None:
        super().__init__(linear, design)
        self.baseline = baseline

    def means(self, rows: Rows) -> Floats:
        return Log().inverse(self.predictors(rows))

    def mean_draws(self, count: int, rng: np.random.Generator) -> Callable[[Rows], Floats]:
        predictors = self.linear.mean_draws(count, rng)
        return lambda rows: Log().inverse(predictors(rows))

    def predictive(self, rows: Rows, kind: str) -> Distributions:
        if kind != "mean":
            raise InputError(
                "Cox regression has no interval for a new time, which may lie beyond all "
                "follow-up. Use kind='mean' for the relative hazard, or predict_survival."
            )
        return MeanResponses(Log(), self.linear.predictive(rows, kind))

    def log_scores(self, rows: Rows) -> Floats:
        raise InputError(
            "Cox regression leaves the baseline hazard free, so a time has no density. Use "
            "predict_survival, or cross_validate for the partial likelihood of held-out rows."
        )

    def _periods(self, rows: Rows) -> Floats:
        """The probability that a row's event falls in each period, of which the last has no end."""
        places = self.baseline.places(rows, self.baseline.grid(_PERIODS - 1))
        hazards = self.baseline.cumulative(self.means(self.design.rows())[:, None])[places, 0]
        return -np.diff(np.exp(-hazards * self.means(rows)[:, None]), prepend=1, append=0)

    def log_density(self, rows: Rows, outcomes: Floats) -> Floats:
        """An outcome is a period's number."""
        return np.log(np.take_along_axis(self._periods(rows), outcomes.astype(int), 1) + 1e-300)

    def quadrature(self, rows: Rows) -> tuple[Floats, Floats]:
        weights = self._periods(rows)
        return np.zeros_like(weights) + np.arange(weights.shape[1]), weights
