"""What some chains have seen, in memory that does not grow with their steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.methods.sets import best_of, joined, thinned
from bayesift.tally import Weighted

DRAWS = 16_384
_BATCHED = ("weights", "log_posteriors", "inclusion", "controls")


@dataclass(frozen=True, eq=False)
class History:
    """Weighted sums over batches of steps. An estimate is such a sum over the sum of weights."""

    lengths: Ints  # by batch: the steps of each chain
    weights: Floats  # [chain, batch]
    log_posteriors: Floats  # [chain, batch]
    inclusion: Floats  # [chain, batch, term]
    controls: Floats  # [chain, batch, control], of quantities whose expectation is 0
    draws: Weighted  # with repeats, in the units of `weights`
    best: Weighted  # the highest models visited, with their log posteriors
    totals: Mapping[str, Floats] = field(default_factory=dict)  # other sums, such as "sizes"

    @property
    def steps(self) -> int:
        """Of each chain."""
        return int(self.lengths.sum())

    @classmethod
    def side_by_side(cls, chains: Sequence[Self]) -> Self:
        """The history of several chains over the same steps."""
        batched = [np.concatenate([getattr(each, name) for each in chains]) for name in _BATCHED]
        return cls._pooled(chains, chains[0].lengths, batched)

    @classmethod
    def in_turn(cls, parts: Sequence[Self]) -> Self:
        """The history of the same chains over one stretch of steps after another."""
        batched = [np.hstack([getattr(each, name) for each in parts]) for name in _BATCHED]
        return cls._pooled(parts, np.concatenate([each.lengths for each in parts]), batched)

    def regrouped(self, starts: Ints) -> Self:
        """With the batches from each start to the next as one."""
        sums: dict[str, Any] = {
            name: np.ascontiguousarray(np.add.reduceat(getattr(self, name), starts, axis=1))
            for name in _BATCHED
        }
        return replace(self, lengths=np.add.reduceat(self.lengths, starts), **sums)

    def then(self, later: Self, most_batches: int) -> Self:
        """This history and its sequel. Too many batches are merged into half as many."""
        whole = self.in_turn([self, later])
        if len(whole.lengths) > most_batches:
            whole = whole.regrouped(group_starts(whole.lengths, most_batches // 2))
        if len(whole.draws) > 2 * DRAWS:
            return replace(whole, draws=thinned(whole.draws, DRAWS))
        return whole

    @classmethod
    def _pooled(cls, parts: Sequence[Self], lengths: Ints, batched: Sequence[Floats]) -> Self:
        # The order of later sums follows the layout, which must be that of a restored history.
        weights, log_posteriors, inclusion, controls = map(np.ascontiguousarray, batched)
        draws, best = joined([part.draws for part in parts]), best_of([part.best for part in parts])
        totals = {
            name: np.sum([part.totals[name] for part in parts], axis=0) for name in parts[0].totals
        }
        return cls(lengths, weights, log_posteriors, inclusion, controls, draws, best, totals)


def group_starts(lengths: Ints, count: int) -> Ints:
    """Where to cut consecutive batches into at most `count` groups of about equal length."""
    middles = np.cumsum(lengths) - lengths / 2
    groups = (middles * count / lengths.sum()).astype(np.int64)
    return np.flatnonzero(np.diff(groups, prepend=-1))
