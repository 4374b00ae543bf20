"""Work that the threads of a warp, its lanes, do together in one array of shared memory.

At the upper levels all lanes work on one node, a row to each, and its child overwrites it. At each
of the five below, a subwarp halves: one half keeps the node, and the other takes its child. Its
node, and later its sums, start at its first lane's part of the array and may run over the others'.
"""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.cuda.jit import intrinsics, lane_number, on_device
from bayesift.kernels.cuda.nodes import (
    A,
    finish_lift,
    in_node,
    lift_entry,
    sums_length,
    take_in_row,
)

_sums_length = on_device(sums_length)


class Warp(NamedTuple):
    """What the lanes share."""

    shared: Floats
    rows: Floats  # of each node on the way down, A[k], which the way up needs
    lanes: int
    stride: int  # from one lane's part of `shared` to the next
    lowest: int  # the columns of a lane's own node


@on_device
def copy(warp: Warp, count: int, source: Floats, target: Floats) -> None:
    """Copy the first numbers of one array to another."""
    intrinsics.syncthreads()
    i = lane_number()
    while i < count:
        target[np.uint64(i)] = source[np.uint64(i)]
        i += warp.lanes
    intrinsics.syncthreads()


@on_device
def add(count: int, source: Floats, target: Floats, kept: int, rank: int, width: int) -> None:
    """Add one array's first numbers to another's, which are taken as 0 from `kept` on."""
    i = rank
    while i < count:
        at = np.uint64(i)
        target[at] = source[at] + (target[at] if i < kept else 0.0)
        i += width
    intrinsics.syncthreads()


@on_device
def clear(warp: Warp, start: int, stop: int, target: Floats) -> None:
    """Set part of an array to 0."""
    i = start + lane_number()
    while i < stop:
        target[np.uint64(i)] = 0.0
        i += warp.lanes
    intrinsics.syncthreads()


@on_device
def _subwarp(warp: Warp, k: int) -> tuple[int, int, int, Floats]:
    """At column k: its size, its first lane, the first to take its child, and its saved row."""
    half = 1 << (k - 1 - warp.lowest)
    if half >= warp.lanes:
        return warp.lanes, 0, 0, warp.rows[np.uint64(warp.lanes + k)]
    first = lane_number() & -2 * half
    return 2 * half, first, first + half, warp.rows[np.uint64(first + half)]


@on_device
def descend(warp: Warp, model: int, top: int, bottom: int, terms: Floats) -> None:
    """Decide columns from `top` down, until `bottom` are left: the upper ones as in a model."""
    k = top
    while k > bottom:
        width, first, other, row = _subwarp(warp, k)
        if other or model >> (k - 1) & 1:
            node, child = warp.shared[first * warp.stride :], warp.shared[other * warp.stride :]
            i = lane_number() - first
            while i <= k:
                row[np.uint64(i)] = node[in_node(k, i)]
                if i < k:
                    take_in_row(k, i, node, child)
                if i < A:
                    child[np.uint64(i)] = node[np.uint64(i)] + terms[np.uint64(k), np.uint64(i)]
                i += width
            intrinsics.syncthreads()
        k -= 1


@on_device
def ascend(warp: Warp, model: int, top: int, bottom: int) -> None:
    """Make the sums of the node that `descend` started from, out of those of where it ended."""
    k = bottom + 1
    while k <= top:
        width, first, other, row = _subwarp(warp, k)
        without, within = warp.shared[first * warp.stride :], warp.shared[other * warp.stride :]
        rank, below_length, length = lane_number() - first, _sums_length(k - 1), _sums_length(k)
        if other or model >> (k - 1) & 1:
            i = rank
            while i < k:
                lift_entry(k, i, row, within)
                i += width
            intrinsics.syncthreads()
            if rank == 0:
                finish_lift(k, row, within)
            intrinsics.syncthreads()
            if other:
                add(length, within, without, below_length, rank, width)
        else:
            clear(warp, below_length, length, without)
        k += 1
