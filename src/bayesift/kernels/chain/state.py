"""The current model of a search or a sampler, with its prior kept up to date.

Any term can be flipped at any time. A move of several flips may therefore pass through subsets
that are not models, such as a size that the prior rules out. It is judged by `evaluate` at its end,
and is then kept by `commit` or taken back by `undo`. A flip costs in proportion to the term's
links, whatever the number of terms. Routines take the chain as a `reference`.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.chain.cache import ScoreCache, find_entry, insert
from bayesift.kernels.closure import call
from bayesift.kernels.heap import Heap, replace_least
from bayesift.kernels.jit import OPTIONS, cached, inlined, routine, separate
from bayesift.kernels.random_numbers import Stream
from bayesift.kernels.rules import Rules, is_eligible, level_prior
from bayesift.kernels.scoring import Scorer

_NOW = [
    ("size", np.int64),  # the terms that are in,
    ("columns", np.int64),  # their columns,
    ("orphans", np.int64),  # and those of them that lack their parents
    ("key", np.int64),  # the exclusive or of their keys
    ("pending", np.int64),  # the flips in the journal
    ("partial_prior", np.float64),  # log P without `by_size`
    ("log_posterior", np.float64),  # log P + log B, which only Metropolis moves keep up
]


class ChainStoppedError(Exception):
    """The chain was told to stop, has reached its target, or has scored all that it may."""


class NoRoomError(Exception):
    """The chain's model has more columns than its scorer takes."""


class UnscorableError(Exception):
    """The scorer gave NaN for the chain's model."""


def entry(function: Callable[..., None]) -> Callable[..., None]:
    """A `kernel` that those errors may end. It counts no references, since they would leak."""
    compiled = cached(numba.njit(**OPTIONS, _nrt=False)(function))

    def run_until_stopped(*arguments: object) -> None:
        with contextlib.suppress(ChainStoppedError):
            compiled(*arguments)

    return run_until_stopped


class Budget(NamedTuple):
    """What a chain may score, and when it must stop."""

    room: int  # the most columns
    is_strict: bool  # If not, a model that cannot be scored counts as impossible.
    is_limited: bool  # whether to stop once the cache is full
    target: float  # a log posterior that is good enough to stop at
    stop: Bools


class Chain(NamedTuple):
    """A subset of some terms, the means to score it, and the scores so far."""

    rules: Rules
    stride: int  # the flips that cross any gap between the sizes that the prior allows
    numbers: Ints  # each term's number for the scorer
    keys: Ints  # a random number for each term
    scorer: Scorer
    cache: ScoreCache
    best: Heap  # of the models scored, with the scorer's numbers
    budget: Budget
    stream: Stream
    now: Any  # a record: see `_NOW`
    terms: Ints  # every term: terms[:size] are in, and terms[size:] are out
    place: Ints  # where each term is in `terms`
    held: Bools
    has_parents: Bools  # whether each term is eligible
    eligible: Ints  # by level
    chosen: Ints  # by level: the eligible terms that are in
    journal: Ints  # the flips since the last `commit`
    scored: Ints  # room for a model's numbers
    gain: Floats  # what each term is thought to add to log B: it decides what a repair flips


def base_model(rules: Rules, whole: Rules) -> dict[str, Any]:
    """A chain's fields from `now` on. Terms of the `whole` that the rules lack stay out."""
    count, prior, now = len(rules.width), whole.prior, np.zeros(1, _NOW).view(np.recarray)[0]
    is_free = whole.level == 0
    eligible = np.bincount(whole.level[is_free], minlength=whole.level.max() + 1)
    by_level = prior.by_chosen[0] + prior.by_passed[eligible] + prior.by_eligible[eligible]
    now.partial_prior = by_level.sum() + prior.if_out[is_free].sum()
    fields = {"now": now, "eligible": eligible, "chosen": 0 * eligible, "gain": np.zeros(count)}
    fields |= {name: np.arange(count) for name in ("terms", "place", "scored")}
    fields |= {"held": np.zeros(count, np.bool_), "has_parents": rules.level == 0}
    return fields | {"journal": np.zeros(3 * count + 2, np.int64)}


@routine
def log_prior(chain: Chain) -> float:
    """log P(M), or -inf if the subset is not a model. It is a running sum, so it is rounded."""
    rules, now = chain.rules, chain.now
    if now.orphans or now.size > rules.max_terms or now.columns > rules.max_columns:
        return -math.inf
    value: float = now.partial_prior + rules.prior.by_size[now.size]
    return value


@inlined
def check(chain: Chain, columns: int) -> None:
    """End the kernel if the chain must stop, or if its scorer cannot take so many columns."""
    if chain.budget.stop[0]:
        raise ChainStoppedError
    if columns > chain.budget.room:
        raise NoRoomError


@separate
def evaluate(chain: Chain) -> float:
    """log P + log B, or -inf if the subset is not a model. Only a new model is scored."""
    now, budget, prior = chain.now, chain.budget, log_prior(chain)
    if prior == -math.inf:
        return prior
    check(chain, now.columns)
    known = find_entry(chain.cache, now.key)
    if known:
        return chain.cache.values[known]
    for i in range(now.size):
        chain.scored[i] = chain.numbers[chain.terms[i]]
    value: float = prior + call(chain.scorer, chain.scored, now.size)
    if math.isnan(value):
        if budget.is_strict:
            raise UnscorableError
        value = -math.inf
    if value > chain.best.keys[0]:
        replace_least(chain.best, value, value, chain.scored, now.size)
    if (insert(chain.cache, now.key, value) and budget.is_limited) or value >= budget.target:
        raise ChainStoppedError
    return value


@inlined
def flip(chain: Chain, term: int) -> None:
    """Flip a term, whatever the constraints say, and note it in the journal."""
    toggle(chain, term)
    chain.journal[chain.now.pending] = term
    chain.now.pending += 1


@inlined
def commit(chain: Chain) -> None:
    """Keep the flips made so far."""
    chain.now.pending = 0


@routine
def undo(chain: Chain) -> None:
    """Take back the flips since the last `commit`."""
    while chain.now.pending:
        chain.now.pending -= 1
        toggle(chain, chain.journal[chain.now.pending])


@separate
def toggle(chain: Chain, term: int) -> None:
    """Add a term at the end of the list, or drop it and put the last in its place. No journal."""
    rules, now, terms, place = chain.rules, chain.now, chain.terms, chain.place
    step, edge = (-1, now.size - 1) if chain.held[term] else (1, now.size)
    other = terms[edge]
    terms[place[term]], place[other] = other, place[term]
    terms[edge], place[term] = term, edge
    now.size += step
    now.columns += step * rules.width[term]
    now.key ^= chain.keys[term]
    _update(chain, term, step > 0, chain.has_parents[term])
    for link in range(rules.children.starts[term], rules.children.starts[term + 1]):
        child = rules.children.terms[link]
        if is_eligible(rules, chain.held, child) != chain.has_parents[child]:
            _update(chain, child, chain.held[child], not chain.has_parents[child])


@inlined
def _update(chain: Chain, term: int, is_in: bool, has_parents: bool) -> None:
    """Put a term in a new state, and replace its share of the counts and of the prior."""
    prior, level = chain.rules.prior, chain.rules.level[term]
    was_in, had_parents = chain.held[term], chain.has_parents[term]
    change = -level_prior(prior, chain.eligible[level], chain.chosen[level])
    chain.eligible[level] += has_parents - had_parents
    chain.chosen[level] += (is_in & has_parents) - (was_in & had_parents)
    change += level_prior(prior, chain.eligible[level], chain.chosen[level])
    if had_parents:
        change -= prior.if_in[term] if was_in else prior.if_out[term]
    if has_parents:
        change += prior.if_in[term] if is_in else prior.if_out[term]
    chain.now.partial_prior += change
    chain.now.orphans += (is_in > has_parents) - (was_in > had_parents)
    chain.held[term], chain.has_parents[term] = is_in, has_parents


@routine
def can_flip(chain: Chain, term: int) -> bool:
    """Whether a flip would keep to the caps and leave no orphan. `by_size` is not asked."""
    rules, held = chain.rules, chain.held
    if not held[term]:
        fits = chain.now.columns + rules.width[term] <= rules.max_columns
        return fits and chain.has_parents[term] and chain.now.size < rules.max_terms
    held[term], is_needed = False, False
    for link in range(rules.children.starts[term], rules.children.starts[term + 1]):
        child = rules.children.terms[link]
        is_needed |= held[child] and not is_eligible(rules, held, child)
    held[term] = True
    return not is_needed


@routine
def flip_change(chain: Chain, term: int) -> float:
    """What a flip would add to the log prior of a model: -inf if the result is not a model."""
    if not can_flip(chain, term):
        return -math.inf
    rules, prior, now = chain.rules, chain.rules.prior, chain.now
    step = -1 if chain.held[term] else 1
    if rules.children.starts[term] == rules.children.starts[term + 1]:
        eligible, chosen = chain.eligible[rules.level[term]], chain.chosen[rules.level[term]]
        change = level_prior(prior, eligible, chosen + step) - level_prior(prior, eligible, chosen)
        change += step * (prior.if_in[term] - prior.if_out[term])
    else:  # Flip and flip back, and leave no trace in the running sum or the order of the terms.
        terms, place, before, home = chain.terms, chain.place, now.partial_prior, chain.place[term]
        toggle(chain, term)
        change = now.partial_prior - before
        toggle(chain, term)
        now.partial_prior, other = before, terms[home]
        terms[place[term]], place[other] = other, place[term]
        terms[home], place[term] = term, home
    return change + prior.by_size[now.size + step] - prior.by_size[now.size]
