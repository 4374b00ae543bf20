"""A shape κ that every model has. Its extra is t = log κ, and 1/√κ has an exponential prior."""

import math

import numpy as np

from bayesift.arrays import Floats
from bayesift.design import Design
from bayesift.evidence.component import Component
from bayesift.families.generalised import Generalised
from bayesift.kernels.glm.objective import Evaluation
from bayesift.kernels.jit import inlined


class Shaped(Generalised):
    """The prior is for a row of the mean weight, so the weights' units do not matter."""

    extra_count = 1
    variance_in_words: str

    def extra_centres(self, usual_size: float) -> Floats:
        return -np.log([usual_size])

    def components(self, extras: list[Component]) -> dict[str, Component]:
        return {"shape": Component(np.exp(extras[0].values), extras[0].weights)}

    def on_extras(self, design: Design, medians: Floats, limits: Floats | None) -> list[str]:
        text = f"The shape is about {np.exp(medians[0]):.3g}"
        if limits is not None:
            text += " (95% interval {:.3g} to {:.3g})".format(*np.exp(limits[0]))
        weights = design.companions.get("weights")
        divided = f", divided by {weights!r}" if weights else ""
        return [f"{text}. The variance is {self.variance_in_words}{divided}."]


@inlined
def shape_prior(at: Evaluation) -> float:
    """Add the prior's derivatives, and return its log density."""
    root, power = math.exp((at.observed.centres[0] - at.extras[0]) / 2), at.observed.prior_power
    at.extra_gradient[0] += power * 0.5 * (root - 1.0)
    at.extra_weight[0, 0] += power * 0.25 * root
    return power * (math.log(root) - root)
