"""What one lane does with its own node: it walks depth-first down to the groups."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.cuda.groups import UNROLLED, Scoring, group_summer, recorder
from bayesift.kernels.cuda.jit import intrinsics, on_device
from bayesift.kernels.cuda.nodes import add, lift, node_length, sums_length, take_in
from bayesift.kernels.cuda.scores import Scorer
from bayesift.kernels.cuda.spills import get, put, spill_for


class Lane(NamedTuple):
    """What a lane has to itself."""

    shared_spills: Floats
    global_spills: Floats
    zero: int  # A compiler that knew this would unroll the walk, beyond the instruction cache.


def walker(k: int, top: int, lanes: int, scorer: Scorer) -> Callable[..., int]:
    """The function that sums the models below a node of k columns, and uses the node up.

    It returns a bit for each group, which is set if the group may hold a model above a floor.
    """
    if k == UNROLLED:
        sum_group = group_summer(scorer)
        return on_device(
            lambda scoring, lane, node, sums, size: int(sum_group(scoring, node, sums, size))
        )
    subtree, groups = walker(k - 1, top, lanes, scorer), 2 ** (k - 1 - UNROLLED)
    length, child_length, below_length = node_length(k), node_length(k - 1), sums_length(k - 1)
    place, sums_at, node_at, end = spill_for(k, top)
    is_global, is_shared = place == "global", place == "shared"
    step = lanes if is_global else 1

    @on_device
    def walk(scoring: Scoring, lane: Lane, node: Floats, sums: Floats, size: int) -> int:
        own = intrinsics.local.array(end, np.float64)
        spill = lane.global_spills if is_global else lane.shared_spills if is_shared else own
        put(length, node, spill, node_at, step)
        promising, taken = 0, lane.zero
        while True:
            if taken:
                get(length, node, spill, node_at, step)
                put(below_length, sums, spill, sums_at, step)
                take_in(k, node, node, scoring.terms)
            promising |= subtree(scoring, lane, node, sums, size + taken) << taken * groups
            if is_global or is_shared:
                intrinsics.syncthreads()  # Or the compiler keeps a copy of the spill in registers.
            taken += 1
            if taken == 2:
                break
        row, without = node, intrinsics.local.array(below_length, np.float64)
        get(k + 1, row, spill, node_at + child_length, step)
        get(below_length, without, spill, sums_at, step)
        lift(k, row, sums)
        add(below_length, without, sums)
        return promising

    return walk


def finder(top: int, lanes: int, scorer: Scorer) -> Callable[..., None]:
    """The function that scores the promising groups again, to record their models.

    It takes the number of the first model below the lane's node, and stops if `found` is full.
    """
    record, length, node_at = recorder(top, scorer), node_length(top), spill_for(top, top).node_at

    @on_device
    def find(scoring: Scoring, lane: Lane, model: int, promising: int) -> None:
        node, left = intrinsics.local.array(length, np.float64), np.uint64(promising)
        while left:
            if left & np.uint64(1):
                get(length, node, lane.global_spills, node_at, lanes)
                if not record(scoring, node, model):
                    return
            model += 1
            left >>= np.uint64(model % 2**UNROLLED == 0)

    return find
