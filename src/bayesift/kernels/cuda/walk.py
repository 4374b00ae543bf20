"""Score every model below a node, on the GPU.

A block is one warp, and its number decides the first columns. It takes each choice of the next ones
in turn. Its threads, or lanes, then divide five more among them, and each sums what lies below.
No sum depends on how the threads are scheduled.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from bayesift.arrays import Floats, Ints
from bayesift.kernels.cuda import warp
from bayesift.kernels.cuda.groups import Scoring
from bayesift.kernels.cuda.jit import lane_number, launched
from bayesift.kernels.cuda.nodes import A, node_length, sums_length
from bayesift.kernels.cuda.scores import Scorer
from bayesift.kernels.cuda.spills import get, put, space_for
from bayesift.kernels.cuda.subtree import Lane, finder, walker

MAX_COLUMNS = 32


class Levels(NamedTuple):
    """How many columns are undecided in the node of a block, of one of its turns, and of a lane."""

    block: int = 21
    turn: int = 13
    lane: int = 8  # from 4 to 9

    @property
    def lanes(self) -> int:
        """The threads of a block: from 2 to 32."""
        return 1 << (self.turn - self.lane)


def scratch_shapes(levels: Levels, columns: int) -> list[tuple[int, ...]]:
    """Of what each block keeps in global memory: its node, its saved rows and its spills."""
    return [
        (node_length(levels.block),),
        (levels.lanes + columns + 1, columns + 1),
        (levels.lanes * space_for("global", levels.lane, levels.lane),),
    ]


@functools.cache
def kernel_for(scorer: Scorer, levels: Levels) -> Any:
    """The kernel. Each block fills a row of `out` with its sums."""
    (top, middle, lowest), lanes = levels, levels.lanes
    walk, find = walker(lowest, lowest, lanes, scorer), finder(lowest, lanes, scorer)
    # An odd stride keeps the lanes on different banks of shared memory.
    stride = max(space_for("shared", lowest, lowest), sums_length(lowest + 1)) | 1
    shared_length = max(lanes * stride, sums_length(MAX_COLUMNS))
    top_length, top_sums = node_length(top), sums_length(top)
    own_length, own_sums = node_length(lowest), sums_length(lowest)

    def kernel(
        root: Floats, terms: Floats, draws: Floats, packed: Floats, limits: Floats,
        offered: Ints, found: Floats, nodes: Floats, rows: Floats, spills: Floats, out: Floats,
        zero: int, above: int, shift: float, top_floor: float, sample_floor: float,
    ) -> None:  # fmt: skip
        number, rank, columns = cuda.blockIdx.x, lane_number(), len(terms) - 1
        prefix, top_node, total = number << top, nodes[number], out[number]
        shared = cuda.shared.array(shared_length, np.float64)
        lane = Lane(shared[rank * stride :], spills[number][rank:], zero)
        whole = warp.Warp(shared, rows[number], lanes, stride, lowest)
        warp.clear(whole, 0, len(total), total)
        warp.copy(whole, len(root), root, shared)
        warp.descend(whole, prefix, columns, top, terms)
        warp.copy(whole, top_length, shared, top_node)

        undivided = warp.Warp(shared, rows[number], lanes, stride, -lanes)  # No subwarp halves.
        warp.descend(undivided, -1, top, 0, terms)  # to the model of least RSS
        if shared[A] >= limits[above + cuda.popc(prefix)]:
            return

        scoring = Scoring(
            terms, draws, packed, above, shift, top_floor, sample_floor, found, offered
        )
        node = cuda.local.array(own_length, np.float64)
        sums = cuda.local.array(own_sums, np.float64)
        for turn in range(prefix, prefix + (1 << top), 1 << middle):
            model = turn + (rank << lowest)
            warp.copy(whole, top_length, top_node, shared)
            warp.descend(whole, turn, top, lowest, terms)
            get(own_length, node, lane.shared_spills, 0, 1)
            promising = walk(scoring, lane, node, sums, above + cuda.popc(model))
            put(own_sums, sums, lane.shared_spills, 0, 1)
            find(scoring, lane, model, promising)
            cuda.syncthreads()
            warp.ascend(whole, turn, top, lowest)
            warp.add(top_sums, shared, total, top_sums, rank, lanes)

        warp.copy(whole, top_sums, total, shared)
        warp.ascend(whole, prefix, columns, top)
        warp.copy(whole, len(total), shared, total)

    return launched(kernel)


@launched
def add_up(out: Floats, totals: Floats) -> None:
    """Add the rows of `out` into fewer, in a fixed order."""
    row, column, total = cuda.blockIdx.x, cuda.threadIdx.x, 0.0
    for i in range(row, len(out), len(totals)):
        total += out[i, column]
    totals[row, column] = total
