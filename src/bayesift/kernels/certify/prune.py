"""Score the models of some subtrees, except where their mass is provably small.

The moves and the blocks are those of enumeration. But each node decides next the term that matters
most to the fit, so that the half of its models without that term can soon be skipped.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Bools, Ints
from bayesift.kernels.certify.bound import Bound, bound_mass, new_bound
from bayesift.kernels.certify.relaxation import Relaxation, new_relaxation
from bayesift.kernels.certify.reorder import move, restore
from bayesift.kernels.jit import inlined, kernel, routine
from bayesift.kernels.reference import reference
from bayesift.kernels.rules import Rules, is_eligible
from bayesift.kernels.stack import (
    Region,
    Stack,
    Tree,
    has_room,
    may_take,
    node_rss,
    pass_over,
    pop,
    push,
)
from bayesift.kernels.table import Table
from bayesift.kernels.tail import DECLINED, WalkMemory, finish
from bayesift.kernels.triangle import copy_leading

OPEN, IN, OUT = range(3)  # A subtree gives one of these for each term.
FINISHED, PAUSED = 0, -1

_SKIP, _NO_CAP = -1, 1 << 30
_WORTH_SCORING, _SMALL_REST = 0.02, 0.5  # masses, as shares of the threshold
_TOTALS = np.dtype(
    [(name, np.float64) for name in ("log_threshold", "log_skipped", "log_peak", "work", "budget")]
    + [("whole_terms", np.int64)]
)


class Pruning(NamedTuple):
    """Memory for one thread, and its account of what it skipped.

    In `totals`, a set of models is skipped if its mass is under exp(log_threshold). The bounds
    on such sets sum to exp(log_skipped), and none is above exp(log_peak). Subtrees of
    `whole_terms` terms or fewer are scored unasked. `work` is a rough count of nanoseconds.
    """

    totals: np.ndarray
    orders: Ints  # by depth: the order that the node was given
    decided: Bools  # by term
    region: Region
    path: NDArray[np.int8]  # where the walk paused, as a subtree
    path_order: Ints  # the order in which its terms were decided
    relaxation: Relaxation
    bound: Bound


def new_pruning(tree: Tree, log_threshold: float, budget: float, whole_terms: int) -> Pruning:
    """Memory for one task."""
    p, totals = len(tree.order), np.zeros(1, _TOTALS)
    totals["log_threshold"], totals["budget"] = log_threshold, budget
    totals["log_skipped"] = totals["log_peak"] = -math.inf
    totals["whole_terms"] = whole_terms
    return Pruning(
        totals,
        np.zeros((p + 1, p), np.int64),
        np.zeros(p, np.bool_),
        np.zeros(p, np.int8),
        np.zeros(p, np.int8),
        np.zeros(p, np.int64),
        new_relaxation(len(tree.factor) - 1),
        new_bound(p),
    )


@kernel
def prune(
    tree: Tree,
    rules: Rules,
    table: Table,
    subtree: NDArray[np.int8],
    memory: WalkMemory,
    pruning: Pruning,
    stop: Bools,
) -> int:
    """Add a subtree to the sums at the root of the stack. The tree changes, and changes back.

    The result is FINISHED; or PAUSED once the budget is spent, when the models before
    `pruning.path` are done; or the size of a model that fits exactly, as in `walk`.
    """
    totals, stack, sums, kept = pruning.totals[0], memory.stack, memory.sums, memory.kept
    size: int = np.int64(0)  # type: ignore[assignment]  # A literal would compile callees twice.
    region = pruning.region[: _enter(tree, stack, size, subtree, pruning)]
    capped, capped_size, is_paused = rules, _NO_CAP, False  # the rules from that depth down
    links = rules.width, rules.level, rules.needs_all, rules.needs_one, rules.children
    while True:
        position, done = stack.node[size].position, False
        if position >= len(region):
            if size >= capped_size or _is_small(tree, rules, stack, size, totals.whole_terms):
                status = finish(
                    reference(tree), reference(capped), reference(table), reference(memory), size
                )
                if status > 0:
                    return status
                done = status != DECLINED
                totals.work += _block_work(tree, capped.max_terms - size, position)
            if not (done or size >= capped_size or _bar_next(tree, rules, stack, size, pruning)):
                if totals.work > totals.budget or stop[0]:
                    done = is_paused = True
                    _record_path(tree, stack, position, pruning)
                else:
                    more = _examine(tree, rules, table, stack, size, pruning)
                    done = more == _SKIP
                    if _SKIP < more < _NO_CAP:
                        capped = Rules(*links, size + more, rules.max_columns, rules.prior)
                        capped_size = size
                        continue
        if not done:
            if may_take(tree, capped, stack, size, region):
                push(tree, capped, stack, size, kept.path)
                size += 1
                if node_rss(tree, stack, size) < tree.tolerance[0] ** 2:
                    return int(size)
                _remember_order(tree, size, pruning)
            else:
                done = not pass_over(tree, capped, stack, size, region)
        while done:
            if size <= capped_size:
                capped, capped_size = rules, _NO_CAP
                restore(tree, stack, size, pruning.orders[size])
            if size == 0:
                return PAUSED if is_paused else FINISHED
            size -= 1
            pop(tree, capped, stack, size, sums)
            done = is_paused or not pass_over(tree, capped, stack, size, region)


@inlined
def _is_small(tree: Tree, rules: Rules, stack: Stack, size: int, whole_terms: int) -> bool:
    node = stack.node[size]
    is_full = size == rules.max_terms or node.columns == tree.max_columns
    return bool(is_full or len(tree.order) - node.position <= whole_terms)


@inlined
def _block_work(tree: Tree, room: int, position: int) -> float:
    terms = min(len(tree.order) - position, 4 * room, 10)
    return float(500 + tree.undecided[position] ** 2 + (4 << terms))


@routine
def _remember_order(tree: Tree, size: int, pruning: Pruning) -> None:
    for position in range(len(tree.order)):
        pruning.orders[size, position] = tree.order[position]


@inlined
def _enter(tree: Tree, stack: Stack, size: int, subtree: NDArray[np.int8], pruning: Pruning) -> int:
    """Go back to the root, and put the subtree's decided terms first. Returns their number."""
    stack.node[size].position, stack.node[size].log_odds = 0, 0.0
    for level in range(len(stack.chosen)):
        stack.eligible[size, level] = 0
    copy_leading(tree.factor, stack.factor[size], len(tree.factor))
    _remember_order(tree, size, pruning)
    decided = size
    for position in range(len(tree.order)):
        if subtree[tree.order[position]] != OPEN:
            pruning.region[decided] = subtree[tree.order[position]] == IN
            move(tree, stack, size, position, decided, True)
            decided += 1
    pruning.totals[0].work += len(tree.factor) ** 3
    return decided


@inlined
def _record_path(tree: Tree, stack: Stack, decided: int, pruning: Pruning) -> None:
    for position in range(len(tree.order)):
        term = pruning.path_order[position] = tree.order[position]
        pruning.path[term] = OPEN if position >= decided else IN if stack.held[term] else OUT


@inlined
def _bar_next(tree: Tree, rules: Rules, stack: Stack, size: int, pruning: Pruning) -> bool:
    """Bring forward a term that no model below can hold, and say whether there was one.

    A term is decided only once its eligibility is settled, since the prior depends on that.
    """
    node = stack.node[size]
    for position in range(len(tree.order)):
        pruning.decided[tree.order[position]] = position < node.position
    for position in range(node.position, len(tree.order)):
        term = tree.order[position]
        if is_eligible(rules, stack.held, term):
            is_barred = not has_room(tree, rules, size, node.columns, term)
        else:
            is_barred = _awaited_parent(rules, stack.held, pruning.decided, term) < 0
        if is_barred:
            move(tree, stack, size, position, node.position, True)
            return True
    return False


@routine
def _awaited_parent(rules: Rules, held: Bools, decided: Bools, term: int) -> int:
    """An undecided parent that an ineligible term lacks; -1 if it can never be eligible."""
    every, some, awaited = rules.needs_all, rules.needs_one, -1
    for link in range(every.starts[term], every.starts[term + 1]):
        if not decided[every.terms[link]]:
            awaited = every.terms[link]
        elif not held[every.terms[link]]:
            return -1
    one = awaited if some.starts[term] == some.starts[term + 1] else -1
    for link in range(some.starts[term], some.starts[term + 1]):
        if held[some.terms[link]]:
            return int(awaited)
        if not decided[some.terms[link]]:
            one = some.terms[link]
    return int(one)


@inlined
def _examine(
    tree: Tree, rules: Rules, table: Table, stack: Stack, size: int, pruning: Pruning
) -> int:
    """Bound a node. Returns the most terms that it is worth adding, or _SKIP, or _NO_CAP.

    Models that add one term or none are cheaper to score than to bound apart.
    """
    totals, bound, first = pruning.totals[0], pruning.bound, stack.node[size].position
    room = bound_mass(
        tree, rules, table, stack, size, pruning.relaxation, bound, totals.log_threshold
    )
    columns = tree.undecided[first]
    totals.work += 1000 + columns**2 * (8 + columns / 8)
    larger = 0.0
    for t in range(2, room + 1):
        larger += bound.mass[t]
    if larger + bound.mass[1] < 1.0:
        more = 0 if bound.mass[0] > _WORTH_SCORING else _SKIP
        _skip(pruning, larger + bound.mass[1] + (bound.mass[0] if more == _SKIP else 0.0))
        return more
    if larger < _SMALL_REST:
        _skip(pruning, larger)
        return 1
    term = tree.order[first]
    for position in range(first + 1, len(tree.order)):
        if bound.urgency[tree.order[position]] > bound.urgency[term]:
            term = tree.order[position]
    while not bound.is_eligible[term]:
        term = _awaited_parent(rules, stack.held, pruning.decided, term)
    position = first
    while tree.order[position] != term:
        position += 1
    move(tree, stack, size, position, first, True)
    return _NO_CAP


@routine
def _skip(pruning: Pruning, mass: float) -> None:
    totals = pruning.totals[0]
    log_mass = totals.log_threshold + math.log(mass + 1e-100)
    totals.log_skipped = np.logaddexp(totals.log_skipped, log_mass)
    totals.log_peak = max(totals.log_peak, log_mass)
