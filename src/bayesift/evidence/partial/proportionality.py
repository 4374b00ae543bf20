"""Grambsch and Therneau's test of whether a hazard ratio drifts with time, column by column."""

import numpy as np
from scipy.special import ndtri

from bayesift.arrays import Floats
from bayesift.design import Design
from bayesift.errors import listing
from bayesift.evidence.base import Mixture
from bayesift.evidence.partial.risk_sets import RiskSets

_MOST_COLUMNS = 100
_DECISIVE = 0.01  # the chance of any note under proportional hazards
_MATTERS = 0.25  # the drift of a log hazard ratio, for two sds of its column, over half the events


def drifts(risk_sets: RiskSets, predictor: Floats, values: Floats) -> tuple[Floats, Floats]:
    """For each column, the score test's z for a coefficient that is linear in the rank of time.

    Also the estimated change of that coefficient from the first event to the last, for one sd.
    """
    point, columns = risk_sets.at_rows(predictor), risk_sets.arranged(values)
    means, repeats = risk_sets.means(point, columns), risk_sets.repeats
    variances = (risk_sets.means(point, columns**2) - means**2).clip(0) * repeats + 1e-300
    _, times = np.unique(risk_sets.follow_up.times[risk_sets.term_times], return_inverse=True)
    tied = np.bincount(times, repeats)
    ranks = ((tied.cumsum() - tied / 2) / tied.sum())[times]
    ranks = ranks - np.average(np.broadcast_to(ranks, variances.shape), 1, variances, keepdims=True)
    failed = np.flatnonzero(risk_sets.cases)
    schoenfeld = (columns[:, failed] - risk_sets.at_events(means)) * risk_sets.cases[failed]
    scores = (schoenfeld * risk_sets.at_events(ranks)).sum(axis=1)
    information = (variances * ranks**2).sum(axis=1) + 1e-9 * variances.sum(axis=1)
    sds = np.sqrt(variances.sum(axis=1) / repeats.sum())
    return scores / np.sqrt(information), scores / information * sds


def on_proportionality(design: Design, risk_sets: RiskSets, linear: Mixture) -> list[str]:
    """Improbable terms are tested too, since an effect that changes sign can average to none."""
    rows, base = design.rows(), len(design.base_names)
    chosen = np.arange(len(design.candidate_names))
    if len(chosen) > _MOST_COLUMNS:
        sizes = np.abs(linear.moments().mean[base:]) * design.reduction.scale[:-1]
        chosen = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_COLUMNS])
    fixed = rows.base()[:, 1 : 1 + _MOST_COLUMNS].toarray()
    names = [
        *design.base_names[1 : 1 + _MOST_COLUMNS],
        *(design.candidate_names[j] for j in chosen),
    ]
    z, change = drifts(risk_sets, linear.means(rows), np.hstack([fixed, rows.candidates(chosen)]))
    is_clear = (np.abs(z) > -ndtri(_DECISIVE / 2 / len(z))) & (np.abs(change) > _MATTERS)
    found = [
        f"{word} with time for {listing(names[j] for j in own)}"
        for word, sign in (("falls", -1), ("rises", 1))
        if len(own := np.flatnonzero(is_clear & (sign * z > 0)))
    ]
    if not found:
        return []
    return [
        f"Hazards are clearly not proportional: the hazard ratio {', and '.join(found)}. Such a "
        "ratio is an average over follow-up, and the survival curves miss its change. Put a "
        "factor in strata(), or split follow-up into rows of Surv(start, stop, status) and let "
        "the column's effect differ by period."
    ]
