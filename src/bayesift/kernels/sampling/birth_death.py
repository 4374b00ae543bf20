"""A birth-and-death process on the terms of a Gaussian model.

Term j leaves at the rate sⱼ and enters at the rate sⱼ·tⱼ, with tⱼ its posterior odds given the
other terms. That is in detailed balance for any speeds s. Every step moves, and counts for the
expected time until it does. With equal speeds it is Zanella and Roberts's weighted tempered Gibbs
sampler. Even a term that the model badly needs leaves often, so a near copy can take its place.
"""

import math
from typing import NamedTuple

from bayesift.arrays import Floats
from bayesift.kernels.chain import state
from bayesift.kernels.chain.state import Chain, entry, evaluate, log_prior
from bayesift.kernels.jit import inlined
from bayesift.kernels.random_numbers import uniform
from bayesift.kernels.reference import reference
from bayesift.kernels.sampling.jumps import Jumps, try_jumps
from bayesift.kernels.sampling.neighbours import Neighbours, plain_priors, survey, survey_special
from bayesift.kernels.sampling.sweep import Sweep, follow
from bayesift.kernels.sampling.visits import Visits, note
from bayesift.kernels.simd import (
    LANES,
    exp,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_greater,
)
from bayesift.kernels.vectors import add_multiple

# Birth rates stop here, short of overflow. The matching death rates fall to keep the balance.
_MOST_LOG_ODDS = 300.0
_MOST_ODDS = math.exp(_MOST_LOG_ODDS)


class Rates(NamedTuple):
    """Arrays by column, like those of `Neighbours`."""

    speeds: Floats  # 0 for a column that is not the first of a term
    jumping: float  # the rate of jumps
    rates: Floats
    conditional: Floats  # each term's probability given the others


@entry
def run_birth_death(
    whole: Chain, record: Visits, jumps: Jumps, swept: Sweep, neighbours: Neighbours, rates: Rates
) -> None:
    """Fill the record, whose `inclusion` and `drift` run over columns here."""
    chain, visits = reference(whole), reference(record)
    sweep, near, now = reference(swept), reference(neighbours), whole.now
    for batch in range(len(visits.lengths)):
        for _ in range(visits.lengths[batch]):
            state.check(chain, min(now.columns + len(sweep.corner) - 1, chain.rules.max_columns))
            follow(sweep, chain)
            entering, leaving = plain_priors(chain)
            level, is_doubtful = survey(near, sweep, entering, leaving)
            now.log_posterior = level + log_prior(chain)
            if survey_special(near, sweep, chain, level) or is_doubtful:
                _score_doubtful(chain, near, sweep)

            rate = _set_rates(reference(rates), near.gains, near.priors, sweep.signs)
            add_multiple(visits.inclusion[batch], 1 / rate, rates.conditional)
            _add_drift(visits.drift[batch], 1 / rate, rates.rates, sweep.signs)
            note(visits, batch, 1 / rate, chain)
            column = _choose(rates.rates, uniform(chain.stream) * rate)
            if column >= 0:
                state.toggle(chain, sweep.products.owner[column])
            else:
                try_jumps(chain, reference(jumps))


@inlined
def _score_doubtful(chain: Chain, near: Neighbours, sweep: Sweep) -> None:
    chain.now.log_posterior = evaluate(chain)
    for term in range(len(chain.terms)):
        column = sweep.products.starts[term]
        if math.isnan(near.gains[column]) and near.priors[column] > -math.inf:
            state.flip(chain, term)
            near.gains[column] = evaluate(chain) - chain.now.log_posterior - near.priors[column]
            state.undo(chain)


@inlined
def _set_rates(rates: Rates, gains: Floats, priors: Floats, signs: Floats) -> float:
    """Find each flip's rate and each term's conditional probability. Returns the sum of rates."""
    rate_sum = splat(0.0)
    for j in range(0, len(signs), LANES):
        log_odds = maximum(load(gains, j) + load(priors, j), -700.0)
        sign, odds = load(signs, j), exp(minimum(log_odds, _MOST_LOG_ODDS))
        store(rates.conditional, j, where_greater(sign, 0.0, odds, 1.0) / (odds + 1.0))
        rate = where_greater(sign, 0.0, odds, minimum(odds * _MOST_ODDS, 1.0))
        rate = rate * load(rates.speeds, j)
        store(rates.rates, j, rate)
        rate_sum = rate_sum + rate
    return total(rate_sum) + rates.jumping


@inlined
def _add_drift(drift: Floats, time: float, rates: Floats, signs: Floats) -> None:
    """Each term's expected births less its deaths, which cancel in the long run."""
    for j in range(0, len(signs), LANES):
        store(drift, j, load(drift, j) + time * load(rates, j) * load(signs, j))


@inlined
def _choose(rates: Floats, target: float) -> int:
    """The first column at which the running sum of rates passes the target, or -1."""
    for j in range(0, len(rates), LANES):
        block = total(load(rates, j))
        if target < block:
            for column in range(j, j + LANES):
                if target < rates[column]:
                    return column
                target -= rates[column]
            return -1
        target -= block
    return -1
