"""What the imputing sampler needs compiled: a family's likelihood, and steps among the models."""

import math

from bayesift.arrays import Floats, Ints
from bayesift.kernels.chain.metropolis import decide, propose_exchange
from bayesift.kernels.chain.moves import begin, go_to
from bayesift.kernels.chain.state import Chain, entry, evaluate, flip
from bayesift.kernels.closure import call
from bayesift.kernels.glm.objective import Normaliser, Objective
from bayesift.kernels.jit import kernel
from bayesift.kernels.reference import reference


@kernel
def evaluate_rows(objective: Objective, normaliser: Normaliser, stop: int, whole: bool) -> float:
    """Store the first rows' terms. Returns the normaliser, if the `whole` density is wanted."""
    call(objective, 0, stop, True)
    value: float = call(normaliser) if whole and normaliser.code else 0.0
    return value


@entry
def scan_models(whole: Chain, members: Ints, alike: Ints, scans: int, inclusion: Floats) -> None:
    """From a model, try each term's flip and its swaps with terms that are `alike`, so many times.

    `inclusion` gets the mean of each term's probability given the others.
    """
    chain = reference(whole)
    go_to(chain, members)
    chain.now.log_posterior = evaluate(chain)
    if chain.now.log_posterior == -math.inf:
        chain.now.log_posterior = begin(chain, 0)
    for _ in range(scans):
        for term in range(len(inclusion)):
            before, sign = chain.now.log_posterior, -1.0 if chain.held[term] else 1.0
            flip(chain, term)
            odds = sign * (decide(chain, 0.0, 1.0) - before)
            inclusion[term] += (0.5 + 0.5 * math.tanh(odds / 2)) / scans
            for k in range(alike.shape[1]):
                if chain.held[term] != chain.held[alike[term, k]]:
                    flip(chain, term)
                    flip(chain, alike[term, k])
                    decide(chain, 0.0, 1.0)
        for _ in range(1 + chain.now.size):
            log_bias = propose_exchange(chain, chain.stride == 1)
            if chain.now.pending:
                decide(chain, log_bias, 1.0)
