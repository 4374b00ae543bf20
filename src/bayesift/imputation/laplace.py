"""Draw a block of parameters from the normal at its conditional mode."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayesift.arrays import Floats

_MOST_STEPS = 60
_NEAR = 3.0  # a squared distance from the mode, in sds for each parameter, that one step covers


@dataclass(frozen=True, eq=False)
class Expansion:
    """A log density, its gradient, and minus its Hessian.

    The parameters end with any group effects, whose block of the Hessian is diagonal.
    """

    value: float
    gradient: Floats
    weight: Floats
    group_weight: Floats = field(default_factory=lambda: np.empty(0))
    group_cross: Floats | None = None  # groups × the other parameters

    def solve(self, noise: Floats) -> tuple[Floats, Floats]:
        """Newton's step, and standard normal noise scaled to the inverse of minus the Hessian."""
        size, weight = len(self.weight), self.group_weight
        cross = np.empty((0, size)) if self.group_cross is None else self.group_cross
        fit = cross / weight[:, None]
        values, axes = np.linalg.eigh(self.weight - cross.T @ fit)
        values = np.maximum(np.abs(values), 1e-14 * np.abs(values).max() + 1e-300)
        own, of_groups = self.gradient[:size], self.gradient[size:]
        step = axes @ ((own - of_groups @ fit) @ axes / values)
        spread = axes @ (noise[:size] / np.sqrt(values))
        return (
            np.concatenate([step, of_groups / weight - fit @ step]),
            np.concatenate([spread, noise[size:] / np.sqrt(weight) - fit @ spread]),
        )


def draw_near_mode(
    expand: Callable[[Floats], Expansion], start: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The mode, and the draw."""
    point, at, noise = start, expand(start), rng.standard_normal(len(start))
    (step, spread), share = at.solve(noise), 1.0
    for _ in range(_MOST_STEPS):
        if step @ at.gradient < _NEAR * len(start) and np.abs(step).max() < 1:
            return point + step, point + step + spread
        with np.errstate(all="ignore"):
            tried = expand(point + share * step)
        if tried.value > at.value:
            point, at = point + share * step, tried
            (step, spread), share = at.solve(noise), 1.0
        else:
            share /= 4
    return point, point + spread
