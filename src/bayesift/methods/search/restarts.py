"""Run one restart of a search, on any worker."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.chain.cache import ScoreCache
from bayesift.kernels.chain.state import Chain
from bayesift.methods.search.base import SearchMethod
from bayesift.methods.subspace import Subspace, best_scored, place
from bayesift.problem import Problem
from bayesift.running import Job
from bayesift.tally import Weighted


class Restart(NamedTuple):
    """Which restart to run, the most models that it may score, and where the hybrid starts."""

    number: int
    limit: int | None = None
    start: tuple[int, ...] = ()


class Evaluations(NamedTuple):
    """The models that one restart scored, in order, and the best of them in full."""

    keys: Ints
    values: Floats
    best: Weighted


class Restarts(Job[Restart, Evaluations]):
    """A restart depends on the seed and its number. A limit only cuts it short."""

    def __init__(
        self, method: SearchMethod, problem: Problem, keep: int, target: float = math.inf
    ) -> None:
        self.method, self.seed, self.keep = method, problem.settings.seed, keep
        self.subspace, self.target = Subspace(problem.evidence, problem.space), float(target)

    def warm_up(self) -> None:
        self(Restart(0, 1), np.ones(1, np.bool_))

    def __call__(self, task: Restart, stop: Bools) -> Evaluations:
        def search(chain: Chain) -> Evaluations:
            if task.start:
                place(chain, task.start)
            self.method.restart(chain, self.subspace)
            return Evaluations(*chain.cache.contents(), best_scored(chain))

        most = 60_000 + 400 * self.subspace.count  # It bounds the memory of a restart.
        cache = partial(ScoreCache.empty, int(min(task.limit or most, most)))
        seed = np.random.SeedSequence(self.seed, spawn_key=(task.number,))
        stream = seed.generate_state(1, np.uint64).astype(np.uint64)
        return self.subspace.run(search, stream, stop, cache, keep=self.keep, target=self.target)
