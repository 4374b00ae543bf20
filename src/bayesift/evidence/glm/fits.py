"""Run the compiled fits, and keep what they find."""

from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.glm.batch import Batch, Bending, Posteriors, fit_batch
from bayesift.kernels.glm.bends import BINS
from bayesift.kernels.glm.scorer import LaplaceScorer
from bayesift.kernels.glm.survey import Survey

NO_BENDING, ALL_BENDING = Bending(0.0, np.inf), Bending(np.inf, -np.inf)


class Group(NamedTuple):
    """The posteriors of models of one size, and their rows in the list that they came from."""

    rows: Ints
    posteriors: Posteriors

    def select(self, chosen: Ints | Bools) -> Self:
        """Some of the models."""
        posteriors = Posteriors._make(each[chosen] for each in self.posteriors)
        return type(self)(self.rows[chosen], posteriors)

    def lowered(self) -> Self:
        """With absorbed effects whose mean responses are those at their modes.

        Under a shape, the posterior of a level with few rows has a vast or infinite mean.
        """
        centre, lift = self.posteriors.centre.copy(), self.posteriors.lift
        centre[:, : lift.shape[1]] -= lift
        return type(self)(self.rows, self.posteriors._replace(centre=centre))

    def at_modes(self) -> "Group":
        """As points, with no spread."""
        p = self.posteriors
        flat = {name: np.zeros_like(getattr(p, name)) for name in ("axes", "noise", "lift", "bent")}
        return Group(self.rows, p._replace(centre=p.mode, **flat))


class NoModeError(ArithmeticError):
    """The fit of some columns did not converge."""

    def __init__(self, columns: Ints) -> None:
        self.columns = columns


def fit(
    scorer: LaplaceScorer,
    columns: Ints,
    log_prior: Floats | None = None,
    bending: Bending = NO_BENDING,
) -> tuple[Floats, Posteriors]:
    """The log Bayes factors of a matrix of columns and, given log priors, the posteriors."""
    groups, size = len(scorer.data.mass), len(scorer.data.base) + columns.shape[1]
    count, logs = 0 if log_prior is None else len(columns), np.zeros(len(columns))
    columns = np.ascontiguousarray(columns, np.int64)
    out = Posteriors(
        columns=columns[:count].copy(),
        mode=np.zeros((count, groups + size)),
        centre=np.zeros((count, groups + size)),
        axes=np.zeros((count, size + 1, groups + size)),
        noise=np.zeros((count, groups)),
        lift=np.zeros((count, groups)),
        u=np.zeros(count),
        bent=np.zeros(count, np.int64),
        detached=np.zeros(count, np.int64),
        tangle=np.zeros(count),
        doubt=np.zeros(count),
        bins=np.empty((count, size * (bending.depth > 0), 3, BINS)),
    )
    prior = np.zeros(len(logs)) if log_prior is None else log_prior
    failed = fit_batch(Batch(scorer, Survey.of(scorer.work), out), columns, prior, bending, logs)
    if failed >= 0:
        raise NoModeError(columns[failed])
    return logs, out._replace(bins=out.bins[:, : out.bent.max(initial=0)].copy())
