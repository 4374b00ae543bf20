"""The last levels of the tree, unrolled into straight code that works in registers.

Bit k - 1 of a model's number says whether it holds column k.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.cuda.arithmetic import exp
from bayesift.kernels.cuda.jit import intrinsics, on_device
from bayesift.kernels.cuda.nodes import (
    DRAW,
    LOG_ODDS,
    A,
    M,
    V,
    add,
    clear,
    copy,
    lift,
    node_length,
    sums_length,
    take_in,
)
from bayesift.kernels.cuda.scores import Scorer

UNROLLED = 5  # One more level would not fit in 255 registers.
_MODELS, _ROWS = 2**UNROLLED, UNROLLED + 1
_NODE, _SUMS = node_length(UNROLLED), sums_length(UNROLLED)


class Scoring(NamedTuple):
    """What every subtree needs."""

    terms: Floats  # by column: its prior log odds and its random draw
    draws: Floats  # see `subtree_draws`
    packed: Floats  # for the scorer
    above: int  # how many terms every model holds besides its columns here
    shift: float  # Weights are in units of exp(shift).
    top_floor: float  # a log weight
    sample_floor: float  # a weight over a draw
    found: Floats  # the number, log weight and draw of each model above either floor
    offered: Ints  # how many there were, which may be more than `found` holds


def subtree_draws(terms: Floats) -> Floats:
    """What each model of a subtree adds to the draw of its root, modulo 1, in rising order."""
    holds = np.arange(_MODELS)[:, None] >> np.arange(UNROLLED) & 1
    return np.sort(holds @ terms[1:_ROWS, DRAW] % 1.0)


@on_device
def least_draw(draws: Floats, root: float) -> float:
    """Of a subtree's models: the first to wrap past 1, or if none does, the root."""
    root -= math.floor(root)
    wraps = 0
    for level in range(UNROLLED - 1, -1, -1):
        if root + draws[np.uint32(wraps + (1 << level) - 1)] < 1.0:
            wraps += 1 << level
    wrapped = root + draws[np.uint32(wraps)] - 1.0
    return wrapped if wrapped >= 0.0 else root


def _unroll(k: int, scorer: Scorer) -> Callable[..., bool]:
    """The function that adds the models below a node of k columns to its sums, with no branch.

    It says whether any is above the top floor. `size` counts the terms above the subtree, and
    `more` those taken within it. `held` and `sizes` gain the masses by column and by `more`.
    """
    if k == 0:

        @on_device
        def leaf(
            scoring: Scoring, node: Floats, sums: Floats, held: Floats, sizes: Floats,
            size: int, more: int,
        ) -> bool:  # fmt: skip
            score, first, second, variance = scorer(scoring.packed, size + more, node[A])
            log_weight = score + node[LOG_ODDS]
            weight = exp(log_weight)
            sizes[more] += weight
            sums[V] += weight * variance
            sums[M] += weight
            sums[M + 1] += weight * first
            sums[M + 2] += weight * second
            return log_weight > scoring.top_floor - scoring.shift

        return leaf

    subtree = _unroll(k - 1, scorer)
    child_length, below_length = node_length(k - 1), sums_length(k - 1)

    @on_device
    def branch(
        scoring: Scoring, node: Floats, sums: Floats, held: Floats, sizes: Floats,
        size: int, more: int,
    ) -> bool:  # fmt: skip
        is_top = subtree(scoring, node, sums, held, sizes, size, more)
        child = intrinsics.local.array(child_length, np.float64)
        below = intrinsics.local.array(below_length, np.float64)
        take_in(k, node, child, scoring.terms)
        clear(below_length, below)
        is_top |= subtree(scoring, child, below, held, sizes, size, more + 1)
        held[k] += below[M]
        lift(k, node, below, sums)
        add(below_length, below, sums)
        return is_top

    return branch


def _finder(scorer: Scorer) -> Callable[..., bool]:
    """The function that records a subtree's models above a floor. It says whether all had room."""

    @on_device
    def find(scoring: Scoring, node: Floats, first_model: int) -> bool:
        leaf = intrinsics.local.array(_NODE, np.float64)
        for model in range(first_model, first_model + _MODELS):
            copy(_NODE, node, leaf)
            for k in range(UNROLLED, 0, -1):
                if model >> (k - 1) & 1:
                    take_in(k, leaf, leaf, scoring.terms)
            size = scoring.above + intrinsics.popc(model)
            log_weight = scorer(scoring.packed, size, leaf[A])[0] + leaf[LOG_ODDS]
            draw = leaf[DRAW] - math.floor(leaf[DRAW])
            is_sampled = exp(log_weight - scoring.shift) > draw * scoring.sample_floor
            if is_sampled or log_weight > scoring.top_floor:
                row = intrinsics.atomic.add(scoring.offered, 0, 1)
                if row >= len(scoring.found):
                    return False
                scoring.found[row, 0] = model
                scoring.found[row, 1], scoring.found[row, 2] = log_weight, draw
        return True

    return find


def subtree_visitor(scorer: Scorer) -> Callable[..., bool]:
    """The function that adds a subtree to the sums, and to the masses by column and by size.

    It says whether to go on, which is useless once `found` has overflowed.
    """
    unrolled, find = _unroll(UNROLLED, scorer), _finder(scorer)

    @on_device
    def visit(
        scoring: Scoring, node: Floats, sums: Floats, held: Floats, sizes: Floats, first_model: int
    ) -> bool:
        own_node = intrinsics.local.array(_NODE, np.float64)
        own_sums = intrinsics.local.array(_SUMS, np.float64)
        own_held = intrinsics.local.array(_ROWS, np.float64)
        own_sizes = intrinsics.local.array(_ROWS, np.float64)
        copy(_NODE, node, own_node)
        own_node[LOG_ODDS] -= scoring.shift
        clear(_SUMS, own_sums)
        clear(_ROWS, own_held)
        clear(_ROWS, own_sizes)
        draw = least_draw(scoring.draws, node[DRAW])
        size = np.int64(intrinsics.popc(first_model))
        none = np.int64(0)  # A literal would compile twice.
        is_top = unrolled(
            scoring, own_node, own_sums, own_held, own_sizes, scoring.above + size, none
        )
        add(_SUMS, own_sums, sums)
        add(_ROWS, own_held, held)
        add(_ROWS, own_sizes, sizes[size:])
        may_be_sampled = own_sums[M] > draw * scoring.sample_floor
        return find(scoring, node, first_model) if is_top or may_be_sampled else True

    return visit
