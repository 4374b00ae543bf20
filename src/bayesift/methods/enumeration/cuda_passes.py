"""Repeat a launch until its unit of weight is right and the models that it finds fit their buffer.

Neither is known beforehand for the first regions. The models that an overflowing pass did find
raise the floors for the next. Later regions need one pass.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.cuda.launch import Launch, Totals, run
from bayesift.methods.enumeration.plan import PartTask
from bayesift.methods.enumeration.tree import Part
from bayesift.tally import SAMPLE_SIZE

# The shift is a multiple of this, so that it does not depend on what an overflowing pass found.
_SHIFT_STEP = 256.0


class Found(NamedTuple):
    """Distinct models of a region."""

    numbers: Ints
    log_weights: Floats
    priorities: Floats

    @classmethod
    def none(cls) -> Self:
        """No models."""
        return cls(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """From the kernel's rows."""
        numbers, log_weights, draws = rows.T
        return cls(numbers.astype(np.int64), log_weights, log_weights - np.log(draws))

    def floors(self, top: int) -> tuple[float, float]:
        """The log weight and the priority of the last models that would be kept."""
        return _ranked(self.log_weights, top), _ranked(self.priorities, SAMPLE_SIZE + 1)

    def best(self, top: int) -> Self:
        """Those that would be kept, and any that tie with them."""
        top_floor, sample_floor = self.floors(top)
        kept = (self.log_weights >= top_floor) | (self.priorities >= sample_floor)
        return type(self)(self.numbers[kept], self.log_weights[kept], self.priorities[kept])

    def union(self, other: "Found") -> Self:
        """The models of both, once each, in an order that does not depend on who found which."""
        numbers, firsts = np.unique(np.append(self.numbers, other.numbers), return_index=True)
        log_weights = np.append(self.log_weights, other.log_weights)[firsts]
        return type(self)(
            numbers, log_weights, np.append(self.priorities, other.priorities)[firsts]
        )


def _ranked(values: Floats, rank: int) -> float:
    return float(np.partition(values, -rank)[-rank]) if len(values) >= rank else -math.inf


def _shift(task: PartTask[Part], found: Found) -> float:
    """A model that outweighs all earlier regions is above the floors, and so is found."""
    peak = found.log_weights.max(initial=task.least_log_mass)
    return _SHIFT_STEP * round(peak / _SHIFT_STEP) if peak > -math.inf else 0.0


def sweep(
    launch: Launch, task: PartTask[Part], top: int, stop: Bools
) -> tuple[Totals, float, Found] | None:
    """A region's totals, their log unit, and its models worth keeping. None if stopped."""
    found = Found.none()
    while not stop[0]:
        shift, (top_floor, sample_floor) = _shift(task, found), found.floors(top)
        top_floor, sample_floor = (
            max(top_floor, task.top_floor),
            max(sample_floor, task.sample_floor),
        )
        totals, rows = run(launch, shift, top_floor, math.exp(sample_floor - shift), stop)
        found = found.union(Found.of(rows).best(top)).best(top)
        if totals is not None and shift == _shift(task, found):
            return totals, shift, found
    return None
