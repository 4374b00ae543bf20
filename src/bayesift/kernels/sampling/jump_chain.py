"""A chain over models and their parameters, accepted by the exact joint density (Green 1995).

A jump keeps the latent numbers of the parameters that stay, and draws those of new columns from
the standard normal. Every move thus preserves that normal, and is judged by the ratio to it.
"""

import math
from typing import NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.kernels.chain.metropolis import propose
from bayesift.kernels.chain.state import (
    Chain,
    ChainStoppedError,
    NoRoomError,
    UnscorableError,
    commit,
    entry,
    flip,
    log_prior,
    undo,
)
from bayesift.kernels.jit import separate
from bayesift.kernels.random_numbers import Stream, below, uniform
from bayesift.kernels.reference import reference
from bayesift.kernels.sampling.jump_density import (
    Draws,
    Site,
    dimension,
    log_excess,
    settle,
    slot_of,
    write_draw,
)
from bayesift.kernels.sampling.visits import Visits, note

_EXCHANGES = 0.3  # Other jumps add or drop one term.
_UPDATES = 2  # within the model, after each jump
_LEAST_TURN = 0.05


class Joint(NamedTuple):
    """All that a step needs beside the chain and its visits."""

    first: Site  # One of the two holds the current model, and the other the proposal.
    second: Site
    latent: Floats
    spare: Floats  # as long
    draws: Draws
    listed: Ints  # [model, slot]: terms, then -1; no rows unless the space is a list
    listed_prior: Floats
    row: Ints  # of the list: the current model's, and the proposal's


@separate
def _normal(stream: Stream) -> float:
    return math.sqrt(-2 * math.log(uniform(stream))) * math.cos(2 * math.pi * uniform(stream))


@separate
def _propose_listed(joint: Joint, chain: Chain) -> float:
    """Make the flips that lead to a random model of the list."""
    joint.row[1] = below(chain.stream, len(joint.listed))
    for side in range(2):
        for term in joint.listed[joint.row[side]]:
            differs = term >= 0
            for other in joint.listed[joint.row[1 - side]]:
                differs &= other != term
            if differs:
                flip(chain, term)
    return 0.0


@separate
def _fit(joint: Joint, chain: Chain, site: Site) -> float:
    """Fit the chain's model, for log P(M) + Laplace's log B."""
    prior = joint.listed_prior[joint.row[1]] if len(joint.listed) else log_prior(chain)
    if prior == -math.inf:
        return prior
    if chain.now.columns > chain.budget.room:
        raise NoRoomError
    value = prior + settle(site, chain.terms[: chain.now.size])
    if math.isnan(value):
        raise UnscorableError
    return value


@separate
def _draw_entrants(joint: Joint, chain: Chain, site: Site) -> None:
    """New latent numbers for the terms that have come in."""
    starts, shared = site.scorer.starts, joint.draws.base.shape[1]
    for term in chain.journal[: chain.now.pending]:
        if chain.held[term]:
            for column in range(starts[term], starts[term + 1]):
                joint.latent[shared + column] = _normal(chain.stream)


@separate
def _update(joint: Joint, site: Site, stream: Stream, excess: float) -> float:
    """Turn the latent numbers towards fresh ones, and return the excess after that.

    The angle is random, since a nearly normal posterior takes large turns and others need small.
    """
    latent, spare = joint.latent, joint.spare
    turn = min(_LEAST_TURN ** (1.5 * uniform(stream) - 0.5), 1.0)
    for i in range(dimension(site)):
        slot = slot_of(site, i)
        spare[slot] = math.sqrt(1 - turn * turn) * latent[slot] + turn * _normal(stream)
    proposed = log_excess(site, spare)
    if not proposed > excess + math.log(uniform(stream)):
        return excess
    for i in range(dimension(site)):
        latent[slot_of(site, i)] = spare[slot_of(site, i)]
    return proposed


@entry
def run_jumps(parameters: Joint, whole: Chain, record: Visits) -> None:
    """Count the visits. The record gets Laplace's log posteriors, only to list models."""
    joint, chain, visits = reference(parameters), reference(whole), reference(record)
    here, there, now, stream = joint.first, joint.second, chain.now, chain.stream
    joint.row[1] = joint.row[0]
    now.log_posterior = _fit(joint, chain, here)
    excess = log_excess(here, joint.latent) if now.log_posterior > -math.inf else 0.0
    for batch in range(len(visits.lengths)):
        for _ in range(visits.lengths[batch]):
            if chain.budget.stop[0]:
                raise ChainStoppedError
            if len(joint.listed):
                bias = _propose_listed(joint, chain)
            else:
                bias = propose(chain, _EXCHANGES, False)
            new, new_excess = _fit(joint, chain, there) if now.pending else -math.inf, 0.0
            if new > -math.inf:
                _draw_entrants(joint, chain, there)
                new_excess = log_excess(there, joint.latent)
            if new + new_excess > now.log_posterior + excess + bias + math.log(uniform(stream)):
                here, there, now.log_posterior, excess = there, here, new, new_excess
                joint.row[0] = joint.row[1]
                commit(chain)
            undo(chain)
            for _ in range(_UPDATES):
                excess = _update(joint, here, stream, excess)
            write_draw(here, joint.latent, joint.draws, visits.clock[0])
            note(visits, batch, 1.0, chain)
