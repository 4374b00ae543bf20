"""The climb to a mode, which evaluates only the flips that its forecast says could pay."""

import math

from bayesift.kernels.chain.moves import force
from bayesift.kernels.chain.state import Chain, can_flip, commit, evaluate, flip, log_prior, undo
from bayesift.kernels.jit import separate
from bayesift.kernels.random_numbers import shuffled
from bayesift.kernels.search.forecast import Forecast, follow, foresee, largest, learn
from bayesift.kernels.search.population import Population, is_member

_BLOCK = 10  # terms: the noise of so many hides few of the signals that could enter
_BLOCK_DOUBT = 0.2


@separate
def climb(chain: Chain, forecast: Forecast, known: Population, optimism: float) -> float:
    """Try flips in order of promise, and take each that pays. Return the log posterior at the top.

    The climb also ends at a known model, since the way on from there has been taken.
    """
    value, promise = evaluate(chain), forecast.promise
    foresee(chain, forecast, optimism)
    while True:
        term = largest(promise)
        if not promise[term] > 0:
            break
        log_b, promise[term] = value - log_prior(chain), -math.inf
        if not force(chain, term):
            continue
        found = evaluate(chain)
        learn(chain, forecast, term, found - log_prior(chain) - log_b)
        if found <= value:
            undo(chain)
            continue
        value = found
        follow(chain, forecast)
        if is_member(known, chain):
            break
        foresee(chain, forecast, optimism)
    return value


@separate
def screen(chain: Chain, forecast: Forecast) -> None:
    """Try the terms that are out in random blocks, and credit each with its block's excess."""
    gains, log_b, total, count = forecast.promise, evaluate(chain) - log_prior(chain), 0.0, 0
    commit(chain)
    for place in range(len(gains)):
        term = shuffled(chain.stream, forecast.order, place)
        gains[term] = math.nan
        if not chain.held[term] and can_flip(chain, term):
            flip(chain, term)
        if chain.now.pending == _BLOCK:
            gain = evaluate(chain) - log_prior(chain) - log_b
            if math.isfinite(gain):
                total, count = total + gain, count + _BLOCK
                for i in range(_BLOCK):
                    gains[chain.journal[i]] = gain
            undo(chain)
    undo(chain)
    for term in range(len(gains)):
        if not math.isnan(gains[term]):
            chain.gain[term] = gains[term] - (_BLOCK - 1) * total / count
            forecast.doubt[term] = _BLOCK_DOUBT
