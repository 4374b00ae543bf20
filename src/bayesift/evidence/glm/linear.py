"""The posteriors of linear functions of the coefficients, model by model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from bayesift.arrays import Bools, Floats, Ints, per_block
from bayesift.design import Rows
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.glm.drawing import Drawn
from bayesift.evidence.glm.fits import Group
from bayesift.evidence.student import StudentMixtures
from bayesift.kernels.glm.batch import Posteriors
from bayesift.kernels.glm.bends import BINS, MIDDLE, SHARE, VARIANCE
from bayesift.kernels.glm.predictive import split_all
from bayesift.tally import Moments

_POINT = 1e-140  # The sd of a point mass, so that it can be divided by.
_EDGES = np.append(0, ndtr(np.linspace(-3.3, 3.3, BINS - 1)))  # of a histogram of draws, by rank


class Functions(NamedTuple):
    """Linear functions of the parameters."""

    groups: sparse.csr_array  # [function, group]
    values: Floats  # [function, coordinate of the base or held column]
    offset: Floats


class Normals(NamedTuple):
    """The components of one mixture for each function, in order of function."""

    function: Ints
    model: Ints
    weight: Floats
    mean: Floats
    sd: Floats

    @property
    def starts(self) -> Ints:
        """Function i has the components starts[i] : starts[i + 1]."""
        return np.searchsorted(self.function, np.arange(self.function[-1] + 2))

    def of(self, chosen: Bools) -> "Normals":
        """Some of the functions, numbered anew."""
        kept = Normals._make(field[chosen[self.function]] for field in self)
        return kept._replace(function=np.cumsum(chosen)[kept.function] - 1)

    def quantiles(self, probabilities: Floats) -> Floats:
        """Functions by probabilities."""
        mixtures = self.mixtures()
        return np.column_stack([mixtures.quantile(each) for each in probabilities])

    def mixtures(self) -> StudentMixtures:
        """For their quantiles."""
        degrees, sd = np.full(len(self.mean), np.inf), np.where(self.sd > _POINT, self.sd, 0.0)
        return StudentMixtures(self.starts, self.mean, sd, self.weight, degrees)


class _Projection(NamedTuple):
    mean: Floats  # [model, function]
    variance: Floats
    loadings: Floats  # [model, function, axis]


class Linear:
    """Some fitted models, and the coordinates that lead back to the design's columns."""

    def __init__(self, coordinates: Coordinates, lead: int, groups: Sequence[Group]) -> None:
        self.coordinates, self.lead, self.groups = coordinates, lead, groups
        self.absorbed, self.first = coordinates.groups.shape[1], lead + coordinates.dense.shape[1]
        every = np.concatenate([group.posteriors.columns.ravel() for group in groups])
        self.held = np.flatnonzero(np.bincount(every))

    @property
    def is_normal(self) -> bool:
        """Whether every model is one normal, with no bent axis, draws or absorbed effects."""
        return not (self.absorbed or any(map(_is_skewed, self.groups)))

    def places(self, posteriors: Posteriors) -> Ints:
        """Where each model's coordinates are among the values of `Functions`."""
        own = self.first + np.searchsorted(self.held, posteriors.columns)
        return np.hstack([np.broadcast_to(np.arange(self.first), (len(own), self.first)), own])

    def functions(self, base: sparse.csr_array, own: Floats | float, offset: Floats) -> Functions:
        """From values of the base's columns and of the held ones."""
        c, held = self.coordinates, self.held
        shape, own = np.zeros((len(offset), self.lead)), own - base @ c.slopes[:, held]
        values = np.hstack([shape, base @ c.dense, own / c.scale[held]])
        return Functions(sparse.csr_array(base @ c.groups), values, offset)

    def predictors(self, rows: Rows) -> Functions:
        """The rows' linear predictors."""
        return self.functions(rows.base(), rows.candidates(self.held), rows.offset)

    def block_size(self, copies: int = 1) -> int:
        """How many functions to take at a time."""
        each = sum(
            len(g.rows) * (g.posteriors.axes.shape[1] + 3 * copies * (BINS if _is_skewed(g) else 1))
            for g in self.groups
        )
        return per_block(each + len(self.held))

    def base_functions(self, chosen: Bools | slice = slice(None)) -> Iterator[Functions]:
        """The coefficients of the base's columns, or of some."""
        rows = sparse.eye_array(len(self.coordinates.dense), format="csr")[chosen]
        step = self.block_size()
        for start in range(0, rows.shape[0], step):
            block = rows[start : start + step]
            yield self.functions(block, 0.0, np.zeros(block.shape[0]))

    def _project(self, p: Posteriors, functions: Functions) -> _Projection:
        values = functions.values.T[self.places(p)]
        mean = (p.centre[:, None, self.absorbed :] @ values)[:, 0] + functions.offset
        loadings, noise = p.axes[:, :, self.absorbed :] @ values, np.zeros(1)
        if self.absorbed:
            used = np.unique(functions.groups.indices)
            groups = functions.groups[:, used].T
            mean += p.centre[:, used] @ groups
            loadings += (p.axes[:, :, used].reshape(-1, len(used)) @ groups).reshape(loadings.shape)
            noise = p.noise[:, used] @ groups**2
        variance = np.einsum("maf,maf->mf", loadings, loadings) + noise
        return _Projection(mean, variance, loadings.transpose(0, 2, 1))

    def _own(self, p: Posteriors) -> _Projection:
        """Each model's own candidates, in the data's units."""
        first, units = self.absorbed + self.first, 1 / self.coordinates.scale[p.columns]
        loadings = p.axes[:, :, first:] * units[:, None]
        variance = np.einsum("maf,maf->mf", loadings, loadings)
        return _Projection(p.centre[:, first:] * units, variance, loadings.transpose(0, 2, 1))

    def moments(self, weights: Sequence[Floats]) -> Moments:
        """Of all design columns, given each group's weights."""
        weight, blocks = np.concatenate(weights), []
        for functions in self.base_functions():
            parts = [self._project(p, functions)[:2] for _, p in self.groups]
            mean, variance = map(np.concatenate, zip(*parts, strict=True))
            blocks.append([weight @ mean, weight @ (variance + (mean - weight @ mean) ** 2)])
        return Moments(*np.hstack([*blocks, self._own_moments(weights)]))

    def _own_moments(self, weights: Sequence[Floats]) -> Floats:
        parts = [
            (p.columns, np.repeat(weight, p.columns.shape[1]), *self._own(p)[:2])
            for (_, p), weight in zip(self.groups, weights, strict=True)
        ]
        column, weight, mean, variance = (
            np.concatenate(field, axis=None) for field in zip(*parts, strict=True)
        )

        def average(values: Floats | float) -> Floats:
            return np.bincount(column, weight * values, len(self.coordinates.scale)).astype(float)

        own, absent = average(mean), 1 - average(1.0)
        absent[absent < 1e-13] = 0  # Less is rounding error.
        return np.array([own, average(variance + (mean - own[column]) ** 2) + absent * own**2])

    def normals(self, functions: Functions, weights: Floats) -> Normals:
        """The posterior of each function, over the models."""
        numbers = np.arange(len(functions.offset))
        return _join(
            [_split(g, self._project(g.posteriors, functions), numbers) for g in self.groups],
            weights,
        )

    def own_normals(self, weights: Floats) -> Normals:
        """The posterior of each held column's coefficient, over the models that hold it."""
        return _join(
            [
                _split(g, self._own(g.posteriors), np.searchsorted(self.held, g.posteriors.columns))
                for g in self.groups
            ],
            weights,
        )

    def draws(self, models: Ints, rng: np.random.Generator) -> Floats:
        """One draw of the base's and the held coefficients from each of the given models."""
        effects = np.zeros((len(models), self.absorbed))
        values = np.zeros((len(models), self.first + len(self.held)))
        for group in self.groups:
            rows, p = group
            which = np.flatnonzero(np.isin(models, rows))
            chosen = np.searchsorted(rows, models[which])
            drawn = _draw(group, chosen, rng)
            effects[which] = drawn[:, : self.absorbed]
            values[which[:, None], self.places(p)[chosen]] = drawn[:, self.absorbed :]
        c, own = self.coordinates, values[:, self.first :] / self.coordinates.scale[self.held]
        base = effects @ c.groups.T + values[:, self.lead : self.first] @ c.dense.T
        return np.hstack([base - own @ c.slopes[:, self.held].T, own])


def _is_skewed(group: Group) -> bool:
    return isinstance(group, Drawn) or bool(group.posteriors.bent.any())


def _split(group: Group, projection: _Projection, numbers: Ints) -> Normals:
    mean, variance, loadings = map(np.ascontiguousarray, projection)
    if isinstance(group, Drawn):
        parts = _histograms(mean[..., None] + group.stretch * loadings)
    elif group.posteriors.bent.any():
        parts = np.zeros((*mean.shape, 3, BINS))
        split_all(group.posteriors, mean, variance, loadings, parts)
    else:
        parts = np.stack([np.ones_like(mean), mean, variance], axis=2)[..., None]
    model, function, part = np.nonzero(parts[:, :, SHARE] > 0)
    kept = parts[model, function, :, part]
    numbers = np.broadcast_to(numbers, mean.shape)[model, function]
    sd = np.maximum(np.sqrt(np.maximum(kept[:, VARIANCE], 0.0)), _POINT)
    return Normals(numbers, group.rows[model], kept[:, SHARE], kept[:, MIDDLE], sd)


def _histograms(draws: Floats) -> Floats:
    """Pool the draws of [model, function] in bins, which are finest in the tails."""
    count, draws = draws.shape[2], np.sort(draws)
    starts = np.unique((_EDGES * count).astype(np.int64))
    sizes = np.diff(starts, append=count)
    middles = np.add.reduceat(draws, starts, axis=2) / sizes
    squares = np.add.reduceat((draws - middles.repeat(sizes, axis=2)) ** 2, starts, axis=2)
    return np.stack(np.broadcast_arrays(sizes / count, middles, squares / sizes), axis=2)


def _join(parts: Sequence[Normals], weights: Floats) -> Normals:
    function, model, share, mean, sd = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(function, kind="stable")
    weight = np.maximum(share * weights[model], 1e-300)
    return Normals(function[order], model[order], weight[order], mean[order], sd[order])


def _draw(group: Group, models: Ints, rng: np.random.Generator) -> Floats:
    p = group.posteriors
    if isinstance(group, Drawn):
        axes = rng.integers(p.axes.shape[1], size=len(models))
        result = p.centre[models] + group.stretch * p.axes[models, axes]
    else:
        result = _along_axes(p, models, rng)
    noise = np.sqrt(p.noise[models])
    result[:, : noise.shape[1]] += noise * rng.standard_normal(noise.shape)
    return result


def _along_axes(p: Posteriors, models: Ints, rng: np.random.Generator) -> Floats:
    result = p.centre[models]
    for axis in range(p.axes.shape[1]):
        z, bent = rng.standard_normal(len(models)), np.flatnonzero(p.bent[models] > axis)
        if len(bent):
            below = p.bins[models[bent], axis, SHARE, :-1].cumsum(axis=1)
            chosen = p.bins[models[bent], axis, :, (below < rng.random((len(bent), 1))).sum(axis=1)]
            z[bent] = chosen[:, MIDDLE] + np.sqrt(3 * chosen[:, VARIANCE]) * rng.uniform(
                -1, 1, len(bent)
            )
        result += z[:, None] * p.axes[models, axis]
    return result
