"""Breslow's baseline hazard, and the survival curves that follow from it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, per_block
from bayesift.design import Design, Rows
from bayesift.design.phrases import first_row
from bayesift.errors import InputError, listing
from bayesift.evidence.base import Mixture
from bayesift.evidence.glm.merged import padded
from bayesift.evidence.partial.likelihood import Point
from bayesift.evidence.partial.risk_sets import RiskSets

_FEWEST_DRAWS, _MOST_DRAWS, _EFFORT = 200, 4000, 4 * 10**7  # The last is draws times fitted rows.
_WIDEST = 1e130  # relative hazard, either way


class Baseline:
    """Given the coefficients, each term of the likelihood adds Gamma(repeats)/q to the hazard."""

    def __init__(self, design: Design, risk_sets: RiskSets) -> None:
        self.design, self.risk_sets = design, risk_sets
        follow_up, times = risk_sets.follow_up, risk_sets.term_times[::-1]
        self._times, self._strata = follow_up.times[times], follow_up.strata[times]

    @cached_property
    def _point(self) -> Point:
        return self.risk_sets.at_rows(np.zeros(len(self.design.rows())))

    def grid(self, most: int) -> Floats:
        """The event times, or of more than so many their quantiles."""
        if len(distinct := np.unique(self._times)) <= most:
            return distinct
        return np.unique(np.quantile(self._times, np.arange(1, most + 1) / most, method="higher"))

    def places(self, rows: Rows, times: Floats) -> Ints:
        """Where `cumulative` has the hazard up to some times: the same for all rows, or by row."""
        if ((strata := self.design.strata_of(rows)) < 0).any():
            raise InputError(
                f"The stratum of {first_row(rows.index[rows.complete], strata < 0)}, by "
                f"{listing(self.design.structure.strata)}, is none that the fit saw, so it has no "
                "baseline hazard."
            )
        distinct, ranks = np.unique(self._times, return_inverse=True)
        keys, firsts = ranks - self._strata * len(distinct), -strata[:, None] * len(distinct)
        ends = keys.searchsorted(firsts + distinct.searchsorted(times, "right"))
        return np.where(ends > keys.searchsorted(firsts), ends, 0)

    def cumulative(self, hazards: Floats, rng: np.random.Generator | None = None) -> Floats:
        """For each column of the fitted rows' relative hazards: a draw, or else the estimate."""
        risk_sets = self.risk_sets
        risks = hazards[risk_sets.order].clip(1 / _WIDEST, _WIDEST)
        totals, events = risk_sets.sums(self._point, padded(risks)), risk_sets.repeats
        steps = (events if rng is None else rng.standard_gamma(events, totals.shape)) / totals
        sums = pd.DataFrame(steps.T[::-1]).groupby(self._strata, sort=False).cumsum()
        return np.vstack([np.zeros(len(steps)), sums.to_numpy()])

    def expected_events(self, mixture: Mixture, rows: Rows) -> Floats:
        """In each row's time at risk, by the estimate."""
        sums = self.cumulative(mixture.means(self.design.rows())[:, None])[:, 0]
        start, stop = sums[self.places(rows, rows.response[:, :2])].T
        return np.asarray((stop - start) * mixture.means(rows))

    def survival(self, mixture: Mixture, rows: Rows, times: Floats, seed: int) -> Iterator[Floats]:
        """For blocks of the rows: [row, time, draw]. Each draw of a model has its own baseline."""
        fitted, rng = self.design.rows(), np.random.default_rng(seed)
        count = int(np.clip(_EFFORT // len(fitted), _FEWEST_DRAWS, _MOST_DRAWS))
        needed, places = np.unique(self.places(rows, times), return_inverse=True)
        step = per_block(len(fitted) // 4)
        parts = [mixture.mean_draws(min(step, count - i), rng) for i in range(0, count, step)]
        sums = np.hstack([self.cumulative(draws(fitted), rng)[needed] for draws in parts])
        for start in range(0, len(rows), step := per_block(count * len(times))):
            block = rows.take(own := slice(start, start + step))
            hazards = np.hstack([draws(block) for draws in parts]).clip(max=_WIDEST)
            yield np.exp(-sums[places.reshape(len(rows), -1)[own]] * hazards[:, None])
