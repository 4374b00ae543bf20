"""Find the model of least loss: among all where that is possible, else by a search."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Bools, Floats
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.methods.enumeration import suits_tree
from bayesift.model_list import ModelList
from bayesift.model_space import Lattice
from bayesift.posterior.average import Average
from bayesift.posterior.choice.bounding import RiskWalk
from bayesift.posterior.choice.losses import LinearRisk, LogLoss, Loss
from bayesift.running import Job, Runner

Scored = tuple[float, tuple[int, ...]]

_QUICK_SECONDS, _QUICK_NODES = 1.0, 3_000_000  # what a summary may spend on a proof
_PATIENT_SECONDS = 10.0  # what a search may spend
_MOVABLE_TERMS = 64  # A search adds only the terms with the highest inclusion.


@dataclass(frozen=True)
class Choice:
    """How a model was chosen.

    Attributes
    ----------
    loss : str
        "squared" or "log".
    expected_loss : float
        Under squared loss the risk, at the rows asked for. Under log loss, the mean over them.
    is_exact : bool
        Whether no admissible model does better. If not, it is the best that a search found.
    at_fitted_rows : bool
        False if it was chosen for given rows.
    """

    loss: str
    expected_loss: float
    is_exact: bool
    at_fitted_rows: bool


def least_loss(
    average: Average, loss: Loss, runner: Runner, quick: bool = False
) -> tuple[tuple[int, ...], Choice]:
    """The best model's terms. `quick` settles for a search where a proof would take long."""
    problem = average.problem
    evidence, space = problem.evidence, problem.space
    seconds = _QUICK_SECONDS if quick else _PATIENT_SECONDS
    is_exact = average.outcome.exactness == "exact" and not (
        isinstance(loss, LogLoss) and loss.is_sampled
    )
    must_prove = is_exact and not quick and loss.name == "squared"
    if (
        is_exact
        and suits_tree(problem)
        and isinstance(loss, LinearRisk)
        and isinstance(evidence, SmoothEvidence)
        and isinstance(space, Lattice)
    ):
        inclusion = average.outcome.tally.inclusion
        walk = RiskWalk(evidence, space, loss, inclusion, _QUICK_NODES if quick else None)
        value, model, is_exact = walk.improve(*_search(average, loss, _QUICK_SECONDS / 10), runner)
    elif must_prove or space.count.total * loss.seconds_per_model < seconds:
        value, model = _scan(average, loss, runner)
    else:
        (value, model), is_exact = _search(average, loss, seconds), False
    return model, Choice(loss.name, float(value), is_exact, loss.at_fitted_rows)


def _best(models: ModelList, losses: Floats) -> Scored:
    return min(zip(losses.tolist(), models, strict=True), default=(math.inf, ()))


@dataclass(frozen=True)
class _Scan(Job[ModelList, tuple[Scored, int]]):
    loss: Loss

    def __call__(self, task: ModelList, stop: Bools) -> tuple[Scored, int]:
        return _best(task, self.loss(task)), len(task)


def _scan(average: Average, loss: Loss, runner: Runner) -> Scored:
    space, best, done = average.problem.space, (math.inf, tuple[int, ...]()), 0
    for found, count in runner.map(
        _Scan(loss), space.batches(math.ceil(0.1 / loss.seconds_per_model))
    ):
        best, done = min(best, found), done + count
        runner.report(done / space.count.total, "Choosing a model")
    return best


def _search(average: Average, loss: Loss, seconds: float) -> Scored:
    """Descend by flips and swaps from the best of the likely models, within a count of models."""
    tally, space = average.outcome.tally, average.problem.space
    allowance = max(int(seconds / loss.seconds_per_model), 8)
    ranked = np.argsort(-tally.inclusion, kind="stable")[:_MOVABLE_TERMS].tolist()
    known: dict[tuple[int, ...], float] = {}

    def best_of(models: Iterable[Iterable[int]]) -> Scored:
        fresh = ModelList.of(
            m for m in dict.fromkeys(tuple(sorted(m)) for m in models) if m not in known
        )
        fresh = fresh[np.isfinite(space.log_prior(fresh))][: max(allowance - len(known), 0)]
        losses = loss(fresh)
        known.update(zip(fresh, losses.tolist(), strict=True))
        return _best(fresh, losses)

    leading = [
        ranked[:size] for size in range(len(ranked) + 1) if tally.sizes[: size + 1].sum() > 1e-3
    ]
    likely = list(tally.top.models[: min(allowance // 4, 200)])
    best = best_of([likely[0], average.median_terms, *likely, *leading[: allowance // 4]])
    while True:
        held = {*best[1]}
        found = best_of(held ^ {term} for term in [*held, *ranked])
        if found >= best:
            found = best_of(
                held ^ {old, new} for new, old in itertools.product(ranked, held) if new not in held
            )
        if found >= best:
            return best
        best = found
