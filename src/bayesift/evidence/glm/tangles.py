"""Find the models that bent axes describe badly, and describe them otherwise.

With few events for its columns, or under separation, a posterior fills a cone. Independent axes
miss its far end, and combine into coefficients that the likelihood rules out. Such a model is
called *tangled*.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from bayesift.arrays import Floats, Ints, per_block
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
_FEWEST_EVENTS, _AMPLE_EVENTS = 2, 10  # to a column
_MOST_MISS = 0.1  # of the total response, as a share of it
_MOST_EXCESS = 1.0  # Under a shape and with many columns, exact means exceed that total by half.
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
        p, has_shape = group.posteriors, self.likelihood.has_shape
        slopes = p.axes.shape[1] - 2 - p.detached  # Less the axes for the intercept and for g.
        is_tangled = (self.events < _FEWEST_EVENTS * slopes) & (not has_shape)
        if self._affordable(group) >= _MANY:
            is_tangled |= p.tangle > _MOST_TANGLE
        elif self.events < _AMPLE_EVENTS * p.axes.shape[1]:
            # Among more events a tangle concerns few rows, and a short run would blur all the rest.
            is_tangled |= p.tangle > 2 * _MOST_TANGLE
        rest = group.select(~is_tangled)
        is_tangled[~is_tangled] = self._misses(rest) > _MOST_MISS * (1 + has_shape)
        return group.select(~is_tangled), group.select(is_tangled)

    def spreads(self, tangled: Group, probabilities: Floats, new: NewScorer) -> Iterable[Group]:
        """For intervals and draws. Exact effects under a shape could not be `lowered`."""
        is_kept = self.likelihood.has_shape and len(self.data.mass)
        return [tangled] if is_kept else self._drawn(tangled, probabilities, new)

    def centres(
        self, settled: Group, tangled: Group, probabilities: Floats, new: NewScorer
    ) -> list[Group]:
        """For mean responses. A light model's come from its bent axes, or else from its mode.

        Under a shape every model's do, since the posterior's own can be vast or infinite.
        """
        has_shape = self.likelihood.has_shape
        is_drawn = (probabilities[tangled.rows] >= _LIGHT) & (not has_shape)
        drawn = self._drawn(tangled.select(is_drawn), probabilities, new)
        rest = tangled.select(~is_drawn)
        is_off = self._misses(rest) > (_MOST_EXCESS if has_shape else _MOST_MISS)
        bent, modes = rest.select(~is_off), rest.select(is_off).at_modes()
        return [settled.lowered(), bent.lowered(), *drawn, modes]

    def _misses(self, group: Group) -> Floats:
        """Of the total response, as a share of the events. Only bent models can be far off.

        Under a canonical link and a flat intercept, exact means add up to that total.
        """
        result = np.zeros(len(group.rows))
        if len(bent := np.flatnonzero(group.posteriors.bent)):
            result[bent] = np.abs(self._totals(group.select(bent)) - self.total) / self.events
        return result

    def _totals(self, group: Group) -> Floats:
        linear = Linear(self.coordinates, self.data.lead, [group.lowered()])
        result = np.zeros(len(group.rows))
        for rows in self.design.rows().blocks(per_block(len(result))):
            counts = sizes(rows) * rows.frequencies
            result += counts @ np.minimum(mean_matrix(self.likelihood, linear, rows), 1e200)
        return result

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
