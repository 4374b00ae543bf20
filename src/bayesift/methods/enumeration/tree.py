"""Enumerate Gaussian models at O(1) cost each, by walking a tree."""

import math
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats
from bayesift.design import Design
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.kernels.block import Block, new_block
from bayesift.kernels.heap import Heap, new_heap
from bayesift.kernels.leaves import Kept, Leaves, new_leaves
from bayesift.kernels.stack import Stack, Sums, new_stack
from bayesift.kernels.tree import walk
from bayesift.methods.enumeration.layout import Regions, lay_out, walking_order
from bayesift.methods.enumeration.plan import EnumerationPlan, PartTask
from bayesift.model_list import ModelList
from bayesift.model_space import ModelSpace, SubsetSpace
from bayesift.model_space.counting import level_prior
from bayesift.tally import SAMPLE_SIZE, Retention, Tally, Weighted

_LEAST_REGION, _MOST_REGION = 2**21, 2**25  # models: fewer are not worth a task's fixed cost
_SECONDS_PER_TASK = 0.25  # This bounds a region where models are dear.
_by_thread = threading.local()


def seconds_per_leaf(design: Design, space: ModelSpace) -> float:
    """A model's rough cost. A node costs the square of its undecided columns."""
    terms, inclusion = len(space.names), space.count.inclusion
    if space.count.log_total > (terms - 1) * math.log(2):
        each = 7e-9
    elif 3 * space.max_terms < terms and np.ptp(inclusion) > 1e-6:
        each = 1e-7 + 2.5e-9 * (terms / 2) ** 2  # Terms that lack their parents are carried along.
    else:
        each = 1e-7 + 2.5e-9 * (terms / float(inclusion.sum())) ** 2
    return each * (len(design.candidate_names) / terms) ** 3


class WalkMemory(NamedTuple):
    """What one task's walk works in, in the order in which the kernels take it."""

    stack: Stack
    block: Block
    leaves: Leaves
    sums: Sums
    kept: Kept


class TreePlan(EnumerationPlan[Bools]):
    """The parts are regions of the tree."""

    def __init__(self, evidence: SmoothEvidence, space: SubsetSpace, keeping: Retention) -> None:
        self.evidence, self.rules, self.keeping = evidence, space.rules, keeping
        affordable = max(_SECONDS_PER_TASK / seconds_per_leaf(evidence.design, space), 1)
        self.region_size = min(max(space.count.total / 32, _LEAST_REGION), _MOST_REGION, affordable)
        order = walking_order(evidence.design, self.rules, self.region_size)
        most = evidence.most_columns(space.max_columns)
        self.tree = lay_out(evidence.design, order, keeping.draws, most)
        self.table = evidence.table(space.max_columns)

    def parts(self) -> Iterator[tuple[Bools, float]]:
        return Regions(self.rules, self.tree.order).cut(self.region_size * 1.001)

    def identify(self, part: Bools) -> bytes:
        return self.tree.order[: len(part)].astype("<i4").tobytes() + part.tobytes()

    def warm_up(self) -> None:
        self(PartTask(np.zeros(0, np.bool_), -math.inf, -math.inf, -math.inf), np.ones(1, np.bool_))

    def __call__(self, task: PartTask[Bools], stop: Bools) -> Tally:
        memory = self.new_memory(task.least_log_mass, task.top_floor, task.sample_floor)
        if size := walk(self.tree, self.rules, self.table, task.part, *memory, stop):
            raise self.evidence.exact_fit(memory.kept.path[:size])
        return self.tally_in(memory)

    def log_prior_by_size(self, length: int) -> Floats:
        """Where no term needs another, a model's log prior apart from its terms' odds."""
        prior, logs = self.rules.prior, np.full(length, -np.inf)
        sizes = np.arange(min(self.rules.max_terms, self.tree.max_columns) + 1)
        in_level = level_prior(prior, np.array(len(self.tree.order)), sizes)
        logs[sizes] = prior.by_size[sizes] + in_level + prior.if_out.sum()
        return logs

    def new_memory(
        self, least_log_mass: float, top_floor: float, sample_floor: float
    ) -> WalkMemory:
        """Empty sums and lists. The block is large, so a thread's tasks share one."""
        if not hasattr(_by_thread, "block"):
            _by_thread.block = new_block()
        p, most = len(self.tree.order), self.rules.max_terms
        sums = Sums(np.zeros(p), np.zeros(p + 4), np.array([-math.inf]), least_log_mass)
        top = new_heap(self.keeping.top, most, top_floor)
        sample = new_heap(SAMPLE_SIZE + 1, most, sample_floor)
        kept = Kept(top, sample, np.zeros(p, np.int64))
        return WalkMemory(
            new_stack(self.tree, self.rules), _by_thread.block, new_leaves(), sums, kept
        )

    def tally_in(self, memory: WalkMemory) -> Tally:
        """What walks have summed at the root of the stack."""
        stack, root, kept = memory.stack, memory.stack.node[0], memory.kept
        moments = stack.first[0], stack.second[0], root["variance"]
        return self.tally(
            root["mass"], memory.sums, *moments, _contents(kept.top), _contents(kept.sample)
        )

    def tally(
        self,
        mass: float,
        sums: Sums,
        first: Floats,
        second: Floats,
        variance: float,
        top: Weighted,
        sample: Weighted,
    ) -> Tally:
        """Normalise a region's sums, which are in the tree's order of columns."""
        design, unit = self.evidence.design, mass or 1.0
        in_tree = [column for term in self.tree.order for column in design.terms[term].columns]
        places = len(in_tree) - np.argsort(in_tree)
        symmetric = np.tril(second) + np.tril(second, -1).T
        moments = self.evidence.moments_from_sums(
            first[places] / unit, symmetric[np.ix_(places, places)] / unit, variance / unit
        )
        return Tally(
            float(sums.shift[0] + math.log(unit)),
            sums.inclusion / unit,
            sums.sizes[: len(design.terms) + 1] / unit,
            moments,
            top.heaviest(self.keeping.top),
            self.keeping.sample(sample),
        )


def _contents(heap: Heap) -> Weighted:
    filled = heap.log_weights > -np.inf
    return Weighted(ModelList.from_unsorted(heap.members[filled]), heap.log_weights[filled])
