"""Sum a prior over a constrained space without visiting its models.

Terms are decided one by one. Partial models that the remaining terms cannot tell apart merge
into one state, so the usual spaces have few states. A backward pass then gives each term's
share. Where the states grow too many they are thinned at random without bias, and the result is
an estimate. The largest class of interchangeable free terms is summed last, in closed form.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.rules import Factors, Rules
from bayesift.model_priors import log_choose
from bayesift.model_space.base import SpaceSum
from bayesift.model_space.graph import (
    ancestry,
    depth_first,
    has_children,
    is_linked,
    linked,
    parents_of,
)

_WORK = 2_000_000  # states kept, summed over the terms
_SIZE, _COLUMNS, _COUNTERS = range(3)


def level_prior(prior: Factors, eligible: Ints, chosen: Ints) -> Floats:
    """A level's share of the log prior, for arrays of counts."""
    return (
        prior.by_chosen[chosen] + prior.by_passed[eligible - chosen] + prior.by_eligible[eligible]
    )


def sum_over_space(rules: Rules) -> SpaceSum:
    """The total prior weight of the admissible models, and each term's prior inclusion."""
    prior = rules.prior
    is_sequential = prior.by_eligible.any() or prior.if_in.any()
    if not len(rules.children.terms) and not _is_restricted(rules) and not is_sequential:
        return SpaceSum(len(rules.width) * math.log(2), np.full(len(rules.width), 0.5))
    if is_sequential and not _is_restricted(rules) and not len(rules.needs_one.terms):
        return _sum_by_ancestry(rules)
    return _Recursion(rules).total()


def size_shares(rules: Rules) -> tuple[Floats, bool]:
    """The prior probability of each number of terms, and whether that is an estimate."""
    recursion = _Recursion(rules, counts_size=True)
    *_, logs = recursion.forward()
    sizes = recursion.states[:, _SIZE, None] + np.arange(logs.shape[1])
    return np.exp(_log_sums(logs.ravel(), sizes.ravel()) - logsumexp(logs)), recursion.is_estimate


def _is_restricted(rules: Rules) -> bool:
    is_capped = rules.max_terms < len(rules.width) or rules.max_columns < rules.width.sum()
    return bool(is_capped or rules.prior.by_size.any())


def _sum_by_ancestry(rules: Rules) -> SpaceSum:
    """A term is in when all its ancestry is chosen, and a level's terms are exchangeable."""
    prior = rules.prior
    if_eligible = prior.if_in + prior.by_chosen[1] + prior.by_eligible[1]
    logs = if_eligible.copy()
    for term in np.flatnonzero(np.diff(rules.needs_all.starts)):
        needed = list(ancestry(rules, int(term)))
        counts = np.bincount(rules.level[needed])
        logs[term] = prior.if_in[needed].sum() + level_prior(prior, counts, counts).sum()
    return SpaceSum(0.0, np.exp(logs), eligibility=np.exp(logs - if_eligible))


@dataclass(frozen=True)
class _Step:
    """The transitions that decide one term. Each carries a share of its target's weight."""

    sources: Ints
    targets: Ints
    shares: Floats
    takes: Bools
    eligible: Bools
    source_count: int


class _Recursion:
    """A state is a row: size, columns, each level's two counts, and which open parents are in."""

    def __init__(self, rules: Rules, counts_size: bool = False) -> None:
        self.rules = rules
        self.counts_size = counts_size or _is_restricted(rules)
        self.counts_levels = bool(rules.prior.by_eligible.any())
        self.first_flag = _COUNTERS + 2 * (int(rules.level.max()) + 1) * self.counts_levels
        inner = np.flatnonzero(has_children(rules)).tolist()
        self.flag = {term: self.first_flag + i for i, term in enumerate(inner)}
        self.undecided_children = Counter(
            {term: len(linked(rules.children, term)) for term in inner}
        )
        self.states = np.zeros((1, max(self.first_flag + len(inner), 4)), np.int32)
        self.log_weights: Floats = np.zeros(1)
        self.rng = np.random.default_rng(0)
        self.hash = self.rng.integers(2**62, size=self.states.shape[1])
        self.is_estimate = False

    def total(self) -> SpaceSum:
        free, order, steps, logs = self.forward()
        log_total = float(logsumexp(logs))
        if log_total == -np.inf:
            return SpaceSum(log_total, np.zeros(len(free)))
        shares = np.exp(logs - log_total)
        inclusion = free * (shares.sum(axis=0) @ np.arange(logs.shape[1])) / max(free.sum(), 1)
        by_state, eligibility = shares.sum(axis=1), np.ones(len(free))
        for term, step in zip(order[::-1], steps[::-1], strict=True):
            flow = by_state[step.targets] * step.shares
            inclusion[term], eligibility[term] = flow[step.takes].sum(), flow[step.eligible].sum()
            by_state = np.bincount(step.sources, flow, step.source_count)
        return SpaceSum(log_total, inclusion, self.is_estimate, eligibility)

    def forward(self) -> tuple[Bools, list[int], list[_Step], Floats]:
        """The free terms, the order of the others with their steps, and the final log weights."""
        free = self._largest_free_class()
        order = depth_first(self.rules, np.flatnonzero(~free).tolist())
        steps = [self._decide(term, max(_WORK // len(order), 2000)) for term in order]
        return free, order, steps, self._close(np.flatnonzero(free))

    def _largest_free_class(self) -> Bools:
        rules = self.rules
        free = ~is_linked(rules)
        if not free.any():
            return free
        kinds = rules.prior.if_in + 1j * rules.width
        values, counts = np.unique(kinds[free], return_counts=True)
        return np.asarray(free & (kinds == values[counts.argmax()]))

    def _decide(self, term: int, most_states: int) -> _Step:
        rules, old = self.rules, self.states
        every = [self.flag[parent] for parent in linked(rules.needs_all, term)]
        eligible = np.all(old[:, every], axis=1)
        if some := linked(rules.needs_one, term):
            eligible &= old[:, [self.flag[parent] for parent in some]].any(axis=1)
        has_room = old[:, _SIZE] < rules.max_terms
        has_room &= old[:, _COLUMNS] + rules.width[term] <= rules.max_columns
        sources = np.concatenate([np.arange(len(old)), np.flatnonzero(eligible & has_room)])
        takes, eligible, new = np.arange(len(sources)) >= len(old), eligible[sources], old[sources]

        logs = self.log_weights[sources]
        logs += np.where(takes, rules.prior.if_in[term], eligible * rules.prior.if_out[term])
        if self.counts_levels:
            counts = new[:, _COUNTERS + 2 * rules.level[term] :][:, :2].T
            logs -= level_prior(rules.prior, *counts)
            counts += [eligible, takes]
            logs += level_prior(rules.prior, *counts)
        if self.counts_size:
            new[takes, _SIZE] += 1
            new[takes, _COLUMNS] += rules.width[term]
        if term in self.flag:
            new[:, self.flag[term]] = takes
        for parent in {*parents_of(rules, term)}:
            self.undecided_children[parent] -= 1
            if not self.undecided_children[parent]:
                new[:, self.flag[parent]] = 0

        _, first, targets = np.unique(new @ self.hash, return_index=True, return_inverse=True)
        self.states, self.log_weights = new[first], _log_sums(logs, targets)
        shares = np.exp(logs - self.log_weights[targets])
        survives = self._thin(most_states)
        kept, targets = survives[targets], (np.cumsum(survives) - 1)[targets]
        return _Step(
            sources[kept], targets[kept], shares[kept], takes[kept], eligible[kept], len(old)
        )

    def _thin(self, most: int) -> Bools:
        """Keep a priority sample of the states, in which every size is as well represented."""
        if len(self.states) <= most:
            return np.ones(len(self.states), bool)
        _, sizes = np.unique(self.states[:, _SIZE], return_inverse=True)
        totals = _log_sums(self.log_weights, sizes)[sizes]
        priorities = self.log_weights - totals - np.log(self.rng.random(len(sizes)))
        floor = np.partition(priorities, -most - 1)[-most - 1]
        survives, self.is_estimate = priorities > floor, True
        self.log_weights = np.maximum(self.log_weights, totals + floor)[survives]
        self.states = self.states[survives]
        return np.asarray(survives)

    def _close(self, free: Ints) -> Floats:
        """Log weights by state and by how many of the free terms join it."""
        rules, prior, count = self.rules, self.rules.prior, len(free)
        size, columns, eligible, chosen = self.states.T[:4, :, None]
        more = np.arange(min(count, rules.max_terms) + 1)
        logs = (
            self.log_weights[:, None]
            + log_choose(count, more.astype(float))
            + prior.by_size[size + more]
        )
        if not count:
            return np.asarray(logs)
        logs += more * prior.if_in[free[0]] + (count - more) * prior.if_out[free[0]]
        if self.counts_levels:
            logs += level_prior(prior, eligible + count, chosen + more)
            logs -= level_prior(prior, eligible, chosen)
        fits = columns + more * rules.width[free[0]] <= rules.max_columns
        return np.where(fits & (size + more <= rules.max_terms), logs, -np.inf)


def _log_sums(logs: Floats, groups: Ints) -> Floats:
    sums = np.full(groups.max() + 1, -np.inf)
    np.logaddexp.at(sums, groups, logs)
    return sums
