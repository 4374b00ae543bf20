"""The means and variances of linear functions under many normal posteriors."""

from collections.abc import Iterable

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.projection import TILE, Batch, project
from bayesift.kernels.simd import aligned_zeros

_FEW_FUNCTIONS = 16  # For so few, NumPy does, and a small fit has nothing to compile.


def normal_moments(batches: Iterable[Batch], values: Floats, count: int) -> Floats:
    """For rows of values: the means, and below them the variances, as rows by `count` slots."""
    functions, width = values.shape
    if functions <= _FEW_FUNCTIONS:
        result: Floats = np.zeros((2, count, functions))
        for maps, _, places, slots in batches:
            moves = maps @ values.T[places]
            result[:, slots] = moves[:, 0], np.einsum("maf,maf->mf", moves[:, 1:], moves[:, 1:])
        return result.mT
    tiles = aligned_zeros(-(-functions // TILE), width, TILE)
    whole = np.pad(values, [(0, -functions % TILE), (0, 0)])
    tiles[:] = whole.reshape(len(tiles), TILE, width).mT
    result = aligned_zeros(2, count, len(whole))
    for batch in batches:
        project(batch, tiles, *result)
    return result.mT[:, :functions]
