"""Find the model of least loss: among all where that is possible, else by a search."""

import math
from dataclasses import dataclass

from bayesift.methods.enumeration.method import tree_parts
from bayesift.methods.enumeration.risk import Scored, risk_walk
from bayesift.model_list import ModelList
from bayesift.posterior.average import Average
from bayesift.posterior.choice.descent import NOTHING, Descent
from bayesift.posterior.choice.losses import LinearRisk, LogLoss, Loss, SquaredLoss
from bayesift.posterior.choice.scan import QuadraticRisk, Scan, ScreenedScan
from bayesift.running import Runner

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
        self._scan: Scan | None = None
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
            self._must_prove = self._is_exact and not is_quick and loss.name == "squared"
            # A scan costs about what the fit did, unless that had the tree.
            is_robust = average.problem.errors.kind == "robust"
            self._must_prove &= not (is_robust and tree_parts(average.problem))
            tables = average.problem.tables
            self._must_prove &= not (tables and tree_parts(tables[0].parts[0]))
            self._scan = self._affordable_scan()
            self._is_exact &= self._scan is not None

    def _affordable_scan(self) -> Scan | None:
        average, loss, total = self._average, self._loss, self._average.problem.space.count.total
        seconds, cost = math.inf if self._must_prove else self._seconds, loss.seconds_per_model
        is_dear = total * cost > _QUICK_SECONDS / 2 and loss.name == "squared"
        if is_dear and not (loss.has_given_rows or isinstance(loss, LinearRisk)):
            is_affordable = total * QuadraticRisk.cost(average) < seconds
            return ScreenedScan(average, loss, self._runner, seconds) if is_affordable else None
        return Scan(average, loss, self._runner) if total * cost < seconds else None

    def least(self) -> Chosen:
        if self._scan:
            self._best = self._scan.least()
            if self._must_prove and not self._scan.is_complete:
                self._scan = Scan(self._average, self._loss, self._runner)
                self._best = self._scan.least()
        else:
            self._best = self._improved(self._descent.least(self._seconds), math.inf)
        return self._chosen(self._best, 0.0)

    def smallest_within(self, limit: float) -> Chosen:
        if self._scan:
            return self._chosen(self._scan.smallest_within(limit), TOLERANCE)
        self._descent.add(self._best)
        best = self._descent.smallest_within(limit, self._seconds)
        best = self._improved(best, len(best[1]))
        while best[1] and (found := self._improved((limit, ()), len(best[1]) - 1))[0] < limit:
            best = found
        return self._chosen(best, TOLERANCE)

    def _chosen(self, scored: Scored, tolerance: float) -> Chosen:
        loss, (value, model) = self._loss, scored
        is_exact = self._is_exact and (self._scan is None or self._scan.is_complete)
        return model, Choice(loss.name, value, is_exact, not loss.has_given_rows, tolerance)

    def _improved(self, known: Scored, most_terms: float) -> Scored:
        """The best of a known model and, if there is a bound, all others of at most some size."""
        if self._walk is None:
            return known
        best, finished = self._walk.improve(known, most_terms, self._runner)
        self._is_exact &= finished
        return best
