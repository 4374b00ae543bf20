"""Run one restart of a search, on any worker."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.search import ledger as book
from bayesift.kernels.search.walk import new_walk, start_at
from bayesift.methods.roaming import FIRST_ROOM, term_keys
from bayesift.methods.search.base import Course, SearchMethod
from bayesift.model_list import ModelList
from bayesift.model_space import Lattice
from bayesift.problem import Problem
from bayesift.running import Job
from bayesift.tally import Weighted


class Task(NamedTuple):
    """Which restart to run, and the most models that it may score."""

    number: int
    limit: int | None


@dataclass(frozen=True, eq=False)
class Restart:
    """The models that one restart scored, in order, and the best of them in full."""

    keys: Ints
    values: Floats
    best: Weighted
    culprit: tuple[int, ...] | None = None  # a model that could not be scored, which ended it


def ledger_keys(models: ModelList, keys: Ints) -> Ints:
    """Each model's key in the ledger, given its terms' keys."""
    return np.bitwise_xor.reduce(np.append(keys, 0)[models.members], axis=1)


class Restarts(Job[Task, Restart]):
    """A restart depends on the seed and its number. A limit only cuts it short."""

    def __init__(
        self,
        method: SearchMethod,
        problem: Problem,
        keep: int,
        starts: ModelList | None = None,
        target: float = math.inf,
    ) -> None:
        assert isinstance(problem.space, Lattice)
        self.method, self.evidence, self.seed = method, problem.evidence, problem.settings.seed
        self.keep = keep
        self.starts, self.target, self.rules = starts, float(target), problem.space.rules
        design = problem.design
        self.term_keys = term_keys(len(design.terms))
        columns = design.reduction.factor.T[:-1]  # Wide data are too large to copy needlessly.
        is_plain = len(columns) == len(design.terms)
        self.directions = np.ascontiguousarray(columns if is_plain else columns[design.starts[:-1]])

    def warm_up(self) -> None:
        self(Task(0, 1), np.ones(1, np.bool_))

    def __call__(self, task: Task, stop: Bools) -> Restart:
        room = min(FIRST_ROOM, self.rules.max_columns)
        while (ledger := self._run(task, room, stop)).counts[book.STATE] == book.CRAMPED:
            room = min(2 * room, self.rules.max_columns)
        scored, state, size, _ = ledger.counts
        best = Weighted(ModelList(ledger.best.members), ledger.best.log_weights).heaviest(self.keep)
        return Restart(
            ledger.keys[:scored].copy(),
            ledger.values[:scored].copy(),
            Weighted(ModelList.from_unsorted(best.models.members), best.log_weights),
            tuple(ledger.culprit[:size].tolist()) if state == book.UNSCORABLE else None,
        )

    def _run(self, task: Task, room: int, stop: Bools) -> book.Ledger:
        most = 60_000 + 400 * len(self.term_keys)  # It bounds the memory of a restart.
        limit = int(min(task.limit or most, most))
        ledger = book.new_ledger(limit, self.keep, room, self.target, stop)
        seed = np.random.SeedSequence(self.seed, spawn_key=(task.number,))
        walk = new_walk(self.rules, self.term_keys, seed)
        if self.starts is not None and task.number < len(self.starts):
            start_at(walk, self.starts.members[task.number].astype(np.int64))
        scorer, degrees = self.evidence.scorer(room), self.evidence.dimensions.degrees
        self.method.restart(Course(walk, ledger, scorer, self.directions, degrees))
        return ledger
