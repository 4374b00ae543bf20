"""The posterior of one parameter of the errors, such as their standard deviation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayesift.arrays import Floats

_EDGES = np.concatenate([[0], ndtr(np.linspace(-5, 5, 301)), [1]])
LEVELS, SHARES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)  # a rule over probabilities


@dataclass(frozen=True, eq=False)
class Component:
    """A continuous distribution, as many points whose weights sum to 1."""

    values: Floats
    weights: Floats

    def quantiles(self, levels: Floats) -> Floats:
        """Half of a point's weight counts as below it."""
        order = np.argsort(self.values, kind="stable")
        weights = self.weights[order]
        return np.interp(levels, np.cumsum(weights) - weights / 2, self.values[order])

    def condensed(self) -> "Component":
        """The same distribution with a few hundred points."""
        return Component(self.quantiles(LEVELS), SHARES)

    def times(self, other: "Component") -> "Component":
        """The product with an independent variable."""
        pairs = (self.values, other.values), (self.weights, other.weights)
        return Component(*(np.outer(*pair).ravel() for pair in pairs))

    def summary(self) -> dict[str, float]:
        """The mean, the standard deviation and the 95% limits."""
        mean = float(self.weights @ self.values)
        sd = float(np.sqrt(self.weights @ (self.values - mean) ** 2))
        lower, upper = self.quantiles(np.array([0.025, 0.975])).tolist()
        return {"mean": mean, "sd": sd, "lower": lower, "upper": upper}
