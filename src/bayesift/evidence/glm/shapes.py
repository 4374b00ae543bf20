"""The posterior of a family's shape. Near the Poisson limit its log is far from normal."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, softmax

from bayesift.arrays import Floats, Ints
from bayesift.design import Design
from bayesift.evidence.glm.mixture import LaplaceMixture

# At one log shape, the log marginal likelihoods of a matrix of columns, up to a constant.
Profile = Callable[[float, Ints], Floats]

_LEVELS = np.array([0.025, 0.5, 0.975])
_NEARLY_NORMAL = 0.1  # Under this sd of the log shape, its skew moves a limit by about 1%.
_STEP = 0.5  # between the log shapes at which models are fitted
_DROP = 8.0  # A log density this far below its peak ends them.


def on_shape(design: Design, mixture: LaplaceMixture, profile: Profile, most_models: int) -> str:
    """The summary's sentences on the shape."""
    low, median, high = _quantiles(mixture, profile, most_models)
    interval = f" (95% interval {low:.3g} to {high:.3g})" if mixture.log_shapes[1].any() else ""
    variance = "mean + mean²/shape" if mixture.likelihood.is_discrete else "mean²/shape"
    if weights := design.companions.get("weights"):
        variance += f", divided by {weights!r}"
    return f"The shape is about {median:.3g}{interval}. The variance is {variance}."


def _quantiles(mixture: LaplaceMixture, profile: Profile, most_models: int) -> Floats:
    """The lower 95% limit, the median and the upper limit, averaged over models."""
    (means, sds), weights = mixture.log_shapes, mixture.weights
    centre = float(weights @ means)
    if weights @ sds < _NEARLY_NORMAL:
        spread = np.sqrt(weights @ (sds**2 + (means - centre) ** 2))
        return np.exp(centre + spread * ndtri(_LEVELS))
    linear, weights = mixture.thinned(most_models)
    weights = np.concatenate([weights[group.rows] for group in linear.groups])

    def at(log_shape: float) -> Floats:
        return np.concatenate([profile(log_shape, p.columns) for _, p in linear.groups])

    grid, logs = _traced(at, centre)
    masses = softmax(logs, axis=0) @ weights
    return np.exp(np.interp(_LEVELS, masses.cumsum() - masses / 2, grid))


def _traced(function: Callable[[float], Floats], start: float) -> tuple[Floats, Floats]:
    """A fine grid and some log densities on it, out to where each has fallen away."""
    from scipy.interpolate import CubicSpline  # Other fits should not wait for this import.

    known = {start: function(start)}
    for step in (-_STEP, _STEP):
        x = start
        while (known[x] > np.max([*known.values()], axis=0) - _DROP).any():
            x += step
            known[x] = function(x)
    points = sorted(known)
    grid = np.linspace(points[0], points[-1], 50 * len(points))
    return grid, CubicSpline(points, [known[x] for x in points])(grid)
