"""The likelihood of binary responses, given the number of cases in each stratum."""

from functools import cached_property
from typing import Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Rows
from bayesift.design.responses import informative_sets
from bayesift.design.survival import FollowUp
from bayesift.evidence.partial.likelihood import PartialLikelihood, Point
from bayesift.evidence.partial.risk_sets import RiskSets
from bayesift.kernels.glm import matched_sets
from bayesift.kernels.glm.coupled import Coupled


class MatchedSets(PartialLikelihood):
    """Its blocks are the strata that have both outcomes."""

    separated_in_words = "has only one outcome"

    def __init__(self, strata: Ints, cases: Floats, counts: Floats) -> None:
        blocks = informative_sets(strata, cases, counts)
        order = np.flatnonzero(blocks >= 0)
        # With its cases last, a set is in the order of a risk set.
        self.order = order = order[np.lexsort([cases[order] > 0, blocks[order]])]
        self.blocks, self.cases, self.counts = blocks[order], cases[order], counts[order]

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """For rows whose response is a `BinaryResponse`."""
        return cls(rows.strata(), rows.response * rows.frequencies, rows.trials * rows.frequencies)

    @cached_property
    def _has_single_cases(self) -> bool:
        return bool((self._by_set(self.cases) == 1).all())

    @property
    def cost(self) -> float:  # type: ignore[override]
        return 1.0 if self._has_single_cases else 2.0

    @cached_property
    def compiled(self) -> Coupled:
        """With one case in each set it is Cox's likelihood, which is quicker."""
        cases, sizes = self._by_set(self.cases), self._by_set(self.counts)
        if self._has_single_cases:
            follow_up = FollowUp(self.blocks, self.blocks + 1, cases, np.arange(len(cases)))
            return RiskSets(follow_up, self.cases, self.counts, is_efron=False).compiled
        return matched_sets.compiled(np.append(self.block_starts, len(self.order)), cases, sizes)

    def _by_set(self, values: Floats) -> Floats:
        return np.bincount(self.blocks, values[: len(self.blocks)]).astype(float)

    def score_residuals(self, point: Point, columns: Floats) -> Floats:
        self.centre(columns := columns.copy(), point.at.weight)
        return np.asarray(columns * point.at.slope)

    @property
    def unit_rows(self) -> Ints:
        return self.order[self.block_starts]

    def held_out_scores(self, predictor: Floats) -> dict[str, tuple[Floats, Floats, Floats]]:
        """A unit is a set. The squared error is that of the conditional probabilities."""
        point, count = self.at_rows(predictor), len(self.order)
        chance = (self.cases - point.at.slope[:count]) / self.counts
        squares = self.cases * (1 - 2 * chance) + self.counts * chance**2
        sizes, ones = self._by_set(self.counts), np.ones(len(self.block_starts))
        if self._has_single_cases:
            logs = np.log(chance[self.cases > 0] + 1e-300)
        else:
            logs = self._by_set(point.at.value)
        return {
            "squared_error": (self._by_set(squares) / sizes, sizes, ones),
            "log_score": (logs / sizes, sizes, ones),
        }
