"""Which terms enter together, and which stand in for each other."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp

from bayesift.arrays import Floats, Ints
from bayesift.posterior.average import Average
from bayesift.posterior.spans import Spans

Groups = list[tuple[list[int], float]]

_CORRELATED, _NEEDED, _WORTH_NAMING = 0.7, 0.75, 0.01
MOST_TERMS = 200


def leading_terms(average: Average) -> list[int]:
    """All terms, or of very many the most probable, in the formula's order."""
    ranked = np.argsort(-average.outcome.tally.inclusion, kind="stable")
    return sorted(ranked[:MOST_TERMS].tolist())


def any_of(average: Average, terms: Sequence[int]) -> float:
    """The probability of at least one, kept within what the inclusion probabilities allow."""
    sample, inclusion = average.representatives, average.outcome.tally.inclusion[list(terms)]
    share = np.exp(sample.log_weights) @ np.isin(sample.models.members, terms).any(axis=1)
    least, most = float(inclusion.max(initial=0)), float(inclusion.sum())
    return min(max(float(share), least), most, 1.0)


def pair_table(average: Average, terms: Sequence[int]) -> pd.DataFrame:
    """One row for each pair of the terms."""
    names = np.array(average.problem.space.names, object)[list(terms)]
    i, j = np.triu_indices(len(terms), 1)
    both, first, second, neither = _log_cells(average, terms, i, j)
    just_one = np.logaddexp(first, second)
    with np.errstate(invalid="ignore", over="ignore"):
        measures = {
            "joint": np.exp(both),
            "ley_steel": np.exp(both - just_one),
            "ley_steel_star": np.exp(both - np.logaddexp(both, just_one)),
            "doppelhofer_weeks": both + neither - first - second,
        }
    table = pd.DataFrame(
        measures, pd.MultiIndex.from_arrays([names[i], names[j]], names=["first", "second"])
    )
    # In a sample, a combination that is absent is only rare, and a ratio to it is unknown.
    return table if average.is_whole else table.replace([np.inf, -np.inf], np.nan)


def _log_cells(average: Average, terms: Sequence[int], i: Ints, j: Ints) -> Iterator[Floats]:
    """Each pair's log probability of both, the first alone, the second alone, and neither.

    Ratios of them matter, so models count however little they weigh.
    """
    sample = average.outcome.tally.sample
    logs = sample.log_weights - logsumexp(sample.log_weights)
    held = sample.models.incidence(len(average.problem.space.names))[:, list(terms)].toarray()
    for a, b in itertools.product((held, 1 - held), repeat=2):
        with np.errstate(divide="ignore"):
            cells = np.log(((a.T * np.exp(logs)) @ b)[i, j])
        for pair in np.flatnonzero((cells < -600) & ((a.T @ b)[i, j] > 0)):  # They underflowed.
            cells[pair] = logsumexp(logs, b=a[:, i[pair]] * b[:, j[pair]])
        yield cells


def substitute_groups(average: Average) -> Groups:
    """Groups of correlated terms of which one is needed though none is sure, with `any_of`."""
    inclusion = average.outcome.tally.inclusion
    terms = np.array([t for t in leading_terms(average) if _WORTH_NAMING < inclusion[t] < _NEEDED])
    if len(terms) < 2:
        return []
    spans = Spans.of(average.problem.design, terms)
    count, labels = connected_components(spans.correlations(spans) >= _CORRELATED)
    groups = []
    for group in (terms[labels == label].tolist() for label in range(count)):
        probability = any_of(average, group)
        # Many unrelated terms also add up to a likely "any". Substitutes exclude each other.
        if probability >= _NEEDED and 1 - probability < 0.5 * np.prod(1 - inclusion[group]):
            groups.append((group, probability))
    return groups
