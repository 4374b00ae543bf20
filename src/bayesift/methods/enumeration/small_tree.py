"""Walk a small tree breadth-first in NumPy, which takes far less time than compiling the kernel.

Nodes lie along the last axis. Deciding a term appends the nodes that hold it to those that do not,
so bit t of a leaf's number says whether it holds term t. The factors are updated as in
`kernels.triangle`, and the moments pass back up by the recurrence of `kernels.levels`.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Bools, Floats, Ints
from bayesift.evidence.tabulate import interpolate
from bayesift.kernels.stack import Sums, Tree
from bayesift.methods.enumeration.plan import PartTask
from bayesift.methods.enumeration.tree import WHOLE, Part, TreePlan
from bayesift.model_list import ModelList
from bayesift.tally import SAMPLE_SIZE, Tally, Weighted


class SmallTreePlan(TreePlan):
    """For a space in which no term needs another. It is one region."""

    def parts(self) -> Iterator[tuple[Part, float]]:
        yield WHOLE, 1.0

    def warm_up(self) -> None:
        """There is nothing to compile."""

    def __call__(self, task: PartTask[Part], stop: Bools) -> Tally:
        tree, rules, prior, p = self.tree, self.rules, self.rules.prior, len(self.tree.order)
        sizes, columns = self._sums(np.ones(p, np.int64)), self._sums(rules.width)
        rss, is_independent, pivots = _descend(tree)
        is_model = is_independent & (sizes <= rules.max_terms) & (columns <= tree.max_columns)
        if len(exact := np.flatnonzero(is_model & (rss < tree.tolerance[0] ** 2))):
            raise self.evidence.exact_fit(next(iter(self._models(exact[:1]))))

        wald = tree.degrees / np.maximum(rss, tree.tolerance[0] ** 2) - tree.degrees
        log_b, first, second, variance = interpolate(self.table, columns, wald)
        log_prior = self.log_prior_by_size(p + 1)[sizes] + self._sums(prior.if_in - prior.if_out)
        log_weights = np.where(is_model, log_prior + log_b, -np.inf)
        shift = log_weights.max()
        weights = np.exp(log_weights - max(shift, -1e300))
        inclusion, moments = _ascend(pivots, weights, -first, second, variance)

        def heaviest(count: int, keys: Floats) -> Weighted:
            leaves = np.argpartition(-keys, min(count, len(keys)) - 1)[:count]
            return Weighted(self._models(leaves), log_weights[leaves])

        draws = self._sums(tree.draws) + tree.draws[-1]
        top = heaviest(self.keeping.top, log_weights)
        sample = heaviest(SAMPLE_SIZE + 1, log_weights - np.log(draws - np.floor(draws)))
        by_term, by_size = inclusion[np.argsort(tree.order)], np.bincount(sizes, weights) * 1.0
        sums = Sums(by_term, by_size, np.array([shift]), -np.inf)
        return self.tally(weights.sum(), sums, *moments, top, sample)

    def _sums(self, by_term: NDArray[Any]) -> NDArray[Any]:
        """For each leaf, the sum over its terms."""
        sums = np.zeros(1, by_term.dtype)
        for term in self.tree.order:
            sums = np.concatenate([sums, sums + by_term[term]])
        return sums

    def _models(self, leaves: Ints) -> ModelList:
        holds = leaves[:, None] >> np.arange(len(self.tree.order)) & 1
        return ModelList.from_unsorted(np.where(holds, self.tree.order, -1))


def _descend(tree: Tree) -> tuple[Floats, Bools, list[list[Floats]]]:
    """Each leaf's RSS and whether it has full rank, and each term's columns' l and 1/pivot."""
    factor, is_independent = tree.factor[:, :, None].copy(), np.ones(1, bool)
    pivots: list[list[Floats]] = []
    for high, low in itertools.pairwise(tree.undecided + 1):
        taken, may_take, own = factor[:low, :low].copy(), is_independent.copy(), list[Floats]()
        for k in range(low, high):
            may_take &= np.abs(factor[k, k]) > tree.tolerance[k]
            inverse = may_take / np.where(may_take, factor[k, k], 1.0)
            own.append(np.vstack([factor[:k, k] * inverse, inverse]))
        for k in range(high - 1, low - 1, -1):
            _leave_out(factor, k)
        factor = np.concatenate([factor[:low, :low], taken], axis=2)
        is_independent = np.concatenate([is_independent, may_take])
        pivots.append(own)
    return factor[0, 0] ** 2, is_independent, pivots


def _leave_out(factor: Floats, last: int) -> None:
    for j in range(last - 1, -1, -1):
        kept, spare = factor[: j + 1, j], factor[: j + 1, last]
        length = np.sqrt(kept[j] ** 2 + spare[j] ** 2)
        is_zero = length == 0
        cosine, sine = (kept[j] + is_zero) / (length + is_zero), spare[j] / (length + is_zero)
        kept[:], spare[:] = cosine * kept + sine * spare, cosine * spare - sine * kept


def _ascend(
    pivots: list[list[Floats]], mass: Floats, first: Floats, second: Floats, variance: Floats
) -> tuple[Floats, tuple[Floats, Floats, float]]:
    """Each term's mass, and T, U and V at the root, from the leaves' weights and moments."""
    first, second, variance = (mass * first)[None], (mass * second)[None, None], mass * variance
    inclusion = []
    for own in reversed(pivots):
        half, low, high = len(mass) // 2, len(first), len(own[-1])
        t, u = np.zeros((high, half)), np.zeros((high, high, half))
        t[:low], u[:low, :low] = first[:, half:], second[:, :, half:]
        for k, column in enumerate(own, low):
            l, inverse = column[:k], column[k]
            t[k] = -(l * t[:k]).sum(axis=0)
            u[k, :k] = u[:k, k] = -(u[:k, :k] * l).sum(axis=1)
            u[k, k] = variance[half:] * inverse**2 - (l * u[k, :k]).sum(axis=0)
        t[:low] += first[:, :half]
        u[:low, :low] += second[:, :, :half]
        inclusion.append(mass[half:].sum())
        mass, variance = mass[:half] + mass[half:], variance[:half] + variance[half:]
        first, second = t, u
    return np.array(inclusion[::-1]), (first[:, 0], second[:, :, 0], float(variance[0]))
