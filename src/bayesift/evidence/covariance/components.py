"""The posteriors of the variance parameters, from their masses at the nodes.

The nodes are a standard deviation apart: enough for integrals, but not for quantiles. So the log
mass, which is nearly quadratic, is interpolated between them.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.special import softmax

from bayesift.arrays import Floats
from bayesift.evidence.component import Component
from bayesift.evidence.covariance.lattice import Lattice, Node

_CELL_POINTS = {1: 64, 2: 6}  # along each axis, by the number of axes


def interpolated(
    lattice: Lattice, nodes: Sequence[Node], masses: Floats, sds: Sequence[Component]
) -> dict[str, Component]:
    """`sds` is the posterior of σ at each node."""
    places, parts = np.array(nodes, float)[:, lattice.is_free], [*map(lattice.at, nodes)]
    centres = [each.weights @ np.log(each.values) for each in sds]
    known = [(part.z, part.log_ratio if lattice.is_free[1] else 0.0) for part in parts]
    surface = RBFInterpolator(
        places, np.column_stack([np.log(masses), centres, known]), kernel="cubic", degree=2
    )
    count = _CELL_POINTS[places.shape[1]]
    cell = list(itertools.product((np.arange(count) + 0.5) / count - 0.5, repeat=places.shape[1]))
    logs, centre, z, log_ratio = surface(np.concatenate(places[:, None] + cell)).T
    weights, heaviest = softmax(logs), int(masses.argmax())
    # σ has nearly the same relative spread at every node.
    spread = sds[heaviest].condensed()

    def times_sd(log_factor: Floats) -> Component:
        factor = Component(np.exp(log_factor + centre - centres[heaviest]), weights).condensed()
        return factor.times(spread)

    components = {"residual sd": times_sd(np.log(np.cosh(z)))}
    if lattice.is_free[1]:
        components["group sd"] = times_sd(log_ratio / 2)
    if lattice.is_free[0]:
        components["autocorrelation"] = Component(np.tanh(z), weights)
    return components
