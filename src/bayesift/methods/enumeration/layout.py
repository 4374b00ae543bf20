"""Lay a Gaussian problem out as a tree, and cut the tree into regions."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_triangular

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design import Design
from bayesift.evidence.gaussian.fits import triangulate
from bayesift.kernels.rules import Rules
from bayesift.kernels.stack import Tree
from bayesift.model_space.graph import depth_first, has_children, linked

_FRAGILE = 1e6  # the variance inflation above which a column is decided first
_BLOCK_ERROR = 1e-8  # A cautious bound on a block's error in log B; it is usually far less.
_MARGIN = 10.0  # A block's inflation is its columns' times that of the response.


def walking_order(design: Design, rules: Rules, region_size: float) -> Ints:
    """Parents before children, and at the bottom the largest set that blocks can take.

    Otherwise nearly dependent terms come first, where updates are orthogonal, and then the
    terms that cost most to drop, so that whole subtrees without them can be skipped. Among many
    rows a mild dependence bars a block too. Such terms move up only within the levels that no
    region decides, so that checkpoints keep their regions.
    """
    factor = design.reduction.factor
    p = factor.shape[1] - 1
    triangle = triangulate(np.vstack([factor, 1e-7 * np.eye(p + 1)])[None])[0]  # of full rank
    root = solve_triangular(triangle[:p, :p], np.eye(p))
    inflation = (root**2).sum(axis=1)
    cost = (root @ triangle[:p, p]) ** 2 / inflation
    urgency = np.where(inflation > _FRAGILE, inflation, cost)
    ranked = np.argsort(-np.maximum.reduceat(urgency, design.starts[:-1]), kind="stable")
    childless = ~has_children(rules)
    bottom = (childless & (rules.level == np.bincount(rules.level[childless]).argmax()))[ranked]
    last = ranked[bottom]
    deep = last[max(len(last) - int(math.log2(region_size)), 0) :]
    excess = np.maximum.reduceat(inflation, design.starts[:-1]) * _MARGIN / _max_inflation(design)
    deep[:] = deep[np.argsort(-excess[deep].clip(min=1), kind="stable")]
    return np.array(depth_first(rules, ranked[~bottom].tolist()) + last.tolist())


def _max_inflation(design: Design) -> float:
    return max(_BLOCK_ERROR / (1e-16 * design.degrees), 100.0)


def lay_out(design: Design, order: Ints, draws: Floats, max_columns: int) -> Tree:
    """The tree that decides the terms in the given order."""
    reduction = design.reduction
    columns = [*(column for term in order for column in design.terms[term].columns), -1]
    triangle = triangulate(reduction.factor[None, :, columns])[0]
    return Tree(
        factor=triangle[::-1, ::-1].T.copy(),
        tolerance=reduction.tolerance[columns[::-1]],
        order=order,
        undecided=np.append(np.cumsum(np.diff(design.starts)[order[::-1]])[::-1], 0),
        draws=draws,
        max_columns=max_columns,
        degrees=design.degrees,
        max_inflation=_max_inflation(design),
    )


class Regions:
    """A region is the models that agree on the first few terms of an order."""

    def __init__(self, rules: Rules, order: Ints) -> None:
        place = np.argsort(order)
        self._max_terms = rules.max_terms
        self._needs_all = [place[linked(rules.needs_all, term)].tolist() for term in order]
        self._needs_one = [place[linked(rules.needs_one, term)].tolist() for term in order]

    def cut(self, most_models: float) -> Iterator[tuple[Bools, float]]:
        """Regions of at most so many models that cover the space, each with about its share."""
        pending: list[tuple[list[bool], float, float]] = [([], self._bound([]), 1.0)]
        while pending:
            held, bound, share = pending.pop()
            if bound <= most_models:
                yield np.array(held, np.bool_), share
                continue
            choices = [False, True] if self._may_take(held, len(held)) else [False]
            bounds = [self._bound([*held, choice]) for choice in choices]
            for choice, part in zip(choices, bounds, strict=True):
                pending.append(([*held, choice], part, share * part / sum(bounds)))

    def _may_take(self, held: list[bool], place: int) -> bool:
        """Whether the decided terms leave a term its parents."""

        def possible(parent: int) -> bool:
            return parent >= len(held) or held[parent]

        every, some = self._needs_all[place], self._needs_one[place]
        return all(map(possible, every)) and (not some or any(map(possible, some)))

    def _bound(self, held: list[bool]) -> float:
        """At least the number of models in a region: it heeds one undecided parent of each term."""
        below, total, live = [1.0] * len(self._needs_all), 1.0, 0
        for place in range(len(below) - 1, len(held) - 1, -1):
            if self._may_take(held, place):
                live += 1
                if (parent := max(self._needs_all[place], default=-1)) >= len(held):
                    below[parent] *= 1 + below[place]
                else:
                    total *= 1 + below[place]
        room = self._max_terms - sum(held)
        return (
            total if room >= live else min(total, sum(math.comb(live, d) for d in range(room + 1)))
        )
