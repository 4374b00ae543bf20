"""The record of every model that a restart has scored, so that none is scored twice."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.heap import Heap, new_heap, replace_least
from bayesift.kernels.jit import inlined, routine

SCORED, STATE, CULPRIT_SIZE, IN_USE = range(4)
RUNNING, SPENT, CRAMPED, UNSCORABLE = range(4)
_FIRST_SLOTS = 2**16


class Ledger(NamedTuple):
    """Models are known by their keys: the exclusive or of a random number for each term."""

    slots: Ints  # a hash table of places in `keys`, counted from 1; only the first are in use
    keys: Ints  # in the order of scoring
    values: Floats  # log B + log P
    best: Heap
    culprit: Ints  # the terms of a model that could not be scored
    counts: Ints
    room: int  # the most columns that the scorer takes
    target: float  # a value that is good enough to stop at
    stop: Bools


def new_ledger(limit: int, keep: int, room: int, target: float, stop: Bools) -> Ledger:
    """A ledger that closes after `limit` evaluations, and lists the best `keep` models."""
    slots = 2 << limit.bit_length()
    return Ledger(
        slots=np.zeros(slots, np.int32),
        keys=np.empty(limit, np.int64),
        values=np.empty(limit),
        best=new_heap(keep, room, -math.inf),
        culprit=np.zeros(room, np.int64),
        counts=np.array([0, RUNNING, 0, min(slots, _FIRST_SLOTS)], np.int64),
        room=room,
        target=target,
        stop=stop,
    )


@inlined
def is_open(ledger: Ledger) -> bool:
    """Whether the restart may go on."""
    return ledger.counts[STATE] == RUNNING and not ledger.stop[0]


@inlined
def slot_of(ledger: Ledger, key: int) -> int:
    """The slot that holds a model, or else the empty one that would."""
    mask = ledger.counts[IN_USE] - 1
    slot = key & mask
    while ledger.slots[slot] and ledger.keys[ledger.slots[slot] - 1] != key:
        slot = (slot + 1) & mask
    return slot


@routine
def _double(ledger: Ledger) -> None:
    """Slots take no memory until they are touched, and most restarts end far below their limit."""
    for slot in range(ledger.counts[IN_USE]):
        ledger.slots[slot] = 0
    ledger.counts[IN_USE] *= 2
    for place in range(ledger.counts[SCORED]):
        ledger.slots[slot_of(ledger, ledger.keys[place])] = place + 1


@routine
def enter(ledger: Ledger, key: int, terms: Ints, value: float) -> float:
    """Record one evaluation and return its value. NaN closes the ledger, and returns -inf."""
    counts = ledger.counts
    if math.isnan(value):
        counts[STATE], counts[CULPRIT_SIZE] = UNSCORABLE, len(terms)
        for i in range(len(terms)):
            ledger.culprit[i] = terms[i]
        return -math.inf
    ledger.keys[counts[SCORED]], ledger.values[counts[SCORED]] = key, value
    counts[SCORED] += 1
    ledger.slots[slot_of(ledger, key)] = counts[SCORED]
    if 2 * counts[SCORED] >= counts[IN_USE]:
        _double(ledger)
    if value > ledger.best.keys[0]:
        replace_least(ledger.best, value, value, terms, len(terms))
    if counts[SCORED] == len(ledger.keys) or value >= ledger.target:
        counts[STATE] = SPENT
    return value
