"""A lattice over the variance parameters, of which only the nodes that a model needs are built."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logsumexp

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design import Design
from bayesift.errors import InputError
from bayesift.evidence.covariance.axes import STEP
from bayesift.evidence.covariance.whitening import Columns, Whitened
from bayesift.evidence.gaussian.evidence import GaussianEvidence
from bayesift.model_list import ModelList

Node = tuple[int, int]  # on the axes of the autocorrelation and of the groups' variance

DEPTH = 12.0  # A node this far below the peak of a log integrand is at the edge of what counts.
_CACHED_CELLS, _LONGEST_JUMP = 2 * 10**7, 1e6


class Part(NamedTuple):
    """The problem at one node."""

    log_weight: float  # of the rule, the prior and the base model's marginal likelihood
    evidence: GaussianEvidence
    z: float  # atanh of the autocorrelation
    log_ratio: float  # of the groups' variance to σ²


class Lattice:
    """The priors on the autocorrelation and on the intraclass correlation are flat."""

    def __init__(self, design: Design, evidence: Callable[[Design], GaussianEvidence]) -> None:
        self.design, self.columns, self._evidence = design, Columns(design), evidence
        self.is_free = np.array([self.columns.series is not None, self.columns.is_random])
        units = np.eye(2, dtype=int)[self.is_free]
        self._directions = np.vstack([units, -units]).tolist()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not hasattr(Lattice, name)}

    @cached_property
    def part(self) -> Callable[[Node], Part | None]:
        """The problem at a node, or None beyond the lattice's ends."""
        return lru_cache(max(_CACHED_CELLS // self.design.reduction.factor.size, 16))(self._part)

    @cached_property
    def _whitened(self) -> Callable[[float], Whitened]:
        cells = self.columns.members.shape[1] * self.columns.values.shape[1]
        most = max(_CACHED_CELLS // (cells + self.design.reduction.factor.size), 4)
        return lru_cache(most)(lambda z: Whitened(self.columns, z))

    def _part(self, node: Node) -> Part | None:
        (i, j), series, z, log_ratio, log_weight = node, self.columns.series, 0.0, -math.inf, 0.0
        if series:
            if i not in series.axis:
                return None
            z = series.axis.value(i)
            log_weight += series.axis.log_width(i) - 2 * math.log(math.cosh(z))
        whitened = self._whitened(z)
        if self.columns.is_random:
            if j not in whitened.axis:
                return None
            log_ratio = whitened.axis.value(j)
            odds = log_ratio - whitened.log_unit
            log_weight += whitened.axis.log_width(j) + log_expit(odds) + log_expit(-odds)
        design, log_likelihood = whitened.design(math.exp(log_ratio))
        return Part(log_weight + log_likelihood, self._evidence(design), z, log_ratio)

    def at(self, node: Node) -> Part:
        """The problem at a node that is known to be on the lattice."""
        part = self.part(node)
        assert part is not None
        return part

    def log_joint(self, node: Node, models: ModelList) -> Floats:
        """The node's term of each model's marginal likelihood."""
        if (part := self.part(node)) is None:
            return np.full(len(models), -np.inf)
        return part.log_weight + part.evidence.log_bayes_factors(models)

    def around(self, node: Node) -> Iterator[Node]:
        """The nodes a step away along one axis."""
        return ((node[0] + i, node[1] + j) for i, j in self._directions)

    def corners(self) -> list[Node]:
        """Nearly independent errors, and for each parameter strongly dependent ones."""
        corners, whitened = [(0, 0)], self._whitened
        if series := self.columns.series:
            strong = 2 + math.log(np.median(series.gaps)) / 2  # 0.96 across a usual gap
            corners += [(series.axis.nearest(z), 0) for z in (strong, -strong)]
        if self.columns.is_random:
            plain = whitened(self.at((0, 0)).z)
            corners.append((0, plain.axis.nearest(plain.log_unit + 4.0)))
        return corners

    def check_inside(self, node: Node) -> None:
        """Refuse a peak at an end of the lattice, where the likelihood has no bound."""
        if not all(map(self.part, self.around(node))):
            raise InputError(
                f"Within the groups or series of {' and '.join(self.design.structure.forms)}, the "
                f"response {self.design.response_name!r} is constant or fitted exactly, so no "
                "error is left to model. If it has one value for each group, fit one row for each."
            )


class Integrands:
    """Some models' terms at the nodes. Each model's nodes depend on it alone, not on the others."""

    def __init__(self, lattice: Lattice, models: ModelList, known: Mapping[Node, Floats]) -> None:
        self._lattice, self._models = lattice, models
        self._logs: dict[Node, Floats] = defaultdict(lambda: np.full(len(models), np.nan))
        self._logs.update(known)
        table, nodes = np.array(list(known.values())), list(known)
        self._heights: Floats = table.max(axis=0)
        self.peaks = [nodes[each] for each in table.argmax(axis=0)]
        self._climb()

    def _evaluate(self, node: Node, rows: Ints) -> Ints:
        """Returns those of the models that were new to the node."""
        if len(new := rows[np.isnan(self._logs[node][rows])]):
            self._logs[node][new] = self._lattice.log_joint(node, self._models[new])
        return new

    def _climb(self) -> None:
        """Unit steps give a slope, from which the axes' known curvature tells how far to jump."""
        is_moving, jumps = np.isfinite(self._heights), np.zeros((len(self._models), 2), np.int64)
        while is_moving.any():
            asked: dict[Node, list[int]] = defaultdict(list)
            start, before = np.array(self.peaks), self._heights.copy()
            has_jumped = np.asarray(jumps.any(axis=1))
            targets = (start + jumps).tolist()
            for row in np.flatnonzero(is_moving).tolist():
                i, j = targets[row]
                for node in [(i, j)] if has_jumped[row] else self._lattice.around((i, j)):
                    asked[node].append(row)
            for node in sorted(asked):
                self._evaluate(node, rows := np.array(asked[node]))
                for row in rows[self._logs[node][rows] > self._heights[rows]].tolist():
                    self.peaks[row], self._heights[row] = node, self._logs[node][row]
            gains = np.subtract(self._heights, before, np.zeros(len(before)), where=is_moving)
            ahead = (self.peaks - start) * np.minimum(gains / STEP**2, _LONGEST_JUMP)[:, None]
            again = jumps / 2 * (gains == 0)[:, None]  # after a jump too far
            jumps = np.where(has_jumped[:, None], again, ahead).astype(np.int64)
            is_moving &= has_jumped | (gains > 0)
        for node in {self.peaks[row] for row in np.flatnonzero(np.isfinite(self._heights))}:
            self._lattice.check_inside(node)

    @cached_property
    def table(self) -> tuple[list[Node], Floats]:
        """Nodes, and nodes by models, out to where each integrand has died away."""
        edge = set(self._logs)
        while edge:
            asked: dict[Node, Bools] = defaultdict(lambda: np.zeros(len(self._models), bool))
            for node in edge:
                if (counts := self._logs[node] > self._heights - DEPTH).any():
                    for other in self._lattice.around(node):
                        asked[other] |= counts
            edge = {
                at for at in sorted(asked) if len(self._evaluate(at, np.flatnonzero(asked[at])))
            }
        nodes = sorted(self._logs)
        return nodes, np.fmax([self._logs[node] for node in nodes], -np.inf)

    @property
    def log_integrals(self) -> Floats:
        """Each model's log marginal likelihood."""
        return np.asarray(logsumexp(self.table[1], axis=0))
