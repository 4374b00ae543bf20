"""Find the nodes that hold the posterior, before a tree or a sampler is run on them.

Likely models may have variances far from the base model's, and from each other's. So models and
nodes are climbed together from several starts, and the search for models goes on at each node that
is reached from there.
"""

from collections import deque

import numpy as np

from bayesift.arrays import Floats
from bayesift.evidence.base import Space
from bayesift.evidence.covariance.lattice import DEPTH, Integrands, Lattice, Node
from bayesift.evidence.gaussian.fits import least_squares
from bayesift.model_list import ModelList

Model = tuple[int, ...]

_MOST_ADDED = 64  # terms that are tried at each step
_CLEAR = 3.0  # a t statistic


def likely_nodes(lattice: Lattice, space: Space) -> list[Node]:
    """The most probable first."""
    pilot, corners = _Pilot(lattice, space), lattice.corners()
    starts = [*((corner, ()) for corner in corners), *pilot.from_full_model()]
    queue = deque(dict.fromkeys(pilot.summit(*start) for start in starts))
    masses: dict[Node, float] = {}
    seen: set[tuple[Node, Model]] = set()
    top = max(pilot.search(*summit)[1] for summit in queue)
    while queue:
        node, model = queue.popleft()
        if lattice.part(node):
            model, mass = pilot.search(node, model)
            masses[node], top = max(mass, masses.get(node, mass)), max(mass, top)
            # A mode that is second at this node may be first at the next.
            if mass > top - DEPTH and (node, model) not in seen:
                seen.add((node, model))
                queue.extend((other, model) for other in lattice.around(node))
    ranked = sorted(masses, key=lambda node: -masses[node])
    return [node for node in ranked if masses[node] >= top - DEPTH]


class _Pilot:
    def __init__(self, lattice: Lattice, space: Space) -> None:
        self._lattice, self._space, self._starts = lattice, space, lattice.design.starts
        self._terms = np.arange(len(lattice.design.terms))
        self._found: dict[tuple[Node, Model], tuple[Model, float]] = {}

    def from_full_model(self) -> list[tuple[Node, Model]]:
        """Terms that matter only together stand out there, if it can be fitted."""
        design, full = self._lattice.design, tuple(self._terms.tolist())
        if not np.isfinite(self._lattice.log_joint((0, 0), ModelList.of([full]))[0]):
            return []
        node, columns = self._peak((0, 0), full), np.arange(self._starts[-1])
        fit = least_squares(self._lattice.at(node).evidence.design.reduction, columns[None])
        variances = (fit.root[0] ** 2).sum(axis=1) * fit.rss / (design.degrees - len(columns))
        clear = columns[fit.estimates[0] ** 2 > _CLEAR**2 * variances]
        return [(node, tuple(np.unique(design.candidates.owners(clear)).tolist()))]

    def summit(self, node: Node, model: Model) -> tuple[Node, Model]:
        """A model and a node, each the best nearby for the other."""
        while True:
            model, _ = self.search(node, model)
            if (peak := self._peak(node, model)) == node:
                return node, model
            node = peak

    def _peak(self, node: Node, model: Model) -> Node:
        models = ModelList.of([model])
        known = {node: self._lattice.log_joint(node, models)}
        return Integrands(self._lattice, models, known).peaks[0]

    def search(self, node: Node, model: Model) -> tuple[Model, float]:
        """A local mode, and the node's log mass if terms came and went independently about it."""
        if (node, model) not in self._found:
            fewer = [model[:i] + model[i + 1 :] for i in range(len(model))]
            more = self._space.smallest_with(model, self._promising(node, model))
            near = list(dict.fromkeys([model, *fewer, *more]))
            logs = self._space.log_prior(models := ModelList.of(near))
            logs[logs > -np.inf] += self._lattice.log_joint(node, models[logs > -np.inf])
            if best := int(logs.argmax()):
                return self._found.setdefault((node, model), self.search(node, near[best]))
            self._found[node, model] = model, _mass(logs)
        return self._found[node, model]

    def _promising(self, node: Node, model: Model) -> list[int]:
        """The absent terms with a column that would explain most."""
        absent = np.delete(self._terms, model)
        if len(absent) > _MOST_ADDED:
            design = self._lattice.at(node).evidence.design
            factor, held = design.reduction.factor, [design.terms[term].columns for term in model]
            basis = np.linalg.qr(factor[:, [column for span in held for column in span]])[0]
            known = basis.T @ factor
            products = factor[:, -1] @ factor - known[:, -1] @ known
            gains = products**2 / np.maximum(1 - (known**2).sum(axis=0), 1e-12)
            gains = np.maximum.reduceat(gains[:-1], self._starts[:-1])
            absent = absent[np.argsort(-gains[absent], kind="stable")[:_MOST_ADDED]]
        return list(absent.tolist())


def _mass(logs: Floats) -> float:
    return float(
        logs[0] + np.logaddexp(0, logs[1:] - logs[0]).sum() if logs[0] > -np.inf else -1e300
    )
