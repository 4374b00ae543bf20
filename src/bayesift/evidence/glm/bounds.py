"""Bound the Bayes factors of all models that lie within a larger one, from its fit alone.

log B is the peak of the log density, plus a term in the number of columns, less ½ log det H, where
H is minus the Hessian at the model's mode. No model's peak is above that of a model that holds it.
A criterion has no determinant, so that is all. Otherwise H is at least the prior's precision.

More is known if log w, for each row's weight w, changes no faster than its predictor d. Let the
smaller model's d differ from the larger's by t in size, and let v be the variance of d. Then its
peak is lower by at least Σ w (exp(-t) + t - 1), and by Jensen's inequality its log det H is at most
Σ w v t under what it would be with the larger's weights. The worst t is found for each row.
"""

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.evidence.glm.laplace import Laplace, NoModeError, shrinkage_table
from bayesift.evidence.tabulate import interpolate
from bayesift.priors.base import Criterion

_MOST_VARIANCE = 1.9  # At 2 the worst t is infinite. Such a row's weight is taken as 0.


class Bounds:
    """For one thread."""

    def __init__(self, laplace: Laplace) -> None:
        self.laplace, self._finder = laplace, laplace.peak_finder()
        data, likelihood = laplace.data, laplace.likelihood
        self._has_rows = likelihood.has_steady_weights and not len(data.mass)
        is_proper = not (data.extras or len(data.mass)) and (
            data.base_precision or not len(data.base)
        )
        self.exist = likelihood.is_concave and bool(
            isinstance(laplace.prior, Criterion) or self._has_rows or is_proper
        )

    def peak(self, columns: Ints) -> float:
        """Of a model's log density, less what log B is measured from. Infinite if it has none."""
        if len(columns) > self.laplace.most_columns:
            return np.inf
        try:
            value = float(self._finder(columns[None])[0][0])
        except NoModeError:
            return np.inf
        return value if value > -np.inf else np.inf

    def within(self, columns: Ints) -> Floats:
        """At least log B of each model that has only some of these columns, by their number."""
        laplace, peak, counts = self.laplace, self.peak(columns), np.arange(len(columns) + 1)
        if peak == np.inf:
            return counts + peak
        if isinstance(laplace.prior, Criterion):
            return peak - counts * laplace.prior.penalty(laplace.dimensions.observations)
        if laplace.has_density:
            return peak + self._volumes(len(columns)) + counts * np.log(laplace.data.precision) / 2
        table = shrinkage_table(laplace.prior, laplace.dimensions, laplace.most_columns)
        at_no_effect = interpolate(table, counts, np.zeros(len(counts)))[0] + table.knee[counts] / 2
        return np.asarray(peak + self._volumes(len(columns))[0] + at_no_effect)

    def _volumes(self, count: int) -> Floats:
        """At least -½ log det H less the fall of the peak, by the number of candidate columns."""
        data, work = self.laplace.data, self._finder.work
        base = len(data.base)
        precision = np.repeat([data.base_precision, data.precision], [base, count])
        if not self._has_rows:
            logs = np.log(precision[: base + count * self.laplace.has_density])
            return -(logs[:base].sum() + np.append(0, logs[base:].cumsum())) / 2
        x, weight = work.basis[: base + count], work.at.weight.copy()
        while True:
            try:
                factor = np.linalg.cholesky((x * weight) @ x.T + np.diag(precision))
            except np.linalg.LinAlgError:
                return np.full(count + 1, np.inf)
            variance = ((np.linalg.inv(factor) @ x) ** 2).sum(axis=0) * (weight > 0)
            if variance.max() < _MOST_VARIANCE:
                break
            weight[variance >= _MOST_VARIANCE] = 0.0
        worst = weight @ (variance / 2 + (1 - variance / 2) * np.log1p(-variance / 2))
        # In orthonormal coordinates, k columns have at least the product of the k least roots.
        roots = np.linalg.svd(factor[base:, base:], compute_uv=False)[::-1]
        logs = np.log(factor.diagonal()[:base]).sum() + np.append(0, np.log(roots).cumsum())
        return np.asarray(worst - logs)
