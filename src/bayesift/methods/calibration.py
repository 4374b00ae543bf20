"""Reweight a sample of models so that it has the inclusion probabilities that a method found.

They are far more precise than the sample's own frequencies. Moving the weights, and not each
coefficient's mean, keeps all averages those of one mixture. So the intercept still matches the
slopes, and large coefficients of collinear columns still cancel.
"""

import numpy as np
import scipy  # It loads scipy.optimize on first use, which spares small fits the wait.
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from bayesift.arrays import Floats
from bayesift.methods.sets import without
from bayesift.tally import SAMPLE_SIZE, Retention, Tally, Weighted

_RIDGE = 1e-3  # It keeps the tilts finite where the sample cannot meet the targets.
_MOST_STEPS = 50
_LEAST_SHARE = 1e-6  # With less left for the light models, their targets are mostly rounding error.
_LEAST_HOLDERS = 10  # draws that a term must be due, to be matched on its own


def representatives(tally: Tally, keeping: Retention) -> Weighted:
    """The top models and the priority sample, weighted so that they stand for all models.

    Models that were sure to be kept have their own weights. The light ones share what is left.
    """
    _, floor = keeping.floors(tally)
    rest = without(tally.sample[:SAMPLE_SIZE], tally.top)
    sure = tally.top + rest[np.flatnonzero(rest.log_weights >= floor)]
    light = rest.models[np.flatnonzero(rest.log_weights < floor)]
    even = Weighted(light, np.full(len(light), floor))
    shares = np.exp(sure.log_weights - tally.log_mass)
    if (left := 1 - shares.sum()) < _LEAST_SHARE or not len(light):
        return sure + even
    owed = (tally.inclusion - shares @ sure.models.incidence(len(tally.inclusion))) / left
    logs = calibrated(even, np.clip(owed, 0, 1), len(light)).log_weights
    return sure + Weighted(light, log_softmax(logs) + np.log(left) + tally.log_mass)


def _pools(inclusion: Floats, draws: int) -> csr_array:
    """Terms by pools. A common term is alone in its pool, and rare ones share.

    A rare term in the sample stands for others that the sample lacks. Matching it to its own
    probability would take all their weight away. Nor are rare terms ranked: a chain overrates
    those that it drew, so the lowest pools would be short of draws, and be given too much weight.
    """
    due = inclusion * draws / _LEAST_HOLDERS
    order = np.argsort(due >= 1, kind="stable")
    pools = np.unique(np.floor(np.cumsum(due[order])), return_inverse=True)[1]
    return csr_array((np.ones(len(order)), (order, pools)))


def calibrated(sample: Weighted, inclusion: Floats, draws: int = SAMPLE_SIZE) -> Weighted:
    """The least change in relative entropy: each weight times exp(Σ tilts of its terms' pools)."""
    pools = _pools(inclusion, draws)
    held = sample.models.incidence(len(inclusion)) @ pools
    free = np.flatnonzero(held.min(axis=0).toarray() < held.max(axis=0).toarray())
    if not len(free):
        return sample
    held, target, logs = held[:, free], (inclusion @ pools)[free], log_softmax(sample.log_weights)
    by_term = held.T.tocsr()
    share = by_term @ np.exp(logs)
    scale = np.abs([target * (1 - target), share * (1 - share)]).max(axis=0, initial=1e-12) ** -0.5

    def dual(scaled: Floats) -> tuple[float, Floats]:
        tilts = scaled * scale
        tilted = logs + held @ tilts
        weights = softmax(tilted)
        value = tilted.max() - np.log(weights.max()) - tilts @ target + _RIDGE * scaled @ scaled / 2
        return float(value), (by_term @ weights - target) * scale + _RIDGE * scaled

    options = {"maxiter": _MOST_STEPS, "gtol": 1e-4, "ftol": 1e-12}
    best = scipy.optimize.minimize(
        dual, np.zeros(len(free)), jac=True, method="L-BFGS-B", options=options
    ).x  # type: ignore[call-overload]
    return Weighted(sample.models, log_softmax(logs + held @ (best * scale)))
