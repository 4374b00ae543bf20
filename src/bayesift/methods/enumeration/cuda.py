"""Enumerate Gaussian models on a GPU, one region of the tree to a launch."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayesift.arrays import Bools, Floats, Ints
from bayesift.evidence.gaussian.fits import triangulate
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.kernels.cuda import scores
from bayesift.kernels.cuda.launch import Launch, Totals, Workspace
from bayesift.kernels.cuda.walk import MAX_COLUMNS, Levels
from bayesift.kernels.stack import Sums
from bayesift.methods.enumeration.cuda_passes import Found, sweep
from bayesift.methods.enumeration.plan import PartTask
from bayesift.methods.enumeration.tree import WHOLE, Part, TreePlan
from bayesift.model_list import ModelList
from bayesift.model_space import SubsetSpace
from bayesift.priors import GPrior
from bayesift.priors.base import Criterion
from bayesift.tally import SAMPLE_SIZE, Retention, Tally, Weighted

_NEGLIGIBLE = math.log(1e-14)  # All skipped models together weigh less than this share.
_LEAST_DRAW = math.log(2.0**-41)
_LEAST_MASS = 1e-200  # Smaller sums may have lost digits, and are nothing beside the whole.
_MOST_SPARE_ROWS = 2**24


class Shape(NamedTuple):
    """How the work is divided. No result depends on it, beyond rounding."""

    columns: int = MAX_COLUMNS  # decided in one launch
    levels: Levels = Levels()
    headroom: float = 128  # spare rows for models found, for each that is kept


class CudaPlan(TreePlan):
    """The host decides a region's first terms by orthogonal updates, and the GPU the others.

    Every term has one column, and none has parents: see `cuda_checks`.
    """

    shape = Shape()

    def __init__(self, evidence: SmoothEvidence, space: SubsetSpace, keeping: Retention) -> None:
        super().__init__(evidence, space, keeping)
        p, prior = len(space.names), self.rules.prior
        self.columns, self.workspace = min(p, self.shape.columns), Workspace()
        self.terms = np.append(-1, self.tree.order[::-1])  # by column of the tree
        odds_and_draws = np.column_stack([prior.if_in - prior.if_out, keeping.draws[:-1]])
        self.odds_and_draws = np.vstack([[0.0, 0.0], odds_and_draws[self.terms[1:]]])
        self.prior = self.log_prior_by_size(scores.SIZES)
        if isinstance(evidence.prior, GPrior | Criterion):
            size = evidence.dimensions
            rows = size.observations if isinstance(evidence.prior, Criterion) else size.degrees
            self.formula = scores.pack_power_law(self.table, self.prior, -rows / 2)
        else:
            self.formula = scores.pack_table(self.table, self.prior, self.tree.degrees)

    def parts(self) -> Iterator[tuple[Part, float]]:
        """Regions that hold the weightiest terms come first, to raise the floors early."""
        decided, most = len(self.tree.order) - self.columns, self.rules.max_terms
        share = 1 / sum(math.comb(decided, size) for size in range(most + 1))
        for held in itertools.product((True, False), repeat=decided):
            if sum(held) <= most:
                yield np.array([[*held, -1]], np.int8), share

    def warm_up(self) -> None:
        launch = self._launch(np.eye(2), np.zeros(0, np.int64), np.zeros(scores.SIZES))
        nothing_known = PartTask(WHOLE, -math.inf, -math.inf, -math.inf)
        sweep(launch, nothing_known, self.keeping.top, np.zeros(1, np.bool_))

    def __call__(self, task: PartTask[Part], stop: Bools) -> Tally:
        held = len(self.tree.order) - np.flatnonzero(task.part[0] > 0)
        factor = self.tree.factor[[*held, *range(self.columns, -1, -1)]]
        triangle = triangulate(factor.T[None])[0]
        below = triangle[len(held) :, len(held) :][:, ::-1]
        limits, found = self._limits(task), Found.none()
        if below[-1, 0] ** 2 < limits[len(held) : len(held) + self.columns + 1].max():
            launch = self._launch(below.T @ below, held, limits)
            if swept := sweep(launch, task, self.keeping.top, stop):
                totals, shift, found = swept
                if totals.mass > _LEAST_MASS:
                    return self._tally(triangle[: len(held)], held, totals, shift, found)
        return self._weightless(self._listed(found, held))

    def _weightless(self, listed: Weighted) -> Tally:
        """The tally of a region that adds nothing to the sums, though it may to the lists."""
        p = len(self.tree.order)
        sums = Sums(np.zeros(p), np.zeros(p + 1), np.array([-math.inf]), -math.inf)
        return self.tally(0.0, sums, np.zeros(p + 1), np.zeros((p + 1, p + 1)), 0.0, listed, listed)

    def _limits(self, task: PartTask[Part]) -> Floats:
        """By size, an RSS from which on a model is too light to be summed, listed or sampled.

        Priors sum to at most 1, so a bound on B bounds the mass of all such models at once.
        """
        floor = min(
            task.least_log_mass + _NEGLIGIBLE, task.top_floor, task.sample_floor + _LEAST_DRAW
        )
        table, degrees = self.table, self.tree.degrees
        cells = 2 ** (52 - table.shift)  # an octave
        light = (table.coefficients[:-1, :, 0, 0] < floor - 1).sum(axis=1)  # B rises with x.
        octave, cell = np.divmod(light - 1, cells)
        wald = 2.0**octave * (1 + (cell + 0.5) / cells) - 1 + table.knee[:-1]
        limits = np.zeros(scores.SIZES)
        limits[: len(light)] = np.where(light > 0, degrees / (degrees + wald.clip(0)), np.inf)
        return np.where(self.prior > -np.inf, limits, 0.0)

    def _launch(self, products: Floats, held: Ints, limits: Floats) -> Launch:
        """A small problem is padded with columns that no model may hold."""
        side, reach = len(products), self.shape.levels.block + 1
        padded = np.eye(max(side, reach))
        padded[:side, :side] = products
        terms = np.tile([-np.inf, 0.0], (len(padded), 1))
        terms[:side] = self.odds_and_draws[:side]
        above = self.odds_and_draws[held].sum(axis=0) + np.array([0.0, self.keeping.draws[-1]])
        kept = self.keeping.top + SAMPLE_SIZE + 1
        return Launch(
            formula=self.formula,
            root=np.append(above, padded[np.tril_indices(len(padded))]),
            terms=terms,
            limits=np.array([limits[size : size + reach].max() for size in range(len(limits))]),
            above=len(held),
            levels=self.shape.levels,
            capacity=kept + min(math.ceil(self.shape.headroom * kept), _MOST_SPARE_ROWS),
            workspace=self.workspace,
        )

    def _tally(self, rows: Floats, held: Ints, totals: Totals, shift: float, found: Found) -> Tally:
        """Extend the GPU's sums to the held columns, whose rows of the triangle are given."""
        p, above, side = len(self.tree.order), len(held), self.columns + 1
        inverse = solve_triangular(rows[:, :above], np.eye(above))
        lift = np.eye(p + 1, side)
        lift[held] = -inverse @ rows[:, above:][:, ::-1]
        lift, variance = lift * self.formula.unit, totals.variance * self.formula.unit**2
        second = lift @ totals.second[:side, :side] @ lift.T
        second[np.ix_(held, held)] += variance * inverse @ inverse.T
        inclusion, sizes = np.zeros(p), np.zeros(p + 1)
        inclusion[self.terms[1:side]], inclusion[self.terms[held]] = (
            totals.held[1:side],
            totals.mass,
        )
        sizes[above : above + side] = totals.sizes[:side]
        sums = Sums(inclusion, sizes, np.array([shift]), -math.inf)
        listed, first = self._listed(found, held), lift @ totals.first[:side]
        return self.tally(totals.mass, sums, first, second, variance, listed, listed)

    def _listed(self, found: Found, held: Ints) -> Weighted:
        holds = found.numbers[:, None] >> np.arange(self.columns) & 1
        members = np.where(holds, self.terms[1 : self.columns + 1], -1)
        members = np.hstack([members, np.tile(self.terms[held], (len(members), 1))])
        return Weighted(ModelList.from_unsorted(members), found.log_weights)
