"""What a series of restarts has found. A model that several of them score counts once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.methods.search.restarts import Evaluations
from bayesift.methods.sets import keys_of
from bayesift.model_list import ModelList

_TIE = 1e-7  # Restarts that reach the same model, by other routes, round its value differently.


@dataclass(frozen=True, eq=False)
class Findings:
    """Checkpoints hold the names of these so they must not change."""

    seen: Ints  # the keys of all scored models, ascending
    members: Ints  # the best models, best first
    values: Floats  # their log B + log P
    found_at: Ints
    winners: Floats  # by restart: its best value
    costs: Ints  # by restart: how many models it scored, and how many were new
    trace: Floats  # restart, evaluations in all, that restart's best value

    @classmethod
    def none(cls) -> Self:
        """Before the first restart."""
        ints, floats, members = np.empty(0, np.int64), np.empty(0), ModelList.of([]).members
        return cls(ints, members, floats, ints, floats, ints.reshape(0, 2), floats.reshape(0, 3))

    @property
    def evaluations(self) -> int:
        """The number of distinct models scored."""
        return len(self.seen)

    @property
    def restarts(self) -> int:
        """How many have been made."""
        return len(self.winners)

    @property
    def agreeing(self) -> int:
        """How many restarts found the best model, or one that ties with it."""
        if not len(self.values):
            return 0
        best = self.winners.max()
        return int(np.sum(self.winners >= best - _TIE - 1e-11 * abs(best)))

    @property
    def models(self) -> ModelList:
        """The best models."""
        return ModelList(self.members)

    def is_new(self, keys: Ints) -> Bools:
        """Whether each model has yet to be scored."""
        if not len(self.seen):
            return np.ones(len(keys), np.bool_)
        return self.seen.take(np.searchsorted(self.seen, keys), mode="clip") != keys

    def joined(self, restart: Evaluations, keep: int) -> Self:
        """These findings, and then one more restart."""
        is_new = self.is_new(restart.keys)
        counts, fresh = self.evaluations + np.cumsum(is_new), np.sort(restart.keys[is_new])
        so_far = np.maximum.accumulate(restart.values)
        rises = np.flatnonzero(so_far > np.append(-np.inf, so_far[:-1]))
        rows = np.union1d(rises, np.full(len(rises[:1]), len(so_far) - 1))
        trace = np.column_stack([np.full(len(rows), self.restarts), counts[rows], so_far[rows]])

        # One of the best of all is also one of the best of the restart that scored it first.
        keys, by_key = keys_of(restart.best.models), np.argsort(restart.keys)
        places = by_key[np.searchsorted(restart.keys, keys, sorter=by_key)]
        first = restart.best[np.flatnonzero(is_new[places])]
        listed = replace(
            self,
            members=ModelList.concatenate([self.models, first.models]).members,
            found_at=np.append(self.found_at, counts[places[is_new[places]]]),
        )
        return replace(
            listed.ranked(np.append(self.values, first.log_weights), keep),
            seen=np.insert(self.seen, np.searchsorted(self.seen, fresh), fresh),
            winners=np.append(self.winners, restart.values.max(initial=-np.inf)),
            costs=np.vstack([self.costs, [len(is_new), len(fresh)]]),
            trace=np.vstack([self.trace, trace]),
        )

    def ranked(self, values: Floats, keep: int) -> Self:
        """With these values for the listed models, and only the best of them, in order."""
        order = np.lexsort([self.found_at, -values])[:keep]
        order = order[values[order] > -np.inf]
        members = ModelList.from_unsorted(self.members[order]).members
        return replace(self, members=members, values=values[order], found_at=self.found_at[order])
