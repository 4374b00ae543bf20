"""Set up the compiled chain that searches and samplers share, over some or all of the terms."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NoReturn, TypeVar

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.evidence.base import Evidence
from bayesift.kernels.chain.cache import ScoreCache
from bayesift.kernels.chain.moves import start_at
from bayesift.kernels.chain.state import Budget, Chain, NoRoomError, UnscorableError, base_model
from bayesift.kernels.heap import new_heap
from bayesift.kernels.random_numbers import Stream
from bayesift.kernels.rules import Links, Rules
from bayesift.methods.sets import term_keys
from bayesift.model_list import ModelList
from bayesift.model_space import ModelSpace, SubsetSpace
from bayesift.model_space.graph import ancestry, as_matrix
from bayesift.tally import Weighted

Result = TypeVar("Result")

FIRST_ROOM = 64  # columns: a scorer's memory and set-up grow with its room
SPARSE_ROOM, MANY_TERMS = 32, 256  # the same among a few of so many terms, where models are small
_LARGE_MODEL = 48  # columns
_ROWS_PER_COLUMN = 3
_WIDE = 100  # terms


class Subspace:
    """The models of some terms and their ancestors. A chain's work does not grow with the rest.

    Its prior is exact unless a term that it lacks has a parent in it. Any `tilts`, one for
    each of its terms, are added to their log prior odds.
    """

    def __init__(
        self,
        evidence: Evidence,
        space: ModelSpace,
        terms: Sequence[int] | Ints | None = None,
        tilts: Floats | float = 0.0,
    ) -> None:
        assert isinstance(space, SubsetSpace)
        self.evidence, self.whole, count = evidence, space.rules, len(space.names)
        self.rules, self.numbers = self.whole, np.arange(count)
        if terms is not None:
            own = np.asarray(terms, np.int64)
            children = own[self.whole.level[own] > 0].tolist()
            needed = [j for child in children for j in ancestry(self.whole, child, count)]
            self.numbers = np.union1d(own, np.array(needed, np.int64))
            self.rules = _restricted(self.whole, self.numbers, tilts)
        self.count, rules = len(self.numbers), self.rules
        self.sizes = np.flatnonzero(np.isfinite(rules.prior.by_size[: rules.max_terms + 1]))
        # A large model is yet quick to fit, and far from fitting exactly.
        is_sparse = terms is not None and count >= MANY_TERMS
        self.room, large = (
            (SPARSE_ROOM, SPARSE_ROOM // 2) if is_sparse else (FIRST_ROOM, _LARGE_MODEL)
        )
        columns = min(large, evidence.dimensions.degrees / _ROWS_PER_COLUMN)
        self.large_size = int(np.clip(columns / rules.width.mean(), 1, rules.max_terms))
        # Dropping terms from a large model finds those that matter only together, unless the
        # terms are so many that it would hold few that matter.
        self.is_wide = self.count >= _WIDE
        self.start_size = 0 if self.is_wide else self.large_size

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "directions"}

    @cached_property
    def directions(self) -> Floats:
        """For each term, the unit vector of its first column, less the base's part."""
        factor, starts = self.evidence.design.reduction.factor, self.evidence.design.starts
        is_all = starts[-1] == self.count  # Wide data are too large to copy needlessly.
        return np.ascontiguousarray(
            np.asarray(factor[:, :-1] if is_all else factor[:, starts[self.numbers]]).T
        )

    @property
    def columns(self) -> Ints:
        """Its terms' candidate columns."""
        starts, widths = self.evidence.design.starts[self.numbers], self.rules.width
        return np.repeat(starts - np.cumsum(widths) + widths, widths) + np.arange(widths.sum())

    def run(
        self,
        action: Callable[[Chain], Result],
        stream: Stream,
        stop: Bools,
        cache: Callable[[], ScoreCache],
        *,
        room: int = 0,
        keep: int = 0,
        target: float | None = None,
        is_strict: bool = True,
    ) -> Result:
        """Act on a new chain at the base model, and begin again if it outgrows its scorer.

        The chain lists the best `keep` models that it scores. With a `target`, it stops there or
        once the cache is full.
        """
        room = room or self.room
        while True:
            room = min(room, self.rules.max_columns)
            limits = target is not None, math.inf if target is None else target
            chain = Chain(
                self.rules,
                int(np.diff(self.sizes).max(initial=1)),
                self.numbers,
                term_keys(len(self.whole.width))[self.numbers],
                self.evidence.scorer_among(self.numbers, room),
                cache(),
                new_heap(max(keep, 1), room, -math.inf if keep else math.inf),
                Budget(room, is_strict, *limits, stop),
                stream.copy(),
                **base_model(self.rules, self.whole),
            )
            try:
                return action(chain)
            except NoRoomError:
                room *= 2
            except UnscorableError:
                self._explain(self.numbers[chain.held].tolist())

    def _explain(self, terms: list[int]) -> NoReturn:
        self.evidence.log_bayes_factors(ModelList.of([terms]))  # It raises the reason.
        names = [self.evidence.design.terms[term].name for term in terms]
        raise ArithmeticError(f"The model with the terms {names} could not be scored.")


def place(
    chain: Chain, model: Iterable[int], added: Iterable[int] = (), dropped: Iterable[int] = ()
) -> None:
    """Put a chain at a model, and then force terms in and out. All have the problem's numbers."""
    members, ins, outs = (
        np.searchsorted(chain.numbers, [*each]) for each in (model, added, dropped)
    )
    chain.gain[:], chain.gain[ins], chain.gain[outs] = 0, 1, -1
    start_at(chain, members, np.append(outs, ins))


def best_scored(chain: Chain) -> Weighted:
    """The models that a chain has listed, with their log posteriors."""
    filled = chain.best.log_weights > -np.inf
    best = ModelList.from_unsorted(chain.best.members[filled])
    return Weighted(best, chain.best.log_weights[filled]).heaviest(len(best))


def _restricted(rules: Rules, terms: Ints, tilts: Floats | float) -> Rules:
    def among(lists: Links) -> Links:
        if not len(lists.terms):
            return Links(np.zeros(len(terms) + 1, np.int64), lists.terms)
        matrix = as_matrix(lists)[terms][:, terms]
        return Links(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64))

    links = among(rules.needs_all), among(rules.needs_one), among(rules.children)
    prior = rules.prior._replace(
        if_in=rules.prior.if_in[terms] + tilts, if_out=rules.prior.if_out[terms]
    )
    caps = min(rules.max_terms, len(terms)), rules.max_columns
    return Rules(rules.width[terms], rules.level[terms], *links, *caps, prior)
