"""Run the kernel once: every call to the GPU's driver is here."""

import threading
import warnings
from typing import NamedTuple

import numpy as np
from numba import config, cuda

from bayesift.arrays import Bools, Floats
from bayesift.kernels.cuda.nodes import M, V, sums_length
from bayesift.kernels.cuda.scores import Formula
from bayesift.kernels.cuda.subtree import subtree_draws
from bayesift.kernels.cuda.walk import add_up, kernel_for

_one_at_a_time = threading.Lock()  # A launch fills the GPU, so more would only take its memory.


class Launch(NamedTuple):
    """A node whose models are to be scored. See `Scoring` for the fields that it shares."""

    formula: Formula
    root: Floats
    terms: Floats
    limits: Floats  # by the size of a thread's node: it is skipped if no RSS below it is less
    depth: int  # the columns below a thread
    above: int
    block: int  # threads, a power of 2
    capacity: int  # of `found`


class Totals(NamedTuple):
    """The sums over a node's models. Index 0 is y, or for `sizes` the model of no columns."""

    mass: float
    variance: float
    held: Floats
    sizes: Floats
    first: Floats
    second: Floats


def is_available() -> bool:
    """Whether there is a GPU, with a driver and the libraries that compile for it."""
    if config.ENABLE_CUDASIM:
        return True
    try:
        cuda.cudadrv.nvrtc.get_supported_ccs()  # Numba needs NVRTC, but does not check for it.
    except RuntimeError:
        return False
    return bool(cuda.is_available())


def run(
    launch: Launch, shift: float, top_floor: float, sample_floor: float, stop: Bools
) -> tuple[Totals | None, Floats]:
    """The totals, and the models found. If those overflowed, there are only some, and no totals."""
    with _one_at_a_time, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # A small problem leaves the GPU idle.
        if stop[0]:
            return None, np.zeros((0, 3))
        return _run(launch, float(shift), float(top_floor), float(sample_floor))


def _run(launch: Launch, *levels: float) -> tuple[Totals | None, Floats]:
    """The device's arrays live until the copies back have waited for the kernels."""
    columns = len(launch.terms) - 1
    threads, rows = 2 ** (columns - launch.depth), 2 * (columns + 1) + sums_length(columns)
    block = min(launch.block, threads)
    draws, packed = subtree_draws(launch.terms), launch.formula.packed
    inputs = list(map(cuda.to_device, (launch.root, launch.terms, draws, packed, launch.limits)))
    found, count = cuda.device_array((launch.capacity, 3)), cuda.to_device(np.zeros(1, np.int64))
    out, totals = cuda.device_array((rows, threads)), cuda.device_array((rows, block))
    kernel = kernel_for(launch.formula.scorer)[threads // block, block]
    kernel(*inputs, found, count, out, launch.depth, launch.above, *levels)
    add_up[rows, block](out, totals)
    offered = int(count.copy_to_host()[0])
    if offered > launch.capacity:
        return None, found.copy_to_host()
    models = found[:offered].copy_to_host() if offered else np.zeros((0, 3))
    with np.errstate(all="ignore"):  # Under too low a shift weights overflow, and go unused.
        return _unpack(totals.copy_to_host().sum(axis=1), columns), models


def _unpack(totals: Floats, columns: int) -> Totals:
    held, sizes, sums = np.split(totals, [columns + 1, 2 * (columns + 1)])
    lower = np.zeros((columns + 2, columns + 2))
    lower[np.tril_indices(columns + 2)] = sums[M:]
    moments = lower + np.tril(lower, -1).T
    return Totals(sums[M], sums[V], held, sizes, moments[1:, 0], moments[1:, 1:])
