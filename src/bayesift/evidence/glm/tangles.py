"""Find the models that bent axes describe badly, and describe them otherwise.

With few events for its columns, or under separation, a posterior fills a cone. Independent axes
miss its far end, and combine into coefficients that the likelihood rules out. Such a model is
called *tangled*.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from bayesift.arrays import Bools, Floats, Ints, per_block
from bayesift.design import Design
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.glm.drawing import Drawn, draw
from bayesift.evidence.glm.fits import Group
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.evidence.glm.linear import Linear
from bayesift.evidence.glm.means import mean_matrix
from bayesift.kernels.glm.batch import Posteriors
from bayesift.kernels.glm.scorer import LaplaceScorer
from bayesift.kernels.glm.state import Data

_MOST_TANGLE = 2.0
_MOST_MISS = 0.2  # of the total response, as a share of it
_AMPLE = 10  # With so many events a column, Laplace's normal cannot miss by that much.
_FEWEST, _FEW, _MANY, _MOST = 8, 512, 2048, 4096  # draws
_EFFORT = 2e8  # draws × rows × columns: a few seconds
_LIGHT = 0.01  # a probability

NewScorer = Callable[[int], LaplaceScorer]


class Tangles:
    """For one evidence. It remembers the longer runs of draws, but does not pickle them."""

    def __init__(
        self,
        design: Design,
        likelihood: Likelihood,
        coordinates: Coordinates,
        data: Data,
        seed: int,
    ) -> None:
        self.design, self.likelihood, self.coordinates = design, likelihood, coordinates
        self.data, self.seed, self.total = data, seed, float(data.counts @ data.y)
        others = data.counts.sum() - self.total if likelihood.is_proportion else np.inf
        self.events = min(self.total, others)  # of the rarer outcome
        self._known: dict[tuple[int, ...], Posteriors] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_known": {}}

    def split(self, group: Group) -> tuple[Group, Group]:
        """The models that may stay as they are, and the tangled ones."""
        p, size = group.posteriors, group.posteriors.axes.shape[1]
        # With many rows a tangle concerns few of them, and a short run would blur all the rest.
        is_tangled = (p.tangle > _MOST_TANGLE) & (self._affordable(group) >= _MANY)
        is_sparse = not self.likelihood.has_shape and self.events < _AMPLE * size
        if len(unsure := np.flatnonzero(((p.bent > 0) | is_sparse) & ~is_tangled)):
            is_tangled[unsure] = self._misses_total(group.select(unsure))
        return group.select(~is_tangled), group.select(is_tangled)

    def spreads(self, tangled: Group, probabilities: Floats, new: NewScorer) -> Iterable[Group]:
        """For intervals and draws. Exact effects under a shape could not be `lowered`."""
        is_kept = self.likelihood.has_shape and len(self.data.mass)
        return [tangled] if is_kept else self._drawn(tangled, probabilities, new)

    def centres(self, tangled: Group, probabilities: Floats, new: NewScorer) -> Iterable[Group]:
        """For mean responses. The mode gives them as well as a hundred draws do.

        Under a shape it must, since the posterior's own are then vast or infinite.
        """
        is_drawn = (probabilities[tangled.rows] >= _LIGHT) & (not self.likelihood.has_shape)
        drawn = self._drawn(tangled.select(is_drawn), probabilities, new)
        return [*drawn, tangled.select(~is_drawn).at_modes()]

    def _misses_total(self, group: Group) -> Bools:
        """Under a canonical link and a flat intercept, exact means add up to the responses."""
        linear = Linear(self.coordinates, self.data.lead, [group.lowered()])
        found = np.zeros(len(group.rows))
        for rows in self.design.rows().blocks(per_block(len(found))):
            counts = sizes(rows) * rows.frequencies
            found += counts @ np.minimum(mean_matrix(self.likelihood, linear, rows), 1e200)
        return np.abs(found - self.total) > _MOST_MISS * self.events

    def _affordable(self, group: Group) -> float:
        return _EFFORT / (len(self.data.y) * group.posteriors.axes.shape[1])

    def _drawn(self, group: Group, probabilities: Floats, new: NewScorer) -> Iterator[Drawn]:
        """Draw each model about as often as it is probable. Equal counts make a group."""
        most = np.clip(self._affordable(group), _FEW, _MOST)
        wanted = np.clip(2 * most * probabilities[group.rows], _FEWEST, most)
        counts = 2 ** np.ceil(np.log2(wanted)).astype(int)
        for count in np.unique(counts).tolist():
            rows, posteriors = group.select(counts == count)
            parts = [self._draws(np.sort(columns), count, new) for columns in posteriors.columns]
            yield Drawn(rows, Posteriors._make(map(np.concatenate, zip(*parts, strict=True))))

    def _draws(self, columns: Ints, count: int, new: NewScorer) -> Posteriors:
        key = (count, *columns.tolist())
        draws = self._known.get(key) or draw(new(len(columns)), columns, count, self.seed)
        if count >= _FEW:
            self._known[key] = draws
        return draws
