"""Score every model below a node, on the GPU.

A thread's number decides the first columns. It walks the next ones depth-first, with a stack in
local memory, down to the subtrees that fit in its registers. Threads share no sums, so the result
does not depend on how they are scheduled.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from bayesift.arrays import Floats, Ints
from bayesift.kernels.cuda.jit import on_device
from bayesift.kernels.cuda.nodes import (
    A,
    M,
    add,
    clear,
    copy,
    lift,
    node_length,
    sums_length,
    take_in,
)
from bayesift.kernels.cuda.scores import Scorer
from bayesift.kernels.cuda.subtree import UNROLLED, Scoring, subtree_visitor

MAX_DEPTH = 16  # the columns below a thread
MAX_COLUMNS = 32
_STAGED = 9  # Moves up to this level work on a copy in registers.

# Slot k of a stack has room for k columns, and the last slot in use for all of them.
_NODES = sum(map(node_length, [*range(MAX_DEPTH), MAX_COLUMNS]))
_SUMS = sum(map(sums_length, [*range(MAX_DEPTH), MAX_COLUMNS]))
_ROWS = MAX_COLUMNS + 1
_sums_length = on_device(sums_length)


@on_device
def _node_at(slot: int) -> int:
    return A * slot + slot * (slot + 1) * (slot + 2) // 6


@on_device
def _sums_at(slot: int) -> int:
    return M * slot + (slot + 1) * (slot + 2) * (slot + 3) // 6 - 1


@on_device
def _slot(path: int) -> int:
    """Where the node lives that a path leads to: in the slot below the last column taken."""
    return int(cuda.ffs(path)) - 1


@on_device
def _advance_in_memory(
    path: int, depth: int, nodes: Floats, stack: Floats, held: Floats, terms: Floats
) -> int:
    """Leave the nodes that are finished, and take in the next column. The path is 0 at the end."""
    for k in range(_STAGED + 1, depth + 1):
        bit, below = 1 << (k - 1), stack[_sums_at(k - 1) :]
        parent = _slot(path & ~bit)
        node, sums = nodes[_node_at(parent) :], stack[_sums_at(parent) :]
        if not path & bit:
            take_in(k, node, nodes[_node_at(k - 1) :], terms)
            clear(_sums_length(k - 1), below)
            return path + bit
        held[k] += below[M]
        lift(k, node, below, sums)
        add(_sums_length(k - 1), below, sums)
        path -= bit
    return 0


def _advancer(k: int) -> Callable[..., int]:
    """The function that does the same from column k up, on copies in registers while they fit.

    In memory, any store might change the next number to be read, so each load waits its turn.
    """
    if k > _STAGED:
        return _advance_in_memory
    higher, bit = _advancer(k + 1), 1 << (k - 1)
    node_size, child_size = node_length(k), node_length(k - 1)
    sums_size, below_size = sums_length(k), sums_length(k - 1)

    @on_device
    def advance(
        path: int, depth: int, nodes: Floats, stack: Floats, held: Floats, terms: Floats
    ) -> int:
        if k > depth:
            return 0
        parent, node = _slot(path & ~bit), cuda.local.array(node_size, np.float64)
        copy(node_size, nodes[_node_at(parent) :], node)
        if not path & bit:
            take_in(k, node, node, terms)
            copy(child_size, node, nodes[_node_at(k - 1) :])
            clear(below_size, stack[_sums_at(k - 1) :])
            return path + bit
        sums = cuda.local.array(sums_size, np.float64)
        clear(sums_size, sums)
        copy(below_size, stack[_sums_at(k - 1) :], sums)
        held[k] += sums[M]
        lift(k, node, sums, sums)
        add(sums_size, sums, stack[_sums_at(parent) :])
        return higher(path - bit, depth, nodes, stack, held, terms)

    return advance


@on_device
def _least_rss(nodes: Floats, depth: int, terms: Floats) -> float:
    for k in range(depth, 0, -1):
        take_in(k, nodes[_node_at(k) :], nodes[_node_at(k - 1) :], terms)
    return nodes[A]


def _walker(scorer: Scorer) -> Callable[..., None]:
    """The function that sums the models below a thread's node, which is in slot `depth`."""
    visit, advance = subtree_visitor(scorer), _advancer(UNROLLED + 1)

    @on_device
    def walk(
        scoring: Scoring, nodes: Floats, stack: Floats, held: Floats, sizes: Floats,
        prefix: int, depth: int,
    ) -> None:  # fmt: skip
        path = 1 << depth  # The columns taken, and a bit above them that stands for the thread.
        while path:
            model, slot = prefix + path - (1 << depth), _slot(path)
            node, sums = nodes[_node_at(slot) :], stack[_sums_at(slot) :]
            if not visit(scoring, node, sums, held, sizes, model):
                return
            path = advance(path, depth, nodes, stack, held, scoring.terms)

    return walk


@functools.cache
def kernel_for(scorer: Scorer) -> Any:
    """The kernel. Each thread fills a column of `out`: masses by column and by size, then sums."""
    walk = _walker(scorer)

    def kernel(
        root: Floats, terms: Floats, draws: Floats, packed: Floats, limits: Floats,
        found: Floats, offered: Ints, out: Floats,
        depth: int, above: int, shift: float, top_floor: float, sample_floor: float,
    ) -> None:  # fmt: skip
        thread, columns = cuda.grid(1), len(terms) - 1
        prefix, length = np.int64(thread) << depth, _sums_length(columns)
        nodes, stack = cuda.local.array(_NODES, np.float64), cuda.local.array(_SUMS, np.float64)
        held, sizes = cuda.local.array(_ROWS, np.float64), cuda.local.array(_ROWS, np.float64)
        node, sums = nodes[_node_at(depth) :], stack[_sums_at(depth) :]
        clear(_ROWS, held)
        clear(_ROWS, sizes)
        clear(length, sums)
        copy(len(root), root, node)
        for k in range(columns, depth, -1):
            if prefix >> (k - 1) & 1:
                take_in(k, node, node, terms)
        if _least_rss(nodes, depth, terms) < limits[above + cuda.popc(prefix)]:
            scoring = Scoring(
                terms, draws, packed, above, shift, top_floor, sample_floor, found, offered
            )
            walk(scoring, nodes, stack, held, sizes, prefix, depth)
            for k in range(depth + 1, columns + 1):
                if prefix >> (k - 1) & 1:
                    held[k] = sums[M]
                    lift(k, node, sums, sums)
        for i in range(columns + 1):
            out[i, thread], out[columns + 1 + i, thread] = held[i], sizes[i]
        for i in range(length):
            out[2 * (columns + 1) + i, thread] = sums[i]

    return cuda.jit(kernel)


@cuda.jit  # type: ignore[untyped-decorator]
def add_up(out: Floats, totals: Floats) -> None:
    """Shorten the rows of `out` in a fixed order. A block takes a row."""
    row, lane, total = cuda.blockIdx.x, cuda.threadIdx.x, 0.0
    for column in range(lane, out.shape[1], totals.shape[1]):
        total += out[row, column]
    totals[row, lane] = total
