"""The models that a walk lists, and the floor under which it may skip."""

import math
from typing import NamedTuple

from bayesift.arrays import Ints
from bayesift.kernels.heap import Heap, replace_least
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import lane
from bayesift.kernels.stack import Sums
from bayesift.kernels.table import Table, look_up

NEGLIGIBLE = math.log(1e-17)  # All skipped models together weigh less than this share.


class Kept(NamedTuple):
    """The most probable models, and the priority sample: the largest log(weight / draw)."""

    top: Heap
    sample: Heap
    path: Ints  # the terms of the model at hand


@separate
def offer(kept: Kept, size: int, log_weight: float, draw: float) -> None:
    """Keep the model path[:size] wherever it beats another."""
    if log_weight > kept.top.keys[0]:
        replace_least(kept.top, log_weight, log_weight, kept.path, size)
    priority = log_weight - math.log(draw - math.floor(draw))
    if priority > kept.sample.keys[0]:
        replace_least(kept.sample, priority, log_weight, kept.path, size)


@inlined
def least_log_b(sums: Sums, kept: Kept) -> float:
    """Under which a model is skipped. Priors sum to at most 1, so that bounds the mass of all."""
    return float(min(max(sums.shift[0], sums.least_log_mass) + NEGLIGIBLE, kept.top.keys[0]))


@inlined
def is_under(table: Table, fewest: int, most: int, wald: float, floor: float) -> bool:
    """Whether log B is under a floor at every number of columns in a range."""
    for columns in range(fewest, most + 1):
        if lane(look_up(table, columns, wald), 0) >= floor:
            return False
    return True
