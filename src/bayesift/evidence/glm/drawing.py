"""Replace a model's bent axes with draws, where those axes depend on one another.

With few events for its columns, or under separation, a posterior fills a cone. Independent axes
would miss its far end, and would combine into coefficients that the likelihood rules out.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.evidence.glm.fits import Group, fit
from bayesift.kernels.glm.batch import Posteriors
from bayesift.kernels.glm.scorer import LaplaceScorer
from bayesift.kernels.glm.slices import Slicer, sweep

_FEWEST, _MOST = 8, 4096  # draws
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


def draw(
    group: Group, probabilities: Floats, new_scorer: Callable[[int], LaplaceScorer], seed: int
) -> Iterator[Drawn]:
    """Draw each model about as often as it is probable. Those with as many draws come together."""
    wanted = np.clip(2 * _MOST * probabilities[group.rows], _FEWEST, _MOST)
    counts = 2 ** np.ceil(np.log2(wanted)).astype(int)
    for count in np.unique(counts).tolist():
        rows, posteriors = group.select(np.flatnonzero(counts == count))
        drawn = [
            _drawn(new_scorer(len(columns)), np.sort(columns), count, seed)
            for columns in posteriors.columns
        ]
        yield Drawn(rows, Posteriors._make(map(np.concatenate, zip(*drawn, strict=True))))


def _drawn(scorer: LaplaceScorer, columns: Ints, count: int, seed: int) -> Posteriors:
    """A cold fit and a seed of its own give a model the same draws in any company."""
    normal, bent = (fit(scorer, columns[None], np.zeros(1), depth)[1] for depth in (0, math.inf))
    data, work, u = scorer.data, scorer.work, float(normal.u[0])
    groups, rng = len(data.mass), np.random.default_rng([seed, *columns])
    shape, own = slice(groups, groups + data.lead), slice(groups + len(data.base), None)

    # The chain works in the fit's basis. It holds the shape still, as that is known already.
    triangle = work.triangle[: len(columns), : len(columns)]
    point, axes = normal.centre[0].copy(), bent.axes[0].copy()
    point[own], axes[:, own] = point[own] @ triangle, axes[:, own] @ triangle
    point[shape], axes[:, shape] = work.parameters[shape], 0.0
    stream = rng.integers(2**64, size=1, dtype=np.uint64)
    slicer = Slicer(scorer, u / (1 - u) if u < 1 else 0.0, point, stream)
    draws = _sample(slicer, axes, groups, count)

    draws[:, own] = draws[:, own] @ np.linalg.inv(triangle) * (u < 1)
    spread = np.linalg.norm(normal.axes[0, :, shape]) * rng.permutation(np.resize([-1, 1], count))
    draws[:, shape] = normal.centre[:, shape] + spread[:, None]
    centre, none = draws.mean(axis=0), np.zeros((1, groups))
    return normal._replace(
        centre=centre[None],
        axes=(draws - centre)[None] / math.sqrt(count),
        noise=none,
        lift=none,
        doubt=bent.doubt,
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
