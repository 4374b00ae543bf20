"""Find the posterior's modes by climbing from many starts, and link them by jumps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import softmax

from bayesift.archive import Arrays
from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.rules import Rules
from bayesift.kernels.sampling.climb import climb
from bayesift.kernels.sampling.walker import RUNNING, UNSCORABLE, Walker
from bayesift.kernels.scoring import Scorer
from bayesift.methods.sampling.base import Lesson
from bayesift.methods.sampling.groups import joint_groups
from bayesift.methods.sampling.terrain import Terrain, model_of, put
from bayesift.methods.sets import best_of, joined, keys_of
from bayesift.model_list import ModelList
from bayesift.model_space import Lattice
from bayesift.model_space.graph import ancestry, linked, parents_of
from bayesift.problem import Problem
from bayesift.running import Job, Runner
from bayesift.tally import Weighted

_POOL = 256  # terms that climbs may add
_CLIMB_SECONDS = 0.25
_FEWEST_CLIMBS, _MOST_CLIMBS = 12, 192
_TASKS = 4
_CACHE = 2**12
_MOST_MODES = 40
_DEPTH = 20.0  # Lower modes than this are linked only if a chain is at one.
_RIVALLED = 4  # modes
_NEAREST = 2
_TICKETS = 4096
_MOST_CHILDREN, _LINEAGE = 64, 0.3  # how many terms get jumps with their parents, and their merit

# A mode's height says only roughly how much mass lies around it, so heights are tempered.
_TEMPERATURE = 3.0
_BREADTH = 5.0  # A low mode may hold this many times the mass that its height suggests.

# A minor mode must be visited often and briefly, or its rare, long visits would hide the error.
# So jumps lose merit only from this depth on, or if so short that single flips could do the same.
_MINOR, _FAR = 8.0, 4

Jump = frozenset[frozenset[int]]  # the two sets of terms that it exchanges
Ban = tuple[int, ...]  # the terms that a climb may not add


class Ascent(NamedTuple):
    """Some climbs that share a cache."""

    state: Arrays
    starts: list[list[int]]
    banned: list[Ban]  # by start


class Climbs(Job[Ascent, Weighted]):
    """Each start's mode, with its height. Terms are added from the pool only."""

    def __init__(self, terrain: Terrain, pool: Ints) -> None:
        self.terrain, self.pool = terrain, pool

    def warm_up(self) -> None:
        state = self.terrain.new_state((), np.random.default_rng(0), 1)
        self(Ascent(state, [[]], [()]), np.ones(1, np.bool_))

    def __call__(self, task: Ascent, stop: Bools) -> Weighted:
        def climb_each(walker: Walker, scorer: Scorer) -> Weighted:
            spare = np.zeros(self.terrain.terms, np.int64)
            modes, heights = [], []
            for start, banned in zip(task.starts, task.banned, strict=True):
                pool = self.pool[~np.isin(self.pool, banned)]
                for size in (len(start), len(start) // 2):  # Large starts may be dependent.
                    put(walker, np.array(start[:size], np.int64))
                    climb(walker, scorer, pool, spare)
                    if walker.height[0] > -np.inf:
                        break
                modes.append(model_of(walker).tolist())
                heights.append(walker.height[0])
            if walker.status[0] == UNSCORABLE:  # Starts are arbitrary, so that is no error yet.
                walker.status[0] = RUNNING
            return Weighted(ModelList.of(modes), np.array(heights))

        return self.terrain.walk(task.state, stop, climb_each)[1]

    def run(
        self,
        starts: list[list[int]],
        rng: np.random.Generator,
        runner: Runner,
        banned: list[Ban] | None = None,
    ) -> Weighted:
        """The modes, in the order of their starts."""
        step, banned = max(len(starts) // _TASKS, 1), banned or [()] * len(starts)
        tasks = [
            Ascent(
                self.terrain.new_state((), rng, _CACHE),
                starts[first : first + step],
                banned[first : first + step],
            )
            for first in range(0, len(starts), step)
        ]
        return joined(list(runner.map(self, tasks)))

    def explore(
        self, known: Weighted, count: int, rng: np.random.Generator, runner: Runner
    ) -> Weighted:
        """More modes, from random models and then twice from shaken modes."""
        terrain, share = self.terrain, max(count // 3, 1)
        sizes = [terrain.random_size(terrain.large_size, rng) for _ in range(share)]
        starts = [terrain.build(rng.permutation(self.pool), size) for size in sizes]
        modes = best_of([known, self.run(starts, rng, runner)])
        for _ in range(2):
            starts = list(self._shaken(modes, share, rng))
            modes = best_of([modes, self.run(starts, rng, runner)])
        return modes

    def with_groups(self, known: Weighted, rng: np.random.Generator, runner: Runner) -> Weighted:
        """More modes, from the highest with each group of terms, and with all groups so far."""
        terrain, highest = self.terrain, next(iter(known.models))
        design, degrees = terrain.evidence.design, terrain.evidence.dimensions.degrees
        owner = np.repeat(np.arange(terrain.terms), terrain.rules.width)
        held, starts, so_far = np.flatnonzero(np.isin(owner, highest)), [], set[int]()
        for columns in joint_groups(design.reduction.factor, held, degrees):
            group = set[int]().union(*(ancestry(terrain.rules, term) for term in owner[columns]))
            if not group <= {*highest}:
                so_far |= group
                for terms in dict.fromkeys([frozenset(group), frozenset(so_far)]):
                    order = np.array([*sorted(terms), *highest])
                    starts.append(terrain.build(order, terrain.rules.max_terms))
        return best_of([known, self.run(starts, rng, runner)]) if starts else known

    def rivals(
        self, modes: Weighted, count: int, rng: np.random.Generator, runner: Runner
    ) -> Weighted:
        """For each term of the highest modes, the best model found that does without it.

        The term's probability of being out lies around that model. It may be far off, as when
        a group of terms must all leave before others can stand in for them.
        """
        # A term is banned alone, and then with its children, which may bring it back.
        cases = [
            (mode, ban)
            for mode in modes.models[:_RIVALLED]
            for term in mode
            for ban in sorted({(term,), (term, *linked(self.terrain.rules.children, term))})
        ][:count]
        if not cases:
            return modes[:0]
        starts = [self.terrain.build(np.setdiff1d(mode, ban), len(mode) - 1) for mode, ban in cases]
        found = self.run(starts, rng, runner, [ban for _, ban in cases])
        best: dict[Ban, int] = {}
        for row, model in enumerate(found.models):
            mode, ban = cases[row]
            is_far = len({*mode} ^ {*model}) > 1
            if is_far and found.log_weights[row] >= found.log_weights[best.get(ban, row)]:
                best[ban] = row
        return best_of([found[np.fromiter(best.values(), np.int64)]])

    def _shaken(self, modes: Weighted, count: int, rng: np.random.Generator) -> Iterator[list[int]]:
        """By turns, lose a few terms, or gain so many that some belong together."""
        terrain = self.terrain
        rows = rng.choice(len(modes), count, p=softmax(modes.log_weights / _TEMPERATURE))
        for turn, mode in enumerate(modes.models[rows]):
            kept = rng.permutation(np.array(mode, np.int64))[rng.integers(turn % 2, 4) :]
            size = len(kept) if turn % 2 else max(terrain.large_size, len(mode) + 8)
            allowed = terrain.sizes[
                min(int(np.searchsorted(terrain.sizes, size)), len(terrain.sizes) - 1)
            ]
            yield terrain.build(np.append(kept, rng.permutation(self.pool)), allowed)


def find_modes(
    problem: Problem, runner: Runner, lesson: Lesson, doublings: int, seconds_per_score: float
) -> tuple[Weighted, Weighted]:
    """The modes that matter, and those that the chains are near."""
    assert isinstance(problem.space, Lattice)
    rng = np.random.default_rng([problem.settings.seed, lesson.stage + 1])
    pool = np.argsort(-lesson.estimates.inclusion, kind="stable")[:_POOL]
    climbs = Climbs(Terrain(problem.evidence, problem.space), pool)
    affordable = _CLIMB_SECONDS / (3 * len(pool) * seconds_per_score)
    count = int(np.clip(affordable, _FEWEST_CLIMBS, _MOST_CLIMBS)) << doublings
    highest = [list(model) for model in lesson.history.best.models[:1]]
    starts = [state["terms"].tolist() for state in lesson.states] + highest
    occupied = best_of([climbs.run(starts, rng, runner)])
    found = climbs.with_groups(best_of([occupied, lesson.modes]), rng, runner)
    found = climbs.explore(found, count, rng, runner)
    return worth_linking(found, climbs.rivals(found, count, rng, runner), occupied), occupied


def worth_linking(modes: Weighted, rivals: Weighted, occupied: Weighted) -> Weighted:
    """The highest modes, their rivals, and the modes that chains are at."""
    every = best_of([modes[:_MOST_MODES], rivals])
    high = every[np.flatnonzero(every.log_weights > every.log_weights[0] - _DEPTH)]
    return best_of([high, occupied])


def mass_elsewhere(modes: Weighted, terms: int) -> Floats:
    """By term, a high guess at the mass around the modes that differ in it from the first."""
    shares, held = softmax(modes.log_weights), modes.models.incidence(terms).toarray()
    return _BREADTH * shares @ (held != held[0])


def link(modes: Weighted, occupied: Weighted, terms: int) -> dict[Jump, float]:
    """Jumps that connect all modes, which come best first. Each has a merit of at most 1."""
    held, sets = modes.models.incidence(terms), [frozenset(mode) for mode in modes.models]
    distances = np.add.outer(modes.models.sizes, modes.models.sizes) - 2 * (held @ held.T).toarray()
    merit: Floats = np.minimum(
        np.exp((modes.log_weights - modes.log_weights[0] + _MINOR) / _TEMPERATURE), 1
    )
    merit[np.isin(keys_of(modes.models), keys_of(occupied.models))] = 1.0
    pairs = np.transpose(minimum_spanning_tree(distances).nonzero()).tolist()
    for a in range(1, len(sets)):
        pairs += [(a, b) for b in (0, *np.argsort(distances[a, :a], kind="stable")[:_NEAREST])]
    jumps: dict[Jump, float] = {}
    for a, b in pairs:
        jump = frozenset([sets[a] - sets[b], sets[b] - sets[a]])
        jumps[jump] = max(
            jumps.get(jump, 0.0), min(merit[a], merit[b]) * min(distances[a, b] / _FAR, 1) ** 2
        )
    return jumps


def lineages(rules: Rules, inclusion: Floats) -> dict[Jump, float]:
    """Jumps that take a term in or out with a parent, or with all that it needs.

    A cube may matter though its square does not. Single flips then pass through a poor model, so
    seldom that their visits, or the lack of any, would hide the error.
    """
    children, jumps = np.flatnonzero(rules.level), {}
    for term in children[np.argsort(-inclusion[children], kind="stable")[:_MOST_CHILDREN]].tolist():
        for terms in (ancestry(rules, term), *({term, each} for each in parents_of(rules, term))):
            jumps[frozenset([frozenset(terms), frozenset()])] = _LINEAGE
    return jumps


def jump_table(jumps: dict[Jump, float], need: Floats) -> Arrays:
    """The arrays of `Jumps`. Tickets go by merit, times the most need of any term moved."""
    pairs = [sorted(map(sorted, jump)) for jump in jumps]
    merit = np.fromiter(jumps.values(), float) * [need[a + b].max() for a, b in pairs]
    tickets = np.ceil(_TICKETS * merit / max(merit.sum(), 1e-300)).astype(np.int64)
    return {
        "starts": np.cumsum([0, *(len(a + b) for a, b in pairs)]),
        "terms": np.array([term for a, b in pairs for term in a + b], np.int64),
        "sides": np.array([term in a for a, b in pairs for term in a + b], np.bool_),
        "tickets": np.repeat(np.arange(len(pairs)), tickets),
    }
