"""Run a search's restarts in order, until its budget is spent or enough of them agree."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from bayesift.codec import from_arrays, to_arrays
from bayesift.errors import InputError
from bayesift.methods.search.base import SearchMethod
from bayesift.methods.search.findings import Findings
from bayesift.methods.search.hybrid import Hybrid
from bayesift.methods.search.restarts import Evaluations, Restart, Restarts
from bayesift.methods.sets import keys_of
from bayesift.methods.tuning import predict_best
from bayesift.model_list import ModelList
from bayesift.model_space.listed import ListedSpace
from bayesift.problem import Problem
from bayesift.running import Runner
from bayesift.spaces import Nested
from bayesift.tally import Weighted

# If one restart is as likely to find the best model as a certain other, eight in a row find
# the other in one run of 256.
_AGREEMENT = 8
_MOST_RESTARTS = 64
_KEEP = 100
_FEW_TERMS = 10
_FRESH_RESTARTS = 2
_TUNING_MODELS, _TUNING_ROUNDS = 2000, 6


def run_search(
    method: SearchMethod, problem: Problem, runner: Runner, target: float = math.inf
) -> Findings:
    """Search a problem. A benchmark can stop at the first log B + log P that reaches `target`."""
    if is_scored_in_turn(problem, method):
        return _exactly(_score_in_turn(problem, method.evaluations, _KEEP), problem, _KEEP)
    saved = runner.restore()
    findings = Findings.none() if saved is None else from_arrays(Findings, saved)
    if not len(findings.values):  # Restarts that found no model leave nothing to resume.
        findings = Findings.none()
    job = Restarts(method, problem, _KEEP, target=target)
    while count := _restarts_needed(findings, method.evaluations, target):
        tasks = [Restart(findings.restarts + i, method.evaluations) for i in range(count)]
        for restart in runner.map(job, tasks):
            restart = _within_budget(restart, findings, job, runner)
            findings = findings.joined(restart, _KEEP)
            runner.save(partial(to_arrays, findings))
            runner.report(_share_done(findings, method.evaluations), "Searching")
            if not _restarts_needed(findings, method.evaluations, target):
                break
    return _exactly(findings, problem, _KEEP)


def is_scored_in_turn(problem: Problem, method: SearchMethod) -> bool:
    """Whether the space is a mere list, or so small that a search would save nothing."""
    is_list = isinstance(problem.space, ListedSpace) or isinstance(problem.settings.space, Nested)
    return is_list or (method.evaluations is None and len(problem.space.names) <= _FEW_TERMS)


def tuned_by_search(problem: Problem, runner: Runner) -> Problem:
    """Give the prior the value that maximises the evidence of the best models at that value."""
    starts: list[tuple[int, ...]] = []
    for _ in range(_TUNING_ROUNDS):
        assert problem.tuned is not None
        found = _short_search(problem, runner, [*starts, *[()] * _FRESH_RESTARTS])
        before, after = math.log(problem.tuned), predict_best(problem, found)
        problem, starts = problem.tuned_to(math.exp(after)), list(found.models[:1])
        if abs(after - before) < 0.05:
            break
    return problem


def _short_search(problem: Problem, runner: Runner, starts: list[tuple[int, ...]]) -> Weighted:
    if is_scored_in_turn(problem, Hybrid()):
        findings = _score_in_turn(problem, None, _TUNING_MODELS)
    else:
        job, findings = Restarts(Hybrid(), problem, _TUNING_MODELS), Findings.none()
        for restart in runner.map(job, (Restart(i, None, each) for i, each in enumerate(starts))):
            findings = findings.joined(restart, _TUNING_MODELS)
    findings = _exactly(findings, problem, _TUNING_MODELS)
    return Weighted(findings.models, findings.values)


def _restarts_needed(findings: Findings, budget: int | None, target: float) -> int:
    """How many to run side by side next. The result depends only on when this is 0."""
    if findings.winners.max(initial=-math.inf) >= target:
        return 0
    if budget is None:
        return max(min(_AGREEMENT - findings.agreeing, _MOST_RESTARTS - findings.restarts), 0)
    if not findings.restarts:
        return 1
    scored, new = findings.costs[-_AGREEMENT:].sum(axis=0)
    if findings.evaluations >= budget or 100 * new <= scored:  # Little is left to score.
        return 0
    each = new / len(findings.costs[-_AGREEMENT:])
    return int(np.clip((budget - findings.evaluations) // each, 1, _MOST_RESTARTS))


def _share_done(findings: Findings, budget: int | None) -> float:
    if budget is None:
        return max(findings.agreeing / _AGREEMENT, findings.restarts / _MOST_RESTARTS)
    return findings.evaluations / budget


def _within_budget(
    restart: Evaluations, findings: Findings, job: Restarts, runner: Runner
) -> Evaluations:
    """A restart cannot know which of its models are new, so one that overspends is cut short."""
    if (budget := job.method.evaluations) is None:
        return restart
    new, left = np.flatnonzero(findings.is_new(restart.keys)), budget - findings.evaluations
    if len(new) < left or new[left - 1] + 1 == len(restart.keys):
        return restart
    (shorter,) = runner.map(job, [Restart(findings.restarts, int(new[left - 1]) + 1)])
    return shorter


def _batches(problem: Problem, budget: int | None) -> Iterator[ModelList]:
    for models in problem.space.batches(1024):
        yield models[:budget]
        if budget is not None and (budget := budget - len(models)) <= 0:
            return


def _score_in_turn(problem: Problem, budget: int | None, keep: int) -> Findings:
    models = ModelList.concatenate(list(_batches(problem, budget)))
    scored = Weighted(models, problem.log_posterior(models))
    restart = Evaluations(keys_of(models), scored.log_weights, scored.heaviest(keep))
    return Findings.none().joined(restart, keep)


def _exactly(findings: Findings, problem: Problem, keep: int) -> Findings:
    """Score the listed models afresh, so that their values are those that `fit` would give."""
    if len(findings.values):
        findings = findings.ranked(problem.log_posterior(findings.models), keep)
    if not len(findings.values):
        raise InputError(
            "Every model that the search scored has dependent columns or too many of them. "
            "Allow smaller models, or more evaluations."
        )
    return findings
