"""Where a lane keeps a level's node, and then its first child's sums, while it works below them.

Left to the compiler, these would crowd the registers and be spilled to memory one by one.
"""

from typing import Literal, NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.cuda.instructions import load, store
from bayesift.kernels.cuda.jit import on_device
from bayesift.kernels.cuda.nodes import node_length, sums_length

Place = Literal["registers", "shared", "global"]
_LAST_IN_REGISTERS, _LAST_SHARED = 4, 6  # Lower levels are used more often.


class Spill(NamedTuple):
    """Where a level's numbers lie, among those that a lane keeps in one place."""

    place: Place
    sums_at: int
    node_at: int
    end: int


def spill_for(k: int, top: int) -> Spill:
    """Level k's. Outside global memory, the sums overwrite all of the node but its last row.

    The top level's node must stay whole, since its models may be scored again.
    """
    if k == top or k > _LAST_SHARED:
        start = space_for("global", k - 1, top)
        node_at = start + sums_length(k - 1)
        return Spill("global", start, node_at, node_at + node_length(k))
    place: Place = "shared" if k > _LAST_IN_REGISTERS else "registers"
    start = space_for(place, k - 1, top) if place == "shared" else 0
    node_at = start + sums_length(k - 1) - node_length(k - 1)
    return Spill(place, start, node_at, node_at + node_length(k))


def space_for(place: Place, k: int, top: int) -> int:
    """How many numbers the levels up to k keep in a place."""
    spills = (spill_for(level, top) for level in range(1, k + 1))
    return max((spill.end for spill in spills if spill.place == place), default=0)


@on_device
def put(count: int, numbers: Floats, spill: Floats, at: int, step: int) -> None:
    """Store some numbers. A step over 1 means global memory, where the lanes' numbers alternate."""
    for i in range(count):
        if step > 1:
            store(spill, 8 * (at + i) * step, numbers[np.uint64(i)])
        else:
            spill[np.uint64(at + i)] = numbers[np.uint64(i)]


@on_device
def get(count: int, numbers: Floats, spill: Floats, at: int, step: int) -> None:
    """Undo `put`."""
    for i in range(count):
        if step > 1:
            numbers[np.uint64(i)] = load(spill, 8 * (at + i) * step)
        else:
            numbers[np.uint64(i)] = spill[np.uint64(at + i)]
