"""The least risk of all Gaussian models, by branch and bound."""

from typing import Protocol

import numpy as np
from scipy.linalg import solve_triangular, svdvals

from bayesift.arrays import Bools, Floats
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.kernels.risk import Goal, least_risk, new_path
from bayesift.methods.enumeration.layout import Regions, lay_out
from bayesift.methods.enumeration.method import tree_parts
from bayesift.model_space import SubsetSpace
from bayesift.model_space.graph import depth_first
from bayesift.problem import Problem
from bayesift.running import Job, Runner

Scored = tuple[float, tuple[int, ...]]  # a loss and its model
Found = tuple[Scored, bool]  # and whether the walk finished

_REGIONS = 32
_NO_LIMIT = 2**62


class LinearLoss(Protocol):
    """unit·‖matrix @ β - target‖², where the target is matrix @ mean, in the reduction's units."""

    unit: float
    mean: Floats
    matrix: Floats
    target: Floats
    at_fitted_rows: bool


class RiskWalk(Job[tuple[Bools, float, int], Found]):
    """A task is a region, the risk to beat and the most terms that a model may have."""

    def __init__(
        self,
        evidence: SmoothEvidence,
        space: SubsetSpace,
        loss: LinearLoss,
        inclusion: Floats,
        nodes: int | None,
    ) -> None:
        design, self.rules, self.unit = evidence.design, space.rules, loss.unit
        order = np.array(depth_first(self.rules, np.argsort(-inclusion, kind="stable").tolist()))
        self.tree = lay_out(design, order, np.zeros(1), evidence.most_columns(space.max_columns))
        self.table = evidence.table(space.max_columns)
        self.regions = list(
            Regions(self.rules, order).cut(max(space.count.total / _REGIONS, 2**16))
        )
        self.budget = _NO_LIMIT if nodes is None else nodes
        columns = [column for term in order for column in design.terms[term].columns][::-1]
        self.fit = loss.mean[columns] @ self.tree.factor[1:]
        self.other_rows: Floats
        if loss.at_fitted_rows:
            self.other_rows, self.goal = np.zeros((len(columns), 0)), Goal(np.zeros(0), 1.0)
        else:
            self.other_rows = loss.matrix.T[columns]
            self.goal = Goal(loss.target, self._least_ratio())

    def _least_ratio(self) -> float:
        own = self.tree.factor[1:, 1:]
        if self.other_rows.shape[1] < len(own) or np.any(
            np.abs(own.diagonal()) <= self.tree.tolerance[1:]
        ):
            return 0.0
        return float(svdvals(solve_triangular(own, self.other_rows))[-1] ** 2 * (1 - 1e-6))

    def warm_up(self) -> None:
        self((np.zeros(0, np.bool_), 0.0, 0), np.ones(1, np.bool_))

    def __call__(self, task: tuple[Bools, float, int], stop: Bools) -> Found:
        (region, least, most_terms), best = task, np.zeros(len(self.tree.order), np.bool_)
        rules = self.rules._replace(max_terms=most_terms)
        path = new_path(self.tree, rules, self.fit, self.other_rows)
        shared = self.tree, rules, self.table, self.goal
        risk, finished = least_risk(
            *shared, region, path, least / self.unit, best, self.budget, stop
        )
        risk = risk * self.unit if risk < least / self.unit else np.inf
        return (float(risk), tuple(np.flatnonzero(best).tolist())), finished

    def improve(self, best: Scored, most_terms: float, runner: Runner) -> Found:
        """The best of a known model and all others of at most so many terms."""
        regions = self.regions if self.budget == _NO_LIMIT else [(np.zeros(0, np.bool_), 1.0)]
        most = int(min(most_terms, self.rules.max_terms))
        tasks, done, finished = [(region, best[0], most) for region, _ in regions], 0.0, True
        for (_, share), (found, ended) in zip(regions, runner.map(self, tasks), strict=True):
            best, finished = min(best, found), finished and ended
            runner.report(done := done + share, "Choosing a model")
        return best, finished


def risk_walk(
    problem: Problem, loss: LinearLoss, inclusion: Floats, nodes: int | None
) -> RiskWalk | None:
    """None unless the problem suits the tree. `nodes` limits the work of each walk."""
    parts = tree_parts(problem)
    return parts and RiskWalk(*parts, loss, inclusion, nodes)
