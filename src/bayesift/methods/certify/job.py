"""The task of certification: prune some subtrees at a threshold, within a budget of work."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Bools
from bayesift.kernels.certify.prune import (
    FINISHED,
    IN,
    OPEN,
    OUT,
    PAUSED,
    Pruning,
    new_pruning,
    prune,
)
from bayesift.methods.enumeration.tree import TreePlan
from bayesift.running import Job
from bayesift.tally import Tally

Subtrees = NDArray[np.int8]  # [subtree, term]: OPEN, IN or OUT

_BUDGET = 7e7  # of work: a task takes about 0.15 s
_WHOLE_TERMS = 12  # Scoring such a subtree costs about as much as bounding it.


class PruningTask(NamedTuple):
    """Disjoint subtrees, the mass under which to skip, and the floors of `Retention`."""

    subtrees: Subtrees
    log_threshold: float
    top_floor: float
    sample_floor: float


class Piece(NamedTuple):
    """Subtrees in which every model was either scored or skipped."""

    subtrees: Subtrees
    tally: Tally  # of the scored models
    log_skipped: float  # at least the mass of the others
    log_peak: float  # at least the weight of any one of those
    work: float


class PruningJob(Job[PruningTask, tuple[Piece, Subtrees]]):
    """A result is the piece that the budget paid for, and the subtrees that are left."""

    def __init__(self, plan: TreePlan) -> None:
        self.plan = plan

    def warm_up(self) -> None:
        whole = np.full((1, len(self.plan.tree.order)), OPEN, np.int8)
        self(PruningTask(whole, 0.0, -math.inf, -math.inf), np.ones(1, np.bool_))

    def __call__(self, task: PruningTask, stop: Bools) -> tuple[Piece, Subtrees]:
        plan, tree, rules = self.plan, self.plan.tree, self.plan.rules
        tree = tree._replace(  # The walk permutes these.
            order=tree.order.copy(),
            undecided=tree.undecided.copy(),
            tolerance=tree.tolerance.copy(),
        )
        memory = plan.new_memory(-math.inf, task.top_floor, task.sample_floor)
        pruning = new_pruning(tree, task.log_threshold, _BUDGET, _WHOLE_TERMS)
        done, left = task.subtrees, task.subtrees[:0]
        for i, subtree in enumerate(task.subtrees):
            status = prune(tree, rules, plan.table, subtree.copy(), memory, pruning, stop)
            if status == PAUSED:
                before, after = _split(subtree, pruning)
                done, left = np.vstack([done[:i], *before]), np.vstack([*after, done[i + 1 :]])
                break
            if status != FINISHED:
                raise plan.evidence.exact_fit(memory.kept.path[:status])
        tally, totals = plan.tally_in(memory), pruning.totals[0]
        return Piece(done, tally, totals["log_skipped"], totals["log_peak"], totals["work"]), left


def _split(subtree: Subtrees, pruning: Pruning) -> tuple[list[Subtrees], list[Subtrees]]:
    """The parts of a subtree before a pause, and from it on. A walk takes a term in first."""
    before: list[Subtrees] = []
    after: list[Subtrees] = []
    node = subtree.copy()
    for term in pruning.path_order:
        if node[term] != (choice := pruning.path[term]):
            sibling = node.copy()
            node[term], sibling[term] = choice, IN + OUT - choice
            (after if choice == IN else before).append(sibling)
    return before, [*after, node]
