"""Tabu search: always move, and forbid for a while the undoing of a recent move."""

import math
from typing import NamedTuple

from bayesift.arrays import Ints
from bayesift.kernels.chance import below
from bayesift.kernels.jit import inlined, kernel
from bayesift.kernels.scoring import Scorer
from bayesift.kernels.search.ledger import Ledger, is_open
from bayesift.kernels.search.walk import (
    STEPS,
    Walk,
    begin,
    evaluate,
    force,
    random_term,
    settle,
    step,
    undo,
)


class Memory(NamedTuple):
    """What a tabu search remembers, and how it looks around."""

    free_from: Ints  # by term: the first move that may flip it again
    order: Ints  # the terms, in the order in which they are tried
    chosen: Ints  # the flips of the best move so far
    tenure: int
    flips: int  # how many terms a move may try alone
    swaps: int  # how many random exchanges it may try after them
    start_size: int
    patience: int  # moves in a row that do not beat the best


@kernel
def run_tabu(walk: Walk, ledger: Ledger, scorer: Scorer, memory: Memory) -> None:
    """Take the first allowed move that improves the model, or else the least bad one.

    A forbidden move is allowed if it beats every model so far. That is the aspiration rule.
    """
    value = best = begin(walk, ledger, scorer, memory.start_size)
    move = best_move = tried = 0
    while is_open(ledger) and move - best_move < memory.patience:
        move, most, length = move + 1, -math.inf, 0
        for candidate in range(memory.flips + memory.swaps):
            settle(walk)
            if candidate < memory.flips:
                force(walk, _next_term(walk, memory.order, tried))
                tried += 1
            else:
                _swap(walk)
            found = evaluate(walk, ledger, scorer) if walk.state[STEPS] else -math.inf
            if found > most and (found > best or not _is_tabu(walk, memory, move)):
                most, length = found, walk.state[STEPS]
                for i in range(length):
                    memory.chosen[i] = walk.journal[i]
            undo(walk)
            if most > value:
                break
        for term in memory.chosen[:length]:
            step(walk, term)
            memory.free_from[term] = move + 2 + below(walk.stream, 2 * memory.tenure - 1)
        value = most if length else value
        if value > best:
            best, best_move = value, move


@inlined
def _next_term(walk: Walk, order: Ints, tried: int) -> int:
    """Go round the terms in a random order, which is drawn during the first round."""
    if tried < len(order):
        other = tried + below(walk.stream, len(order) - tried)
        order[tried], order[other] = order[other], order[tried]
    return order[tried % len(order)]


@inlined
def _swap(walk: Walk) -> None:
    leaving, entering = random_term(walk, True), random_term(walk, False)
    if leaving != entering:
        step(walk, leaving)
        step(walk, entering)


@inlined
def _is_tabu(walk: Walk, memory: Memory, move: int) -> bool:
    is_tabu = False
    for term in walk.journal[: walk.state[STEPS]]:
        is_tabu |= memory.free_from[term] > move
    return is_tabu
