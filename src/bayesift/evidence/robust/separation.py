"""Keep a term's evidence where Wald's statistic loses it, as for a level with no events.

The likelihood is then flat on one side of the estimate, so its curvature says little of how badly
the model does without the term (Hauck and Donner). One more row restores what the likelihood ratio
shows. It agrees with the estimates and has only that term's columns, so it changes nothing else.
"""

import math
from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.evidence.robust.reference import Reference

_QUADRATIC = 1.0  # A term that moves no linear predictor by more has a good Wald statistic.
_FAILED = 1.5  # the likelihood ratio statistic over Wald's
_AMPLE = 30.0  # of either, beyond what a term's columns cost; more would only narrow its interval


def restoring_rows(reference: Reference, values: Floats, variance: float, level: float) -> Floats:
    """Rows for `values`, the corrected [candidates | response], whose errors have that variance.

    `level` is how much the correction has inflated variances.
    """
    design, added = reference.design, [np.empty((0, values.shape[1]))]
    if reference.likelihood is None or not reference.terms:
        return added[0]
    root = np.linalg.inv(np.linalg.qr(values[:, reference.columns], mode="r"))
    estimates = root @ (root.T @ (values[:, -1] @ values[:, reference.columns]))
    rows, cost = design.rows(), math.log(reference.evidence.dimensions.observations)
    for term in reference.terms:
        span = design.terms[term].columns
        places = np.searchsorted(reference.columns, span)
        own, ample = estimates[places], _AMPLE + cost * len(span)
        wald = float(own @ np.linalg.solve(root[places] @ root[places].T, own)) / variance
        if wald >= ample:
            continue
        x = rows.candidates(design.plain.terms[term].columns)
        if np.ptp(x @ own.reshape(x.shape[1], -1)) < 2 * _QUADRATIC:
            continue
        without = replace(reference, terms=tuple(t for t in reference.terms if t != term))
        ratio = reference.log_ratio(without) * 2 / (variance * level)
        slope = without.gradient(span)  # It points at the levels that differ.
        if ratio > _FAILED * wald and slope @ own > 0:
            row = np.zeros((1, values.shape[1]))
            row[0, span], row[0, -1] = slope / (slope @ own), 1.0
            added.append(row * math.sqrt((min(ratio, ample) - wald) * variance))
    return np.vstack(added)
