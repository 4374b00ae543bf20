"""Samplers that score one proposal a step, and so take any scorer."""

import math

from bayesift.arrays import Floats, Ints
from bayesift.kernels.chain.metropolis import decide, propose
from bayesift.kernels.chain.state import Chain, entry, evaluate, flip
from bayesift.kernels.random_numbers import shuffled, uniform
from bayesift.kernels.reference import reference
from bayesift.kernels.sampling.jumps import Jumps, try_jumps
from bayesift.kernels.sampling.visits import Visits, note

_EXCHANGES = 0.5  # MC³'s share of them


@entry
def run_scan(whole: Chain, record: Visits, jumps: Jumps, schedule: Ints, parts: Floats) -> None:
    """Try to flip each term of the schedule, in a new order each time round.

    Testing a flip reveals the term's probability given all the others, so Rao-Blackwellisation
    is free. `parts` has the schedule's length over the number of each term's turns in it.
    """
    chain, visits = reference(whole), reference(record)
    chain.now.log_posterior = evaluate(chain)
    for batch in range(len(visits.lengths)):
        for step in range(visits.lengths[batch]):
            term = shuffled(chain.stream, schedule, step % len(schedule))
            sign, before = 1.0 if chain.held[term] else -1.0, chain.now.log_posterior
            flip(chain, term)
            change = decide(chain, 0.0, 1.0) - before
            visits.inclusion[batch, term] += parts[term] / (1 + math.exp(sign * change))
            note(visits, batch, 1.0, chain)
            if uniform(chain.stream) < jumps.share:
                try_jumps(chain, reference(jumps))


@entry
def run_mc3(whole: Chain, record: Visits) -> None:
    """Propose random flips and exchanges, and count the visits."""
    chain, visits = reference(whole), reference(record)
    chain.now.log_posterior = evaluate(chain)
    for batch in range(len(visits.lengths)):
        for _ in range(visits.lengths[batch]):
            decide(chain, propose(chain, _EXCHANGES, False), 1.0)
            note(visits, batch, 1.0, chain)
