"""Moves between modes, which replace one known set of terms by another in a single step.

A jump applies to a model that holds all of one of its sets and none of the other. The same jump
leads back, and jumps are picked without regard to the model, so the proposal is symmetric.
"""

from typing import NamedTuple

from bayesift.arrays import Bools, Ints
from bayesift.kernels.chain.metropolis import decide, propose_exchange
from bayesift.kernels.chain.state import Chain, flip
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.random_numbers import below, uniform

_TRIES = 8  # Most jumps do not apply, and finding that out costs next to nothing.
_EXCHANGES = 1 / 32  # the share of tries that are random exchanges


class Jumps(NamedTuple):
    """Jump i flips terms[starts[i] : starts[i + 1]], and `sides` splits them into its sets."""

    starts: Ints
    terms: Ints
    sides: Bools
    tickets: Ints  # jumps, each as often as it should be tried
    share: float  # of a chain's steps


@separate
def try_jumps(chain: Chain, jumps: Jumps) -> None:
    """A few Metropolis moves: mostly jumps from the table."""
    for _ in range(_TRIES):
        log_bias = 0.0
        if uniform(chain.stream) < _EXCHANGES:
            log_bias = propose_exchange(chain, False)
        elif len(jumps.tickets):
            _propose(chain, jumps, jumps.tickets[below(chain.stream, len(jumps.tickets))])
        if chain.now.pending:
            decide(chain, log_bias, 1.0)


@inlined
def _propose(chain: Chain, jumps: Jumps, jump: int) -> None:
    start, end = jumps.starts[jump], jumps.starts[jump + 1]
    way = chain.held[jumps.terms[start]] ^ jumps.sides[start]
    for i in range(start, end):
        if chain.held[jumps.terms[i]] ^ jumps.sides[i] != way:
            return
    for i in range(start, end):
        flip(chain, jumps.terms[i])
