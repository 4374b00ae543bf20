"""The moves that all searches share. They keep the space's constraints, and can be undone."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.chance import Stream, below, uniform
from bayesift.kernels.jit import inlined, kernel, routine
from bayesift.kernels.position import (
    Position,
    can_add,
    can_drop,
    columns_of,
    flip,
    log_prior,
    new_position,
    size_of,
)
from bayesift.kernels.rules import Rules
from bayesift.kernels.scoring import Scorer, score
from bayesift.kernels.search.ledger import CRAMPED, STATE, Ledger, enter, is_open, slot_of

KEY, STEPS = range(2)
_MOST_STARTS = 32


class Walk(NamedTuple):
    """A position, and the flips that have led to it since the last `settle`."""

    rules: Rules
    position: Position
    term_keys: Ints
    journal: Ints
    state: Ints
    gain: Floats  # what each term is thought to add to log B: it decides what a repair flips
    stream: Stream


def new_walk(rules: Rules, term_keys: Ints, seed: np.random.SeedSequence) -> Walk:
    """A walk at the base model."""
    count = len(term_keys)
    journal, state = np.zeros(3 * count + 2, np.int64), np.zeros(2, np.int64)
    stream = seed.generate_state(1, np.uint64).astype(np.uint64)
    return Walk(rules, new_position(rules), term_keys, journal, state, np.zeros(count), stream)


@routine
def evaluate(walk: Walk, ledger: Ledger, scorer: Scorer) -> float:
    """log B + log P where the walk stands. Only a model that is new to the ledger is scored.

    It is -inf for a subset that is not a model, and once the ledger has closed.
    """
    position, key = walk.position, walk.state[KEY]
    prior, place = log_prior(walk.rules, position), ledger.slots[slot_of(ledger, key)]
    if prior == -math.inf or not is_open(ledger):
        return -math.inf
    if place:
        return ledger.values[place - 1]
    if columns_of(position) > ledger.room:
        ledger.counts[STATE] = CRAMPED
        return -math.inf
    terms = position.terms[: size_of(position)]
    return enter(ledger, key, terms, score(scorer, terms, len(terms)) + prior)


@routine
def step(walk: Walk, term: int) -> None:
    """Flip one term, whatever the constraints say."""
    flip(walk.rules, walk.position, term)
    walk.state[KEY] ^= walk.term_keys[term]
    walk.journal[walk.state[STEPS]] = term
    walk.state[STEPS] += 1


@inlined
def settle(walk: Walk) -> None:
    """Keep the flips made so far."""
    walk.state[STEPS] = 0


@routine
def undo(walk: Walk) -> None:
    """Take back the flips since the last `settle`."""
    for i in range(walk.state[STEPS] - 1, -1, -1):
        flip(walk.rules, walk.position, walk.journal[i])
        walk.state[KEY] ^= walk.term_keys[walk.journal[i]]
    settle(walk)


@routine
def go_to(walk: Walk, members: Ints) -> None:
    """Move to the model whose terms are listed up to the first -1."""
    settle(walk)
    while size_of(walk.position):
        step(walk, walk.position.terms[size_of(walk.position) - 1])
    for term in members:
        if term < 0:
            break
        step(walk, term)
    settle(walk)


@inlined
def store(walk: Walk, members: Ints) -> None:
    """List the model's terms for `go_to`."""
    size = size_of(walk.position)
    for i in range(min(size + 1, len(members))):
        members[i] = walk.position.terms[i] if i < size else -1


@inlined
def random_term(walk: Walk, is_in: bool) -> int:
    """A term that is in the model, or one that is out. If there is none, any term."""
    size, count = size_of(walk.position), len(walk.term_keys)
    first, end = (0, size) if is_in else (size, count)
    if first == end:
        first, end = 0, count
    return walk.position.terms[first + below(walk.stream, end - first)]


@routine
def force(walk: Walk, term: int) -> bool:
    """Settle, and flip a term with whatever else must then flip. False if no model results."""
    settle(walk)
    step(walk, term)
    done = 0
    while done < walk.state[STEPS]:
        if walk.position.held[term]:
            _add_parents(walk, walk.journal[done])
        else:
            _drop_orphans(walk, walk.journal[done])
        done += 1
    if log_prior(walk.rules, walk.position) > -math.inf or _fit_size(walk, term):
        return True
    undo(walk)
    return False


@inlined
def _add_parents(walk: Walk, term: int) -> None:
    every, some = walk.rules.needs_all, walk.rules.needs_one
    for link in range(every.starts[term], every.starts[term + 1]):
        if not walk.position.held[every.terms[link]]:
            step(walk, every.terms[link])
    if not walk.position.has_parents[term]:
        choices = some.starts[term + 1] - some.starts[term]
        step(walk, some.terms[some.starts[term] + below(walk.stream, choices)])


@inlined
def _drop_orphans(walk: Walk, term: int) -> None:
    children = walk.rules.children
    for link in range(children.starts[term], children.starts[term + 1]):
        child = children.terms[link]
        if walk.position.held[child] and not walk.position.has_parents[child]:
            step(walk, child)


@routine
def _fit_size(walk: Walk, kept: int) -> bool:
    """Drop or add other terms until the size is allowed. In a gap, chance picks the side."""
    rules, position, size = walk.rules, walk.position, size_of(walk.position)
    has_smaller = False
    for smaller in range(size):
        has_smaller |= rules.prior.by_size[smaller] > -math.inf
    has_room = size < rules.max_terms and columns_of(position) < rules.max_columns
    grows = has_room and (not has_smaller or uniform(walk.stream) < 0.5)
    while log_prior(rules, position) == -math.inf:
        chosen, most, size = -1, -math.inf, size_of(position)
        for term in position.terms[size:] if grows else position.terms[:size]:
            appeal = (walk.gain[term] if grows else -walk.gain[term]) + 1e-3 * uniform(walk.stream)
            if appeal > most and term != kept and _can_flip(rules, position, term):
                chosen, most = term, appeal
        if chosen < 0:
            return False
        step(walk, chosen)
    return True


@inlined
def _can_flip(rules: Rules, position: Position, term: int) -> bool:
    return can_add(rules, position, term) or can_drop(rules, position, term)


@routine
def scatter(walk: Walk, count: int) -> None:
    """Start again from the base model, and add about so many terms at random."""
    go_to(walk, walk.journal[:0])
    for attempt in range(count + 10 * len(walk.term_keys)):
        if attempt >= count and log_prior(walk.rules, walk.position) > -math.inf:
            break
        force(walk, random_term(walk, False))
    settle(walk)


@routine
def begin(walk: Walk, ledger: Ledger, scorer: Scorer, count: int) -> float:
    """Scatter, and evaluate. No single move mends several dependences, so those start smaller."""
    value = -math.inf
    for halvings in range(_MOST_STARTS):
        scatter(walk, count >> halvings)
        value = evaluate(walk, ledger, scorer)
        if value > -math.inf or not is_open(ledger):
            break
    return value


@kernel
def start_at(walk: Walk, members: Ints) -> None:
    """`go_to`, for Python."""
    go_to(walk, members)
