"""Nodes for one variance parameter, spaced by what the data can tell about it.

The trapezoid rule's error on a normal density is 2·exp(-2π²/h²), for a step of h standard
deviations. Steps that follow Fisher's information give that accuracy wherever a posterior lies.
"""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from bayesift.arrays import Floats

STEP = 1.2  # an error of 2e-6


class Axis:
    """A smooth map from whole numbers to a parameter's values. Node 0 is at `origin`."""

    def __init__(self, grid: Floats, information: Floats, origin: float) -> None:
        length = cumulative_trapezoid(np.sqrt(information), grid, initial=0) / STEP
        self._length, self._grid = length - np.interp(origin, grid, length), grid
        self._spline = CubicSpline(self._length, grid)

    def __contains__(self, node: int) -> bool:
        return bool(self._length[0] <= node <= self._length[-1])

    def value(self, node: int) -> float:
        """The parameter at a node."""
        return float(self._spline(node))

    def log_width(self, node: int) -> float:
        """The node's weight in the rule."""
        return float(np.log(self._spline(node, 1)))

    def nearest(self, value: float) -> int:
        """The node next to a value, on the side of node 0."""
        return int(np.interp(value, self._grid, self._length))


def binned(values: Floats, most: int = 64) -> tuple[Floats, Floats]:
    """A few positive values that stand for all, and how many each stands for."""
    logs = np.log(values)
    bins = ((logs - logs.min()) * most / max(np.ptp(logs), 1e-9)).astype(np.int64)
    counts = np.bincount(bins)
    return np.bincount(bins, values)[counts > 0] / counts[counts > 0], 1.0 * counts[counts > 0]
