"""Find the model of least loss: among all where that is possible, else by a search."""

import math
from dataclasses import dataclass

from bayesift.arrays import Bools
from bayesift.methods.enumeration.method import tree_parts
from bayesift.methods.enumeration.risk import Scored, risk_walk
from bayesift.model_list import ModelList
from bayesift.posterior.average import Average
from bayesift.posterior.choice.descent import NOTHING, Descent
from bayesift.posterior.choice.losses import LinearRisk, LogLoss, Loss, SquaredLoss
from bayesift.running import Job, Runner

TOLERANCE = 0.02  # the share that the recommended model may add to the least squared error

_MOST_LOST = 0.25  # of what the candidates explain, beyond the most probable model's loss
_QUICK_SECONDS, _QUICK_NODES = 1.0, 3_000_000  # what a summary may spend on a proof
_PATIENT_SECONDS = 10.0  # what a search may spend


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
    tolerance : float
        The share of the least squared error that was given up for fewer terms: 0, except for
        `recommended_model`.
    """

    loss: str
    expected_loss: float
    is_exact: bool
    at_fitted_rows: bool
    tolerance: float = 0.0


Chosen = tuple[tuple[int, ...], Choice]


def least_loss(average: Average, loss: Loss, runner: Runner) -> Chosen:
    """The best model's terms."""
    return _Chooser(average, loss, runner, is_quick=False).least()


def recommend(average: Average, risk: SquaredLoss, runner: Runner) -> tuple[Chosen, Chosen]:
    """The best model, and the least-risk model of the smallest size that is nearly as good.

    A summary waits for both, so they come from a search where a proof would take long.
    """
    chooser = _Chooser(average, risk, runner, is_quick=True)
    best = chooser.least()
    least, likeliest = best[1].expected_loss, next(iter(average.outcome.tally.top.models))
    empty, own = risk(ModelList.of([(), likeliest]))
    # Where nearly all error is noise, as with rare events, 2% of it exceeds even a strong effect.
    limit = min(least + TOLERANCE * (least + risk.predictive_squares), own + _MOST_LOST * empty)
    return best, chooser.smallest_within(max(limit, least))


class _Chooser:
    """By branch and bound if there is a bound, else by a scan if that is affordable."""

    def __init__(self, average: Average, loss: Loss, runner: Runner, is_quick: bool) -> None:
        self._average, self._loss, self._runner = average, loss, runner
        self._descent, self._seconds = Descent(average, loss), _QUICK_SECONDS / 10
        self._by_size: dict[int, Scored] = {}
        self._best = NOTHING
        self._is_exact = average.outcome.exactness == "exact" and not (
            isinstance(loss, LogLoss) and loss.is_sampled
        )
        self._walk, nodes = None, _QUICK_NODES if is_quick else None
        if self._is_exact and isinstance(loss, LinearRisk):
            own = [part for part in average.problem.parts if part.design is loss.quick.design]
            self._walk = risk_walk(
                [*own, average.problem][0], loss, average.outcome.tally.inclusion, nodes
            )
        if self._walk is None:
            self._seconds = _QUICK_SECONDS if is_quick else _PATIENT_SECONDS
            must_prove = self._is_exact and not is_quick and loss.name == "squared"
            # A scan costs about what the fit did, unless that had the tree.
            must_prove &= average.problem.errors.kind != "robust" or not tree_parts(average.problem)
            must_prove &= not any(tree_parts(each.parts[0]) for each in average.problem.tables[:1])
            cost = average.problem.space.count.total * loss.seconds_per_model
            if must_prove or cost < self._seconds:
                self._scan()
            else:
                self._is_exact = False

    def least(self) -> Chosen:
        if self._by_size:
            self._best = min(self._by_size.values())
        else:
            self._best = self._improved(self._descent.least(self._seconds), math.inf)
        return self._chosen(self._best, 0.0)

    def smallest_within(self, limit: float) -> Chosen:
        if self._by_size:
            within = (each for _, each in sorted(self._by_size.items()) if each[0] <= limit)
            return self._chosen(next(within), TOLERANCE)
        self._descent.add(self._best)
        best = self._descent.smallest_within(limit, self._seconds)
        best = self._improved(best, len(best[1]))
        while best[1] and (found := self._improved((limit, ()), len(best[1]) - 1))[0] < limit:
            best = found
        return self._chosen(best, TOLERANCE)

    def _chosen(self, scored: Scored, tolerance: float) -> Chosen:
        loss, (value, model) = self._loss, scored
        return model, Choice(loss.name, value, self._is_exact, not loss.has_given_rows, tolerance)

    def _improved(self, known: Scored, most_terms: float) -> Scored:
        """The best of a known model and, if there is a bound, all others of at most some size."""
        if self._walk is None:
            return known
        best, finished = self._walk.improve(known, most_terms, self._runner)
        self._is_exact &= finished
        return best

    def _scan(self) -> None:
        space, done = self._average.problem.space, 0
        batches = space.batches(math.ceil(0.1 / self._loss.seconds_per_model))
        for found, count in self._runner.map(_Scan(self._loss), batches):
            for size, best in found.items():
                self._by_size[size] = min(best, self._by_size.get(size, best))
            done += count
            self._runner.report(done / space.count.total, "Choosing a model")


@dataclass(frozen=True)
class _Scan(Job[ModelList, tuple[dict[int, Scored], int]]):
    """A batch's best model of each size, and its length."""

    loss: Loss

    def __call__(self, task: ModelList, stop: Bools) -> tuple[dict[int, Scored], int]:
        worst_first = sorted(zip(self.loss(task).tolist(), task, strict=True), reverse=True)
        return {len(model): (loss, model) for loss, model in worst_first}, len(task)
