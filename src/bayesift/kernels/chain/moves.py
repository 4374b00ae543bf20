"""Moves that keep to the space's constraints, by flipping whatever else they must."""

import math

from bayesift.arrays import Ints
from bayesift.kernels.chain.state import (
    Chain,
    can_flip,
    commit,
    entry,
    evaluate,
    flip,
    log_prior,
    toggle,
    undo,
)
from bayesift.kernels.jit import inlined, routine, separate
from bayesift.kernels.random_numbers import below, uniform
from bayesift.kernels.reference import reference

_MOST_STARTS = 32


@routine
def go_to(chain: Chain, members: Ints) -> None:
    """Move to the subset whose terms are listed up to the first -1."""
    while chain.now.size:
        toggle(chain, chain.terms[chain.now.size - 1])
    for i in range(len(members)):
        if members[i] < 0:
            break
        toggle(chain, members[i])
    commit(chain)


@entry
def start_at(whole: Chain, members: Ints, flips: Ints) -> None:
    """Go to a subset. Then force each listed term in or out, by the sign of its gain."""
    chain = reference(whole)
    go_to(chain, members)
    for i in range(len(flips)):
        if chain.held[flips[i]] == (chain.gain[flips[i]] < 0):
            force(chain, flips[i])
    commit(chain)


@inlined
def random_term(chain: Chain, is_in: bool) -> int:
    """A term that is in the model, or one that is out. If there is none, any term."""
    size, count = chain.now.size, len(chain.terms)
    first, end = (0, size) if is_in else (size, count)
    if first == end:
        first, end = 0, count
    return chain.terms[first + below(chain.stream, end - first)]


@separate
def force(chain: Chain, term: int) -> bool:
    """Commit, and flip a term with whatever else must then flip. False if no model results."""
    commit(chain)
    flip(chain, term)
    every, some, children = chain.rules.needs_all, chain.rules.needs_one, chain.rules.children
    enters, done = chain.held[term], 0
    while done < chain.now.pending:
        last, links = chain.journal[done], every if enters else children
        for link in range(links.starts[last], links.starts[last + 1]):
            other = links.terms[link]
            if chain.held[other] != enters and (enters or not chain.has_parents[other]):
                flip(chain, other)  # a parent that it lacks, or an orphan that it leaves
        if enters and not chain.has_parents[last]:
            choice = below(chain.stream, some.starts[last + 1] - some.starts[last])
            flip(chain, some.terms[some.starts[last] + choice])
        done += 1
    if log_prior(chain) > -math.inf or _fit_size(chain, term):
        return True
    undo(chain)
    return False


@inlined
def _fit_size(chain: Chain, kept: int) -> bool:
    """Drop or add other terms until the size is allowed. In a gap, the side is random."""
    rules, now, has_smaller = chain.rules, chain.now, False
    for smaller in range(now.size):
        has_smaller |= rules.prior.by_size[smaller] > -math.inf
    has_room = now.size < rules.max_terms and now.columns < rules.max_columns
    grows = has_room and (not has_smaller or uniform(chain.stream) < 0.5)
    while log_prior(chain) == -math.inf:
        chosen, most = -1, -math.inf
        for place in range(now.size if grows else 0, len(chain.terms) if grows else now.size):
            term = chain.terms[place]
            gain = chain.gain[term] if grows else -chain.gain[term]
            appeal = gain + 1e-3 * uniform(chain.stream)
            if appeal > most and term != kept and can_flip(chain, term):
                chosen, most = term, appeal
        if chosen < 0:
            return False
        flip(chain, chosen)
    return True


@routine
def scatter(chain: Chain, count: int) -> None:
    """Start again from the base model, and add about so many terms at random."""
    chain.journal[0] = -1
    go_to(chain, chain.journal)
    for attempt in range(count + 10 * len(chain.terms)):
        if attempt >= count and log_prior(chain) > -math.inf:
            break
        force(chain, random_term(chain, False))
    commit(chain)


@routine
def begin(chain: Chain, count: int) -> float:
    """Scatter, and evaluate. No single move mends several dependences, so those start smaller."""
    for halvings in range(_MOST_STARTS):
        scatter(chain, count >> halvings)
        value = evaluate(chain)
        if value > -math.inf:
            break
    return value
