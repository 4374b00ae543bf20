"""Credible sets: small groups of correlated terms, of which at least one belongs."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesift.arrays import Bools, Floats, Ints
from bayesift.copies import copies_by_term
from bayesift.design import Design
from bayesift.errors import InputError, check_number
from bayesift.methods.sets import thinned
from bayesift.posterior.average import Average
from bayesift.posterior.jointness import any_of
from bayesift.posterior.spans import Spans
from bayesift.tally import NEGLIGIBLE, SAMPLE_SIZE

LEVEL, MIN_CORRELATION = 0.95, 0.5
_SEEDS = 16  # how often a set is expected among the models whose terms start the search
_ROUNDING = 1e-9  # of a correlation


class CredibleSet(NamedTuple):
    """Numbered terms, the most probable first."""

    terms: list[int]
    probability: float
    min_correlation: float


def find_sets(average: Average, level: float, min_correlation: float) -> list[CredibleSet]:
    """Disjoint sets that have no term to spare, the smallest first."""
    check_number("level", level, below=1)
    if not (isinstance(min_correlation, Real) and 0 <= min_correlation <= 1):
        raise InputError(f"min_correlation must be a number from 0 to 1, not {min_correlation!r}.")
    inclusion = average.outcome.tally.inclusion
    sure = np.flatnonzero(inclusion >= level - NEGLIGIBLE)
    found = [CredibleSet([term], min(float(inclusion[term]), 1.0), 1.0) for term in sure.tolist()]
    search = _Search(average, sure, level - NEGLIGIBLE, min_correlation - _ROUNDING)
    for group in search.groups():
        terms = sorted(search.terms[group].tolist(), key=lambda term: (-inclusion[term], term))
        purity = float((own := search.spans.take(group)).correlations(own).min())
        found.append(CredibleSet(terms, any_of(average, terms), purity))
    return sorted(found, key=lambda each: (len(each.terms), min(each.terms)))


def set_table(design: Design, sets: list[CredibleSet]) -> pd.DataFrame:
    """A row for each set, in which a term is followed by its copies."""
    copies = copies_by_term(design)
    names = ([design.terms[term].name for term in each.terms] for each in sets)
    terms = [tuple(n for name in own for n in (name, *copies.get(name, ()))) for own in names]
    columns = {
        "terms": pd.Series(terms, dtype=object),
        "probability": np.array([each.probability for each in sets]),
        "min_correlation": np.array([each.min_correlation for each in sets]),
    }
    return pd.DataFrame(columns)


class _Search:
    """Grows groups greedily. It sees only the terms of the representative models, by position."""

    def __init__(self, average: Average, sure: Ints, level: float, least: float) -> None:
        sample, inclusion = average.representatives, average.outcome.tally.inclusion
        self.level, self.least, self.weights = level, least, np.exp(sample.log_weights)
        self.terms = np.setdiff1d(sample.models.members, [-1, *sure])
        self.holders = sample.models.incidence(len(inclusion))[:, self.terms].T.tocsr()
        self.spans = Spans.of(average.problem.design, self.terms)
        # Most models hold a term of each set, so a few models hold a term of every set.
        drawn = thinned(sample, math.ceil(_SEEDS / max(level, 1 / SAMPLE_SIZE))).models
        seeds = np.flatnonzero(np.isin(self.terms, drawn.members))
        seeds = seeds[np.argsort(-inclusion[self.terms[seeds]], kind="stable")]
        is_close = self.spans.take(seeds).correlations(self.spans) >= least
        self.neighbours: dict[int, Bools] = dict(zip(seeds.tolist(), is_close, strict=True))

    def groups(self) -> Iterator[Ints]:
        """Groups of substitutes are found first, so that two signals side by side stay two.

        Other terms may then complete a group, or make one smaller.
        """
        is_free, found = np.ones(len(self.terms), bool), []
        for only_substitutes in (True, False):
            for seed in self.neighbours:
                if is_free[seed] and len(group := self._grow(seed, is_free, only_substitutes)):
                    found.append((seed, group))
                    is_free[group] = False
        for seed, group in found:
            is_free[group] = True
            other = self._grow(seed, is_free, False) if is_free[seed] else group
            smallest = other if 0 < len(other) < len(group) else group
            is_free[smallest] = False
            yield smallest

    def _grow(self, seed: int, is_free: Bools, only_substitutes: bool) -> Ints:
        """Add the term that most raises the probability, while the level stays within reach.

        The group is empty if it cannot reach the level.
        """
        near = np.flatnonzero(is_free & self.neighbours[seed])
        holders, spans = self.holders[near], self.spans.take(near)
        by_model, shares = holders.T, holders @ self.weights

        def probability(terms: Bools) -> float:
            return float(self.weights @ (by_model @ terms > 0))

        chosen, is_open = near == seed, near != seed
        while (reached := probability(chosen)) < self.level:
            gains = holders @ (self.weights * (by_model @ chosen == 0))
            useful = is_open & (gains > 0)
            if only_substitutes:  # Each is twice as likely without the group as beside it.
                useful &= gains * reached >= 2 * (shares - gains) * (1 - reached)
            if probability(chosen | useful) < self.level:
                return near[:0]
            best = np.where(useful, gains, 0).argmax(axis=0, keepdims=True)
            is_close = spans.take(best).correlations(spans)[0] >= self.least
            if probability(chosen | useful & is_close) >= self.level:
                chosen[best], is_open = True, is_open & is_close
            is_open[best] = False
        while True:
            alone: Floats = holders @ (self.weights * (by_model @ chosen == 1))
            weakest = np.where(chosen, alone, np.inf).argmin()
            if probability(chosen) - alone[weakest] < self.level or chosen.sum() == 1:
                return near[chosen]
            chosen[weakest] = False
