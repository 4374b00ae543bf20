"""Run any sampler's chains in rounds, and judge when they may stop.

What the chains do depends on the seed alone. The clock can only cut a run short.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from bayesift.methods.base import check_size
from bayesift.methods.sampling.base import MANY_TERMS, Leg, Lesson, Sampler
from bayesift.methods.sampling.estimates import Estimates, estimate, most_controls
from bayesift.methods.sampling.history import DRAWS, History
from bayesift.methods.sampling.modes import find_modes
from bayesift.methods.sampling.normaliser import log_evidence_from_visits
from bayesift.methods.sampling.run import Run
from bayesift.methods.search import best_models
from bayesift.methods.sets import BEST, best_of, without
from bayesift.model_space import Lattice
from bayesift.problem import Problem
from bayesift.running import Runner
from bayesift.tally import Weighted

_MOST_CHAINS = 1024  # Each takes some megabytes.
_MOST_STEPS = 10**11  # days of work
MOST_R_HAT = 1.01
LEAST_ESS = 100
_NOTICEABLE = 0.005  # the probability of a mode that chains with no tolerance must not miss
_SEARCHED = 100
_SECONDS_PER_LEG = 0.1
_MOST_WORK = 3600.0  # seconds of one core, by the sampler's own estimate, if no limit is given
_BATCH_ENTRIES = 2**20  # for each chain
_LEAST_GROWTH, _MOST_GROWTH = 1.25, 4.0  # of a stage, from one judgement to the next


@dataclass(frozen=True)
class Goal:
    """Either a largest standard error, or a number of counted steps for all chains together."""

    chains: int
    tolerance: float | None = None
    steps: int | None = None
    max_seconds: float | None = None


@dataclass(frozen=True, eq=False)
class Verdict:
    """How a run ended."""

    history: History
    estimates: Estimates
    known: Weighted  # high models that were found apart from the history
    missed: Weighted  # probable modes that the history lacks
    failure: str | None  # why it has not converged, as a sentence


def check_run(chains: int, iterations: int = 1) -> None:
    """Refuse a number of chains, or of their steps, that no machine could run."""
    check_size("chains", chains, _MOST_CHAINS)
    check_size("iterations", iterations, _MOST_STEPS)


def run_chains(sampler: Sampler, goal: Goal, problem: Problem, runner: Runner) -> Verdict:
    """Run the chains to their goal, or go on from a checkpoint."""
    return _Driver(sampler, goal, problem, runner).drive()


class _Driver:
    def __init__(self, sampler: Sampler, goal: Goal, problem: Problem, runner: Runner) -> None:
        self.goal, self.problem, self.runner, self.pace = goal, problem, runner, sampler.pace
        self.most_batches = int(np.clip(_BATCH_ENTRIES // len(problem.space.names), 16, 512))
        saved = runner.restore()
        self.run = self._begin(sampler) if saved is None else Run.from_arrays(saved)
        self.sampler = sampler.tuned(self.run.tuning)  # A copy, whose memory ends with its stage.
        self.earlier: Verdict | None = None  # the last stage's, until this one has as many steps
        self._expected = 0.0  # the counted steps that the tolerance seems to need
        runner.map(self.sampler, ())  # Compiling does not count against the time limit.
        self.deadline = time.monotonic() + (goal.max_seconds or math.inf)

    def _begin(self, sampler: Sampler) -> Run:
        goal, pace = self.goal, self.pace
        states = sampler.start(goal.chains, np.random.default_rng(self.problem.settings.seed))
        if goal.steps is not None:
            due = max(math.ceil(goal.steps / goal.chains), 2 * pace.unit)
            return Run(states, {}, due // 10 + 1, due, due)
        due = pace.least // 4 if sampler.learns else pace.least
        return Run(states, {}, pace.least // 8, due, due)

    def drive(self) -> Verdict:
        run = self.run
        while not run.is_finished:
            if limit := self._limit():
                return self._cut_short(limit)
            if run.settling > 0:
                settled = self._advance(run.settling)
                run.known = best_of([run.known, settled.best])
                run.settling -= settled.steps
            elif self._counted < run.due:
                self._count(run.due - self._counted)
            else:
                self._judge()
            self.runner.save(run.to_arrays)
        return self._verdict()

    @property
    def _counted(self) -> int:
        return self.run.history.steps if self.run.history else 0

    def _limit(self) -> str | None:
        if time.monotonic() > self.deadline:
            return f"The limit of {self.goal.max_seconds:g} seconds ended the run"
        is_open_ended = self.goal.max_seconds is None and self.goal.steps is None
        if is_open_ended and self.run.spent * self.goal.chains * self.pace.seconds > _MOST_WORK:
            return "The run used up the work that is allowed without max_seconds"
        return None

    def _cut_short(self, limit: str) -> Verdict:
        """The best that can be said now. Nothing is saved, so a longer run takes the usual path."""
        if self.earlier is not None:
            verdict = self._verdict(self.earlier)
        else:
            if self.run.history is None:
                self._count(self.pace.least // 32)
            verdict = self._verdict()
        reason = verdict.failure or "The chains had not run long enough to be judged."
        return replace(verdict, failure=f"{limit}. {reason}")

    def _advance(self, steps: int) -> History:
        """Move every chain by about so many steps, or by one leg if that is less."""
        run, unit = self.run, self.pace.unit
        units = max(math.ceil(min(steps, _SECONDS_PER_LEG / self.pace.seconds) / unit), 1)
        share = min(units * unit / run.due, 1.0)
        batches = 1 if run.settling > 0 else math.ceil(share * self.most_batches / 2)
        if run.history is None:
            units, batches = max(units, 2), max(batches, 2)
        batches = min(batches, units)
        lengths = np.diff(np.arange(batches + 1) * units // batches * unit)
        best = run.history.best if run.history else ()
        floor = best.log_weights[-1] if best and len(best) == BEST else -math.inf
        draws = math.ceil(share * DRAWS / len(run.states))
        legs = [Leg(state, lengths, draws, floor) for state in run.states]
        states, histories = zip(*self.runner.map(self.sampler, legs), strict=True)
        run.states, run.spent = list(states), run.spent + int(lengths.sum())
        return History.side_by_side(histories)

    def _count(self, steps: int) -> None:
        run, latest = self.run, self._advance(steps)
        run.history = run.history.then(latest, self.most_batches) if run.history else latest
        if self.earlier and self.earlier.history.steps <= self._counted:
            self.earlier = None
        if self.sampler.learns and run.stage == 0:
            self.runner.report(0.0, "Tuning the sampler")
        else:
            self.runner.report(self._counted / max(run.due, self._expected), "Sampling")

    def _judge(self) -> None:
        run, verdict, tolerance = self.run, self._verdict(), self.goal.tolerance
        is_pilot = self.sampler.learns and run.stage == 0
        is_stuck = verdict.estimates.r_hat.max() > MOST_R_HAT or len(verdict.missed) > 0
        # Among so many terms a search needs several times the chains' memory. Climbs must do.
        is_searchable = len(self.problem.space.names) < MANY_TERMS
        may_search = is_searchable and not (is_pilot or run.has_searched)
        may_search &= isinstance(self.problem.space, Lattice)
        if may_search and (is_stuck or tolerance is None or not verdict.failure):
            self._search()
            return
        must_learn = is_pilot or self.sampler.was_misled(verdict.estimates.inclusion)
        if tolerance is None or not (must_learn or verdict.failure):
            run.is_finished = True
            return
        if must_learn or (self.sampler.learns and is_stuck and self._counted >= 4 * run.least):
            self._retune(verdict)
            return
        growth = 1.1 * float(verdict.estimates.error.max() / tolerance) ** 2
        self._expected = growth * self._counted
        run.due = math.ceil(self._counted * np.clip(growth, _LEAST_GROWTH, _MOST_GROWTH))

    def _search(self) -> None:
        run, start = self.run, time.monotonic()
        self.runner.report(0.0, "Searching for the highest model")
        if not self.sampler.learns:
            assert run.history is not None
            lesson = Lesson(0, run.states, run.modes, run.history, self._verdict().estimates, 0)
            run.modes = find_modes(self.problem, self.runner, lesson, 0, self.pace.seconds)[0]
        found = best_models(self.problem, self.runner, run.modes.models[:1], _SEARCHED)
        run.known, run.modes = (
            best_of([run.known, run.modes, found]),
            best_of([run.modes, found[:1]]),
        )
        run.has_searched = True
        self.deadline += time.monotonic() - start  # It is short, unless it had to compile.

    def _retune(self, verdict: Verdict) -> None:
        run, history = self.run, verdict.history
        controls = most_controls(len(run.states) * self.most_batches // 2)
        lesson = Lesson(run.stage, run.states, run.modes, history, verdict.estimates, controls)
        run.tuning, run.modes = self.sampler.retune(lesson, self.problem, self.runner)
        self.sampler, self.earlier, self._expected = self.sampler.tuned(run.tuning), verdict, 0.0
        run.known = best_of([run.known, run.modes, history.best])
        run.due = run.least = max(self.pace.least, history.steps)
        run.settling, run.history, run.stage = run.least // 8, None, run.stage + 1

    def _verdict(self, earlier: Verdict | None = None) -> Verdict:
        """On this stage, or on an earlier one in the light of the modes found since."""
        history = earlier.history if earlier else self.run.history
        assert history is not None
        resolution = self.sampler.resolution(history.steps * self.goal.chains)
        watched = self.sampler.watched
        estimates = earlier.estimates if earlier else estimate(history, watched, resolution)
        missed = self._missed(history)
        return Verdict(history, estimates, self.run.known, missed, self._failure(estimates, missed))

    def _failure(self, estimates: Estimates, missed: Weighted) -> str | None:
        names, tolerance = self.problem.space.names, self.goal.tolerance
        if estimates.r_hat.max() > MOST_R_HAT:
            return f"The chains disagree about {names[estimates.r_hat.argmax()]!r}."
        if len(missed):
            return "The chains never reached a probable model that a search had found."
        if tolerance is not None and estimates.error.max() > tolerance:
            worst = names[estimates.error.argmax()]
            return f"The standard error of {worst!r} is above the tolerance of {tolerance:g}."
        if estimates.ess.min() < LEAST_ESS:
            return f"There are too few effective draws of {names[estimates.ess.argmin()]!r}."
        return None

    def _missed(self, history: History) -> Weighted:
        """Probable modes that were never visited. Chains agree if all are stuck in one place."""
        modes, best = self.run.modes, history.best
        # In a long run, a mode that has fallen off the list of the best is too low to matter.
        floor = best.log_weights[-1] if len(best) == BEST else -math.inf
        visited = log_evidence_from_visits(best, history.draws)
        floor = max(floor, visited + math.log(self.goal.tolerance or _NOTICEABLE))
        return without(modes[np.flatnonzero(modes.log_weights > floor)], best)
