"""The components of a Gaussian posterior: each is a model at one value of g."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.evidence.gaussian.fits import Group
from bayesift.evidence.student import StudentMixtures
from bayesift.evidence.thinning import thinned_weights

_HEAVY_MODELS = 256


class Points(NamedTuple):
    """In order of model."""

    model: Ints
    weight: Floats
    s: Floats
    noise: Floats
    degrees: Floats

    @classmethod
    def of(cls, groups: Sequence[Group], weights: Floats, fine: int, coarse: int) -> Self:
        """At most so many points for each of the heavy models, and for each of the rest."""
        is_heavy = np.zeros(len(weights), bool)
        is_heavy[np.argsort(-weights)[:_HEAVY_MODELS]] = True
        parts = []
        for rows, _, conditionals in groups:
            for chosen, count in ((is_heavy[rows], fine), (~is_heavy[rows], coarse)):
                c = conditionals.coarsened(np.flatnonzero(chosen), count)
                model = rows[chosen, None]
                fields = (
                    model,
                    weights[model] * c.probability,
                    1 - c.u,
                    c.noise,
                    c.degrees[:, None],
                )
                parts.append([field.ravel() for field in np.broadcast_arrays(*fields)])
        joined = [np.concatenate(field) for field in zip(*parts, strict=True)]
        order = np.argsort(joined[0], kind="stable")
        return cls(*(field[order] for field in joined))

    def thinned(self, most: int) -> Self:
        """A few that stand for all."""
        weight = thinned_weights(self.weight, most)
        return type(self)._make(field[weight > 0] for field in self._replace(weight=weight))

    def mixtures(self, location: Floats, scale: Floats) -> StudentMixtures:
        """One for each row of two matrices of functions by points."""
        count = len(location)
        starts = np.arange(count + 1) * len(self.weight)
        tiled = np.tile(self.weight, count), np.tile(self.degrees, count)
        return StudentMixtures(starts, location.ravel(), scale.ravel(), *tiled)
