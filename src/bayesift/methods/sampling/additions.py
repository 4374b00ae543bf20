"""Estimate the inclusion of all plain terms at once from a few draws, by matrix products.

Let a draw M count for each base B among itself and M less one term of a set A. Base B is then
counted in proportion to Z(B) = π(B) + Σ π(B + t), over the t in A that it lacks. So the sum of
π(B + j) / Z(B) over a draw's bases is unbiased for the inclusion of any term j. Unlike the
probability given all other terms, it credits a term that could stand in for one of A.
"""

from collections.abc import Iterator

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design.limits import pieces
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.evidence.tabulate import interpolate
from bayesift.kernels.rules import Rules
from bayesift.kernels.sampling.additions import Bases, add_odds
from bayesift.kernels.simd import LANES
from bayesift.methods.subspace import SPARSE_ROOM
from bayesift.model_list import ModelList
from bayesift.model_space import SubsetSpace
from bayesift.model_space.graph import is_linked

_AT_ONCE = 64  # models that share a pass over the data


def is_plain(rules: Rules) -> Bools:
    """Whether each term is one column, with no parents or children."""
    return (rules.width == 1) & ~is_linked(rules)


class Additions:
    """For an evidence whose log B gains `offsets` by term. Other terms than plain ones get 0."""

    def __init__(self, evidence: SmoothEvidence, space: SubsetSpace, offsets: Floats) -> None:
        self.evidence, self.space, self.starts = evidence, space, evidence.design.starts
        self.factor, self.is_plain = evidence.design.reduction.factor, is_plain(space.rules)
        self.leans = space.rules.prior.if_in - space.rules.prior.if_out + offsets

    def sums(self, models: ModelList, weights: Floats, exchanged: Ints) -> Floats:
        """By term, the weighted sums of the models' estimates and of their squares."""
        sums = np.zeros((2, self.starts[-1]))
        leans = np.full(self.starts[-1], -np.inf)
        leans[self.starts[:-1][self.is_plain]] = self.leans[self.is_plain]
        exchanged = self.starts[exchanged[self.is_plain[exchanged]]]
        for start in range(0, len(models), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            self._add(models[some], weights[some], exchanged, leans, sums)
        return sums[:, self.starts[:-1]]

    def _add(
        self, models: ModelList, weights: Floats, exchanged: Ints, leans: Floats, sums: Floats
    ) -> None:
        columns = [np.empty(0, np.int64)] * len(models)
        for rows, matrix in models.by_columns(self.starts):
            for row, own in zip(rows, matrix, strict=True):
                columns[row] = own
        held, size = np.unique(np.concatenate(columns)), max(map(len, columns))
        vectors = self.factor[:, np.append(held, -1)].T
        room = max(SPARSE_ROOM, 1 << size.bit_length())  # as the chains have, to share their table
        table, work = self.evidence.table(room), np.zeros(room * LANES)
        degrees = float(self.evidence.dimensions.degrees)

        def odds(bases: list[Bases], chosen: Ints | slice) -> Iterator[tuple[Floats, Floats]]:
            count = len(own := leans[chosen])
            products = np.zeros((len(vectors), -(-count // LANES) * LANES))
            products[:, :count] = vectors @ self.factor[:, chosen]
            own = np.append(own, np.full(products.shape[1] - count, -np.inf))
            for each in bases:
                by_base, by_column = np.zeros(len(each.rss)), np.empty(len(own))
                add_odds(table, degrees, each, products, own, by_base, by_column, work)
                yield by_base, by_column[:count]

        gram, probes = vectors @ vectors.T, self._priors(models)
        bases = [_bases(gram, np.searchsorted(held, own)) for own in columns]
        sizes = np.concatenate([np.append(np.full(len(c), len(c) - 1), len(c)) for c in columns])
        logs = interpolate(table, sizes, degrees * (1 / np.concatenate([b.rss for b in bases]) - 1))
        levels = np.split(logs[0], np.cumsum([len(each.rss) for each in bases]))
        for own, each, level, (entering, leaving) in zip(
            columns, bases, levels, probes, strict=False
        ):
            lost = np.where(np.isin(own, exchanged), leans[own], np.inf)
            each.shifts[:] = np.append(-lost, entering) - level[-1]
            level += np.append(leaving - lost, 0.0) - level[-1]  # now log π(B) / π(M)
        for each, level, (by_base, _) in zip(bases, levels, odds(bases, exchanged), strict=False):
            each.shifts[:] -= np.log(np.maximum(np.exp(level.clip(max=300)) + by_base, 1))
        for piece in pieces(len(leans), len(vectors), least=4096):
            for weight, (_, by_column) in zip(weights, odds(bases, piece), strict=True):
                sums[0, piece] += weight * by_column
                sums[1, piece] += weight * by_column**2

    def _priors(self, models: ModelList) -> Floats:
        """By model, what a plain term adds to log P as it enters and leaves, but for its lean."""
        plain, prior = np.flatnonzero(self.is_plain), self.space.rules.prior
        changed, leans = [], []
        for model in models:
            new = next((term for term in plain[: len(model) + 1] if term not in model), plain[0])
            old = next((term for term in model if self.is_plain[term]), new)
            changed += [model, {*model} ^ {new}, {*model} ^ {old}]
            leans += [(new, old)]
        logs = self.space.log_prior(ModelList.of(changed)).reshape(-1, 3)
        own = prior.if_in[leans] - prior.if_out[leans]
        return np.asarray(logs[:, 1:] - logs[:, :1] + own * [-1, 1])


def _bases(gram: Floats, rows: Ints) -> Bases:
    """The response is the last in `gram`. The ridge only keeps a singular matrix invertible."""
    inverse = np.linalg.inv(gram[np.ix_(rows, rows)] + 1e-15 * np.eye(len(rows)))
    slopes = inverse @ gram[rows, -1]
    rss = max(1 - slopes @ gram[rows, -1], 1e-15) + np.append(slopes**2 / inverse.diagonal(), 0)
    return Bases(rows, inverse, slopes, rss, np.zeros(len(rss)))
