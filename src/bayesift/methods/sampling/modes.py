"""Find the posterior's modes: by the hybrid search, and by climbs from well-chosen starts."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bayesift.arrays import Bools, Floats
from bayesift.kernels.chain.cache import ScoreCache
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.random_numbers import Stream
from bayesift.methods.sampling.groups import joint_groups
from bayesift.methods.sampling.jumps import TEMPERATURE
from bayesift.methods.search.hybrid import PATIENCE, breed, new_forecast
from bayesift.methods.sets import best_of
from bayesift.methods.subspace import Subspace, best_scored, place
from bayesift.model_list import ModelList
from bayesift.model_space.graph import linked
from bayesift.problem import Problem
from bayesift.running import Job, Runner
from bayesift.tally import Weighted

_ACTIVE = 256  # the most probable terms, which climbs may add
_SECONDS = 0.25  # for all climbs, roughly
_FEWEST_CLIMBS, _MOST_CLIMBS = 12, 192
_TASKS = 4
_CACHE_SIZE, _KEEP = 2**15, 100
_MOST_MODES = 40
_DEPTH = 20.0  # Lower modes than this matter only if a chain is at one.
_RIVALLED = 4  # modes


class Start(NamedTuple):
    """A model to climb from, after some changes. With more patience, the climb is a search."""

    model: Sequence[int] = ()
    added: Sequence[int] = ()
    banned: tuple[int, ...] = ()
    patience: int = 1


class Modes(NamedTuple):
    """Models with their log posteriors, best first."""

    every: Weighted  # the modes that matter
    occupied: Weighted  # those that chains are near
    scored: Weighted  # the best of all models met on the way


class ClimbJob(Job[tuple[Stream, list[Start]], list[Weighted]]):
    """The modes that each start leads to, and last the best models scored."""

    def __init__(self, subspace: Subspace) -> None:
        self.subspace = subspace

    def warm_up(self) -> None:
        self((np.zeros(1, np.uint64), [Start()]), np.ones(1, np.bool_))

    def __call__(self, task: tuple[Stream, list[Start]], stop: Bools) -> list[Weighted]:
        def climb(chain: Chain) -> list[Weighted]:
            forecast, found = new_forecast(chain, self.subspace), []
            for start in task[1]:
                place(chain, start.model, start.added, start.banned)
                forecast.tabu[:] = np.isin(chain.numbers, start.banned)
                found.append(breed(chain, self.subspace, forecast, start.patience))
            return [*found, best_scored(chain)]

        # A large start may separate a GLM's data though no chain would go there. An exact fit
        # outweighs everything, wherever it is.
        cache, is_strict = partial(ScoreCache.empty, _CACHE_SIZE), self.subspace.evidence.is_linear
        return self.subspace.run(climb, task[0], stop, cache, keep=_KEEP, is_strict=is_strict)


class Climbs:
    """Shares climbs among the workers, and keeps the best models that they score."""

    def __init__(self, subspace: Subspace, rng: np.random.Generator, runner: Runner) -> None:
        self.job, self.rng, self.runner = ClimbJob(subspace), rng, runner
        self.scored: list[Weighted] = []

    def run(self, starts: list[Start]) -> list[Weighted]:
        """The modes that each start leads to."""
        streams = self.rng.integers(2**64, size=(_TASKS, 1), dtype=np.uint64)
        tasks = [(streams[i], starts[i::_TASKS]) for i in range(_TASKS)]
        results = list(self.runner.map(self.job, tasks))
        self.scored += [result[-1] for result in results]
        return [results[i % _TASKS][i // _TASKS] for i in range(len(starts))]


def find_modes(
    problem: Problem,
    runner: Runner,
    rng: np.random.Generator,
    visited: ModelList,
    known: Weighted,
    inclusion: Floats,
    seconds_per_score: float,
    effort: int,
) -> Modes:
    """Look beyond the `known` modes, and the models that were `visited`, highest first."""
    highest = next(iter(visited))
    groups = list(_groups(problem, highest))
    active = np.argsort(-inclusion, kind="stable")[: _ACTIVE * effort].tolist()
    active += [term for model in (*visited, *known.models, *groups) for term in model]
    subspace = Subspace(problem.evidence, problem.space, active)
    affordable = _SECONDS / (3 * subspace.count * seconds_per_score)
    count = effort * int(np.clip(affordable, _FEWEST_CLIMBS, _MOST_CLIMBS))
    climbs, patience = Climbs(subspace, rng, runner), min(2 * count, PATIENCE)

    def random_terms() -> list[int]:
        size = rng.integers(subspace.large_size) + 1
        return rng.choice(subspace.numbers, size, replace=False).tolist()

    searches = [Start(model, patience=patience) for model in [highest, *[()] * 2 * effort]]
    members = best_of(climbs.run(searches), count // 3).models
    starts = [*map(Start, (*visited, *members)), *(Start(highest, group) for group in groups)]
    found = climbs.run(starts + [Start(added=random_terms()) for _ in range(count // 3)])
    modes = best_of([known, *found])
    shaken = rng.choice(len(modes), count // 3, p=softmax(modes.log_weights / TEMPERATURE))
    found += climbs.run([Start(mode, random_terms()) for mode in modes.models[shaken]])
    modes = best_of([known, *found], _MOST_MODES)

    def exactly(parts: list[Weighted]) -> Weighted:
        models = best_of(parts, _KEEP).models
        return Weighted(models, problem.log_posterior(models)).heaviest(_KEEP)

    every = exactly([modes, *_rivals(climbs, modes, count)])
    occupied = exactly(found[: len(visited)])
    high = every[np.flatnonzero(every.log_weights > every.log_weights[0] - _DEPTH)]
    return Modes(best_of([high, occupied]), occupied, exactly(climbs.scored))


def _groups(problem: Problem, model: tuple[int, ...]) -> Iterator[list[int]]:
    """Terms that may pay to add to a model all at once: each group, and all groups so far."""
    design, so_far = problem.design, set[int]()
    owner = np.repeat(np.arange(len(design.terms)), np.diff(design.starts))
    held, degrees = np.flatnonzero(np.isin(owner, model)), problem.evidence.dimensions.degrees
    for columns in joint_groups(problem.evidence.expansion(model), held, degrees):
        if not (group := {*owner[columns].tolist()}) <= {*model}:
            yield from map(sorted, [group, group | so_far] if so_far else [group])
            so_far |= group


def _rivals(climbs: Climbs, modes: Weighted, count: int) -> list[Weighted]:
    """For each term of the highest modes, the best model found that does without it.

    The term's probability of being out lies around that model. It may be far off, as when a
    group of terms must all leave before others can stand in for them.
    """
    # A term is banned alone, and then with its children, which may bring it back.
    children, numbers = climbs.job.subspace.whole.children, {*climbs.job.subspace.numbers.tolist()}
    starts = [
        Start(mode, banned=ban)
        for mode in modes.models[:_RIVALLED]
        for term in mode
        for ban in sorted({(term,), (term, *sorted(numbers & {*linked(children, term)}))})
    ][:count]
    best: dict[tuple[int, ...], list[Weighted]] = {}
    for start, rival in zip(starts, climbs.run(starts), strict=True):
        if any(len({*start.model} ^ {*model}) > 1 for model in rival.models):
            best.setdefault(start.banned, []).append(rival)
    return [best_of(each, 1) for each in best.values()]
