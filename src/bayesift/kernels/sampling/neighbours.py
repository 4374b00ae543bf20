"""The posterior odds of every one-flip neighbour of a Gaussian model, a vector at a time.

Arrays run over columns, and a term is represented by its first. Answers that the sweep's rounding
errors could spoil are left in doubt, for the caller to get from a scorer that works by orthogonal
updates.
"""

import math
from typing import NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.kernels.chain.state import Chain, flip_change
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.rules import level_prior
from bayesift.kernels.sampling.sweep import Sweep, flipped_rss, rss_of
from bayesift.kernels.simd import (
    LANES,
    lane,
    load,
    minimum,
    splat,
    store,
    total,
    where_greater,
)
from bayesift.kernels.table import Table, look_up, look_up_each

_FOUR_DIGITS = 1e-12  # A quantity above this multiple of the wear has at least four right digits.


class Neighbours(NamedTuple):
    """A term is *plain* if it is one column, with no parents or children."""

    table: Table
    degrees: float
    leans: Floats  # if_in - if_out
    is_single: Floats  # 1 for a column that is a whole term, else 0
    special: Ints  # the terms that are not plain
    least_pivot: float  # Anything under this may be within the design's tolerance.
    gains: Floats  # what each flip adds to log B; NaN while it is in doubt
    priors: Floats  # what it adds to log P


@inlined
def _log_bayes_factor(table: Table, degrees: float, columns: int, rss: float) -> float:
    return lane(look_up(table, columns, degrees * (1 / rss - 1)), 0)


@inlined
def plain_priors(chain: Chain) -> tuple[float, float]:
    """What a plain term adds to log P as it enters and as it leaves, apart from its lean."""
    rules, prior, size = chain.rules, chain.rules.prior, chain.now.size
    eligible, chosen = chain.eligible[0], chain.chosen[0]
    now = level_prior(prior, eligible, chosen) + prior.by_size[size]
    entering = leaving = -math.inf
    if chosen < eligible and size < rules.max_terms and chain.now.columns < rules.max_columns:
        entering = level_prior(prior, eligible, chosen + 1) + prior.by_size[size + 1] - now
    if chosen > 0:
        leaving = level_prior(prior, eligible, chosen - 1) + prior.by_size[size - 1] - now
    return entering, leaving


@inlined
def survey(near: Neighbours, sweep: Sweep, entering: float, leaving: float) -> tuple[float, bool]:
    """Treat every column as a plain term. Returns the model's log B, and whether there is doubt."""
    table, nu, k, rss = near.table, near.degrees, sweep.size[0], rss_of(sweep)
    level, floor = (
        _log_bayes_factor(table, nu, k, rss),
        _FOUR_DIGITS * sweep.wear[0] + near.least_pivot,
    )
    more, fewer, doubts = min(k + 1, len(table.knee) - 1), max(k - 1, 0), splat(0.0)
    more_knee, fewer_knee = table.knee[more] + nu, table.knee[fewer] + nu
    for j in range(0, len(near.gains), LANES):
        sign, pivot, cross = load(sweep.signs, j), load(sweep.diagonal, j), load(sweep.response, j)
        scaled = rss * pivot - cross * cross  # the neighbour's RSS, times the pivot
        excess = nu * pivot / scaled - where_greater(sign, 0.0, more_knee, fewer_knee)
        rows = where_greater(sign, 0.0, float(more), float(fewer))
        gain = look_up_each(table, rows, excess)[0] - level
        size = minimum(rss, sign * scaled)
        store(near.gains, j, where_greater(size, floor, gain, math.nan))
        doubts = doubts + where_greater(size, floor, 0.0, load(near.is_single, j))
        prior = where_greater(sign, 0.0, entering, leaving) + sign * load(near.leans, j)
        store(near.priors, j, prior)
    return level, total(doubts) > 0


@routine
def survey_special(near: Neighbours, sweep: Sweep, chain: Chain, level: float) -> bool:
    """Put right the factors and the terms with links. Returns whether there is doubt."""
    is_doubtful, floor = False, _FOUR_DIGITS * sweep.wear[0] + near.least_pivot
    for i in range(len(near.special)):
        term = near.special[i]
        column, width = sweep.products.starts[term], chain.rules.width[term]
        near.priors[column] = flip_change(chain, term)
        if width > 1 and near.priors[column] > -math.inf:
            rss, pivot = flipped_rss(sweep, term)
            if pivot > 0 and min(rss, rss_of(sweep)) * pivot > floor:
                columns = sweep.size[0] + (-width if chain.held[term] else width)
                near.gains[column] = (
                    _log_bayes_factor(near.table, near.degrees, columns, rss) - level
                )
            else:
                near.gains[column], is_doubtful = math.nan, True
    return is_doubtful
