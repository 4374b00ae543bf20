"""Describe a model by draws from its exact posterior."""

import math
from collections.abc import Iterator

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.evidence.glm.fits import ALL_BENDING, Group, fit
from bayesift.kernels.glm.batch import Posteriors
from bayesift.kernels.glm.scorer import LaplaceScorer
from bayesift.kernels.glm.slices import Slicer, sweep

_PRIOR_DRAWS = 4  # what the last axes count for, in draws for each axis
_WARM_UP = (16, 8)  # uncounted runs, each this many times shorter, after which axes are renewed


class Drawn(Group):
    """Each axis is one of S draws, less the centre and over √S, which gives the right moments."""

    @property
    def stretch(self) -> float:
        """The multiple of an axis that leads from the centre to its draw."""
        return math.sqrt(self.posteriors.axes.shape[1])

    def points(self) -> Iterator[Group]:
        """For each model, its draws as models with no spread."""
        p = self.posteriors
        flat = Group(self.rows, p._replace(axes=np.zeros_like(p.axes[:, :1])))
        for model, axes in enumerate(p.axes):
            copies = flat.select(np.full(len(axes), model))
            copies.posteriors.centre[:] += self.stretch * axes
            yield copies


def draw(scorer: LaplaceScorer, columns: Ints, count: int, seed: int) -> Posteriors:
    """For a `Drawn`. With a new scorer, a model gets the same draws in any company."""
    bent = fit(scorer, columns[None], np.zeros(1), ALL_BENDING)[1]
    data, work, u = scorer.data, scorer.work, float(bent.u[0])
    groups, rng = len(data.mass), np.random.default_rng([seed, *columns])
    shape, own = slice(groups, groups + data.lead), slice(groups + len(data.base), None)

    # The chain works in the fit's basis. It holds the shape still, as that is known already.
    triangle = work.triangle[: len(columns), : len(columns)]
    point, axes = bent.mode[0].copy(), bent.axes[0].copy()
    point[own], axes[:, own] = point[own] @ triangle, axes[:, own] @ triangle
    axes[:, shape] = 0.0
    stream = rng.integers(2**64, size=1, dtype=np.uint64)
    slicer = Slicer(scorer, u / (1 - u) if u < 1 else 0.0, point, stream)
    draws = _sample(slicer, axes, groups, count)

    draws[:, own] = draws[:, own] @ np.linalg.inv(triangle) * (u < 1)
    spread = np.linalg.norm(bent.axes[0, :, shape]) * rng.permutation(np.resize([-1, 1], count))
    draws[:, shape] = bent.centre[:, shape] + spread[:, None]
    centre = draws.mean(axis=0)
    return bent._replace(
        centre=centre[None],
        axes=(draws - centre)[None] / math.sqrt(count),
        noise=np.zeros((1, groups)),
        bent=np.zeros(1, np.int64),
        bins=bent.bins[:, :0],
    )


def _sample(slicer: Slicer, axes: Floats, groups: int, count: int) -> Floats:
    """Move along the principal axes of the draws so far, which the last axes hold back a little.

    The absorbed effects do not count towards those axes, but follow them.
    """
    rank = len(axes) - 1 - slicer.scorer.data.lead
    for length in (*(3 + count // share for share in _WARM_UP), count):
        turns = np.linalg.svd(axes[:, groups:], full_matrices=False).U
        axes, draws = turns[:, :rank].T @ axes, np.empty((length, len(slicer.point)))
        sweep(slicer, axes, draws)
        axes = np.vstack([draws - draws.mean(axis=0), axes * math.sqrt(_PRIOR_DRAWS * rank)])
        axes /= math.sqrt(length - 1 + _PRIOR_DRAWS * rank)
    return draws
