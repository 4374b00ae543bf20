"""Random proposals, and the Metropolis test that every chain's moves share.

A proposal makes its flips, and returns the log of how much likelier they are than their reverse.
It makes none if it does not apply to the model.
"""

import math

from bayesift.kernels.chain.state import Chain, commit, evaluate, flip, undo
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.random_numbers import below, uniform


@routine
def decide(chain: Chain, log_bias: float, temperature: float) -> float:
    """Keep the pending flips or undo them. Returns the log posterior that they lead to."""
    noise, value = math.log(uniform(chain.stream)), evaluate(chain)
    if value > chain.now.log_posterior + temperature * (log_bias + noise):
        chain.now.log_posterior = value
        commit(chain)
    undo(chain)
    return value


@inlined
def propose(chain: Chain, exchanges: float, only_swaps: bool) -> float:
    """MC³'s proposal: an exchange for such a share of the time, and else some flips."""
    if uniform(chain.stream) < exchanges:
        return propose_exchange(chain, only_swaps)
    count = 1 + below(chain.stream, chain.stride)
    for i in range(count):
        chain.journal[i] = below(chain.stream, len(chain.terms))
    _flip_if_distinct(chain, count)
    return 0.0


@routine
def propose_exchange(chain: Chain, only_swaps: bool) -> float:
    """Drop some terms and add some others: mostly one each, which is a swap.

    This connects what single flips do not: models at a cap, and sizes with a gap between them.
    """
    stream, size, picks = chain.stream, chain.now.size, chain.journal
    drops, adds, absent = 1, 1, len(chain.terms) - size
    if not only_swaps and uniform(stream) < 0.5:
        most = max(chain.stride, 2)
        drops, adds = below(stream, most + 1), below(stream, most + 1)
    if drops > size or adds > absent:
        return 0.0
    for i in range(drops + adds):
        picks[i] = chain.terms[below(stream, size) if i < drops else size + below(stream, absent)]
    _flip_if_distinct(chain, drops + adds)
    log_bias = drops * math.log((absent - adds + drops) / size) if drops else 0.0
    return log_bias + (adds * math.log((size + adds - drops) / absent) if adds else 0.0)


@routine
def _flip_if_distinct(chain: Chain, count: int) -> None:
    """Flip the terms that were picked into the journal's first places."""
    for i in range(count):
        for earlier in range(i):
            if chain.journal[earlier] == chain.journal[i]:
                return
    for i in range(count):
        flip(chain, chain.journal[i])
