"""Go through every admissible model for those of least loss."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from bayesift.arrays import Bools, Floats, Ints, per_block
from bayesift.methods.enumeration.risk import Scored
from bayesift.model_list import ModelList
from bayesift.posterior.average import Average
from bayesift.posterior.choice.descent import NOTHING
from bayesift.posterior.choice.losses import Loss
from bayesift.running import Job, Runner
from bayesift.tally import Weighted

_SECONDS_PER_TASK = 0.1
_MARGIN = 2.0  # on the least ratio of a risk to its quadratic approximation
_KEPT, _FIRST_TRIED = 4096, 4  # models of each size


@dataclass(frozen=True)
class _Losses(Job[ModelList, Weighted]):
    """The models with minus their losses, so that the heaviest are the best."""

    loss: Loss

    def __call__(self, task: ModelList, stop: Bools) -> Weighted:
        return Weighted(task, -self.loss(task))


class Scan:
    """It keeps the best few of each size."""

    def __init__(self, average: Average, loss: Loss, runner: Runner, kept: int = 1) -> None:
        space, done, self.by_size = average.problem.space, 0, dict[int, Weighted]()
        batches = space.batches(math.ceil(_SECONDS_PER_TASK / loss.seconds_per_model))
        for found in runner.map(_Losses(loss), batches):
            for size in np.unique(sizes := found.models.sizes).tolist():
                own = [found[np.flatnonzero(sizes == size)]]
                own += [self.by_size[size]] if size in self.by_size else []
                self.by_size[size] = reduce(add, own).heaviest(kept)
            done += len(found)
            runner.report(done / space.count.total, "Choosing a model")
        self.is_complete = True  # whether its answers so far hold for all models

    def least(self) -> Scored:
        """Of all."""
        return min(self._least_of([size], math.inf) for size in self.by_size)

    def smallest_within(self, limit: float) -> Scored:
        """The best of the smallest size that has a loss within the limit."""
        each = (self._least_of([size], limit) for size in sorted(self.by_size))
        return next((scored for scored in each if scored[0] <= limit), NOTHING)

    def _least_of(self, sizes: list[int], limit: float) -> Scored:
        own = self.by_size[sizes[0]]
        return (-float(own.log_weights[0]), next(iter(own.models))) if len(own) else NOTHING


class QuadraticRisk(Loss):
    """The risk if the log-likelihood were quadratic, in units of its own. It needs no rows."""

    name, at_fitted_rows = "squared", True

    def __init__(self, average: Average) -> None:
        self._starts, sample = average.problem.design.starts, average.representatives
        factor = average.problem.evidence.expansion(next(iter(average.outcome.tally.top.models)))
        self._products = factor.T @ factor
        self._mean = np.zeros(len(self._products) - 1)
        for places, columns, estimates in self._fits(sample.models):
            np.add.at(self._mean, columns, np.exp(sample.log_weights[places, None]) * estimates)
        self.seconds_per_model = self.cost(average)

    @staticmethod
    def cost(average: Average) -> float:
        """Its `seconds_per_model`."""
        columns = average.problem.space.count.inclusion @ np.diff(average.problem.design.starts)
        return float(1e-6 + 2e-8 * columns**2 + 2e-11 * columns**3)

    def _fits(self, models: ModelList) -> "list[tuple[Ints, Ints, Floats]]":
        fits = []
        for places, columns in models.by_columns(self._starts):
            ridge, step = 1e-13 * np.eye(columns.shape[1]), per_block(columns.shape[1] ** 2)
            for part in (slice(i, i + step) for i in range(0, len(places), step)):
                own = columns[part]
                products = self._products[own[:, :, None], own[:, None]] + ridge
                estimates = np.linalg.solve(products, self._products[own, -1:])[..., 0]
                fits.append((places[part], own, estimates))
        return fits

    def __call__(self, models: ModelList) -> Floats:
        # ‖X(β - m)‖² = β'X'y - 2β'X'Xm + m'X'Xm, as β solves the normal equations.
        pull, risks = self._products[:-1, :-1] @ self._mean, np.empty(len(models))
        for places, columns, estimates in self._fits(models):
            risks[places] = (estimates * (self._products[columns, -1] - 2 * pull[columns])).sum(1)
        return np.maximum(risks + self._mean @ pull, 0)


class ScreenedScan(Scan):
    """Scan by the quadratic risk, and find the true one only for models that may be the best.

    The true risk is about a multiple of the quadratic one, but the multiple differs by direction.
    So the least is taken, from a step along each term and from all other models that are fitted.
    """

    def __init__(self, average: Average, loss: Loss, runner: Runner, seconds: float) -> None:
        rough = QuadraticRisk(average)
        super().__init__(average, rough, runner, _KEPT)
        self._job, self._runner, self._ratio = _Losses(loss), runner, math.inf
        self._known: dict[tuple[int, ...], float] = {}
        space, likeliest = average.problem.space, {*next(iter(average.outcome.tally.top.models))}
        flips = (sorted(likeliest ^ {term}) for term in range(len(space.names)))
        steps = ModelList.of([sorted(likeliest), *flips])
        steps = steps[np.isfinite(space.log_prior(steps))]
        self._allowance = max(seconds / loss.seconds_per_model, 2 * len(steps) + 16)
        self._fit(Weighted(steps, -rough(steps)))

    def least(self) -> Scored:
        return self._least_of([*self.by_size], math.inf)

    def _fit(self, scored: Weighted) -> None:
        scored = scored[np.flatnonzero([model not in self._known for model in scored.models])]
        step = math.ceil(min(_SECONDS_PER_TASK / self._job.loss.seconds_per_model, len(scored) / 2))
        starts = range(0, len(scored), max(step, 1))
        parts = self._runner.map(self._job, (scored.models[i : i + step] for i in starts))
        risks = -np.concatenate([[], *(part.log_weights for part in parts)])
        self._known.update(zip(scored.models, risks.tolist(), strict=True))
        self._ratio = ((risks + 1e-300) / (1e-300 - scored.log_weights)).min(initial=self._ratio)
        self._allowance -= len(scored)

    def _least_of(self, sizes: list[int], limit: float) -> Scored:
        ranked, start = reduce(add, (self.by_size[size] for size in sizes)), 0
        ranked = ranked.heaviest(len(ranked))
        while True:
            known = ((risk, model) for model, risk in self._known.items() if len(model) in sizes)
            best = min(known, default=NOTHING)
            cut = -_MARGIN * min(best[0], limit) / self._ratio
            end = min(int((ranked.log_weights >= cut).sum()), 2 * start + _FIRST_TRIED)
            if end <= start or self._allowance <= 0:
                lasts = (self.by_size[size].log_weights[_KEPT - 1 :] for size in sizes)
                self.is_complete &= end <= start and all((last < cut).all() for last in lasts)
                return best
            self._fit(ranked[np.arange(start, end)])
            start = end
