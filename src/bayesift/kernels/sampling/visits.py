"""What a sampler writes down as it goes, in memory that does not grow with its steps."""

from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.random_numbers import uniform

_ROUNDING = 1e-6  # A model must beat its slot's holder by this, or it would keep beating itself.


class ModelSlots(NamedTuple):
    """Places for models, each with a value."""

    members: Ints  # each row starts with a model's terms, in any order
    sizes: Ints  # -1 for an empty slot
    values: Floats

    @classmethod
    def empty(cls, slots: int, room: int, value: float) -> Self:
        """For models of at most `room` terms."""
        return cls(np.empty((slots, room), np.int32), np.full(slots, -1), np.full(slots, value))


class Visits(NamedTuple):
    """Sums over batches of steps, in which each step has a weight, and two sets of models."""

    lengths: Ints  # by batch: its number of steps
    weights: Floats  # by batch
    log_posteriors: Floats  # by batch
    inclusion: Floats  # [batch, term]: the estimates, which each kind of chain adds itself
    presence: Floats  # [batch, term]
    drift: Floats  # [batch, term]: any quantities of expectation 0 that a chain adds
    sizes: Floats
    draws: ModelSlots  # One stands for `stride` steps by weight. Its value is their total.
    draw_bars: Floats  # the total past which a draw is replaced
    stride: int
    clock: Ints
    best: ModelSlots  # A model has one slot, which the most probable keeps.
    salt: int  # It varies the slots, so that the same two models do not always compete.


@routine
def _store(slots: ModelSlots, slot: int, chain: Chain) -> None:
    slots.sizes[slot] = chain.now.size
    for i in range(chain.now.size):
        slots.members[slot, i] = chain.terms[i]


@inlined
def note(visits: Visits, batch: int, weight: float, chain: Chain) -> None:
    """Count one step at the chain's model."""
    now, terms, presence, totals = chain.now, chain.terms, visits.presence, visits.draws.values
    visits.weights[batch] += weight
    visits.log_posteriors[batch] += weight * now.log_posterior
    visits.sizes[now.size] += weight
    for i in range(now.size):
        presence[batch, terms[i]] += weight

    draw = visits.clock[0] // visits.stride
    visits.clock[0] += 1
    totals[draw] += weight
    if totals[draw] > visits.draw_bars[draw]:
        visits.draw_bars[draw] = totals[draw] / uniform(chain.stream)
        _store(visits.draws, draw, chain)

    slot = ((now.key * visits.salt) >> 32) & (len(visits.best.sizes) - 1)
    if now.log_posterior > visits.best.values[slot] + _ROUNDING:
        visits.best.values[slot] = now.log_posterior
        _store(visits.best, slot, chain)
