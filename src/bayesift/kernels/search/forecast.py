"""Which flips are worth an evaluation: a climb's memory of what each term was seen to add.

A term of w columns adds about z²/2 - w·penalty to log B, where z is its test statistic given
the other terms. An evaluation shows one z. When another term t is flipped, z becomes

    (z ± √|shift|·z_t) / √(1 + shift),

where the shift depends on the design alone (see correlations.py). The sign is not known, so the
second part counts as doubt. A flip is tried again only when its doubt could make it pay.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.chain.moves import force
from bayesift.kernels.chain.state import Chain, commit, flip_change, log_prior, undo
from bayesift.kernels.jit import inlined, routine, separate
from bayesift.kernels.search.correlations import Correlations, sweep

ENDLESS = 1e4  # a doubt under which every flip that could pay is tried
_UNTRIED = 8.0  # the doubt about a term that has not been tried
_WIDE = 0.05  # the share of z_t² that one direction may miss, for terms of several columns


class Forecast(NamedTuple):
    """With `Chain.gain`, what is expected of every term, given the chain's model."""

    doubt: Floats  # the variance of z
    promise: Floats  # the most that a flip may plausibly add to log B + log P
    tabu: Bools
    order: Ints  # the terms, to be shuffled
    penalty: Floats  # one number: the worst gain that a column has shown
    correlations: Correlations
    per_row: float  # 1/n: as the residual shrinks, every z² grows by up to this share of z_t²

    @classmethod
    def empty(cls, directions: Floats, room: int, rows: float) -> Self:
        """At the base model. The penalty starts as that of the unit information prior."""
        count, penalty = len(directions), np.array([math.log1p(rows) / 2])
        doubt, promise, tabu = np.zeros(count), np.zeros(count), np.zeros(count, np.bool_)
        correlations = Correlations.empty(directions, room)
        return cls(doubt, promise, tabu, np.arange(count), penalty, correlations, 1 / rows)


@routine
def forget(chain: Chain, forecast: Forecast) -> None:
    """Expect the model's terms to be useless, and doubt all."""
    for term in range(len(chain.gain)):
        useless = -forecast.penalty[0] * chain.rules.width[term]
        chain.gain[term] = useless if chain.held[term] else 0.0
        forecast.doubt[term] = _UNTRIED


@inlined
def _z_squared(chain: Chain, forecast: Forecast, term: int) -> float:
    return 2 * max(chain.gain[term] + chain.rules.width[term] * forecast.penalty[0], 0.0)


@routine
def learn(chain: Chain, forecast: Forecast, term: int, change: float) -> None:
    """Note what the last move added to log B. The forced term takes any surprise."""
    if not math.isfinite(change):
        return
    surprise = change - _expected_change(chain)
    chain.gain[term] += surprise if chain.held[term] else -surprise
    forecast.doubt[term] = 0.0
    if chain.now.pending == 1:
        forecast.penalty[0] = max(forecast.penalty[0], -chain.gain[term] / chain.rules.width[term])


@inlined
def _expected_change(chain: Chain) -> float:
    """What the flips since the last `commit` are thought to have added to log B."""
    change = 0.0
    for i in range(chain.now.pending):
        term = chain.journal[i]
        change += chain.gain[term] if chain.held[term] else -chain.gain[term]
    return change


@separate
def follow(chain: Chain, forecast: Forecast) -> None:
    """Commit, and bring the correlations and the forecast to the chain's model."""
    swept = forecast.correlations
    for i in range(swept.size[0] - 1, -1, -1):
        if not chain.held[swept.terms[i]]:
            _carry_over(chain, forecast, swept.terms[i])
    # A model too large for the correlations is too large for the scorer, which ends the restart.
    for i in range(chain.now.size):
        if swept.diagonal[chain.terms[i]] > 0 and swept.size[0] < len(swept.terms):
            _carry_over(chain, forecast, chain.terms[i])
    commit(chain)


@separate
def _carry_over(chain: Chain, forecast: Forecast, flipped: int) -> None:
    sweep(forecast.correlations, flipped)
    doubt, width, own = forecast.doubt, chain.rules.width, _z_squared(chain, forecast, flipped)
    effect, growth = own + min(doubt[flipped], _UNTRIED), min(0.6 * forecast.per_row * own, 10.0)
    growth = math.exp(growth if chain.held[flipped] else -growth)
    for term in range(len(doubt)):
        if term != flipped:
            shift, z_squared = forecast.correlations.shift[term], _z_squared(chain, forecast, term)
            scale = growth / (1 + shift)
            share = abs(shift) + 0.1 * forecast.per_row + _WIDE * (width[term] + width[flipped] > 2)
            doubt[term] = min(scale * (doubt[term] + share * effect), ENDLESS)
            chain.gain[term] += (min(scale * z_squared, max(z_squared, ENDLESS)) - z_squared) / 2


@separate
def foresee(chain: Chain, forecast: Forecast, optimism: float) -> None:
    """Set each flip's promise, allowing for so many standard deviations of doubt."""
    for term in range(len(forecast.promise)):
        is_in = chain.held[term]
        change = flip_change(chain, term)
        if change > -math.inf:
            change += -chain.gain[term] if is_in else chain.gain[term]
        else:
            prior = log_prior(chain)
            if force(chain, term):
                change = log_prior(chain) - prior + _expected_change(chain)
                undo(chain)
        z = math.sqrt(_z_squared(chain, forecast, term))
        margin = optimism * math.sqrt(forecast.doubt[term])
        margin = -min(margin, z) if is_in else margin
        hope = abs(margin * (z + margin / 2))
        forecast.promise[term] = -math.inf if forecast.tabu[term] else change + hope


@separate
def largest(values: Floats) -> int:
    """The place of the first of the largest values."""
    chosen, most = 0, -math.inf
    for place in range(len(values)):
        if values[place] > most:
            chosen, most = place, values[place]
    return chosen
