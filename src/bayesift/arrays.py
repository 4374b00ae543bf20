"""The array types that every layer uses, and the size of their temporary arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]

_MOST_ENTRIES = 2**21


def per_block(entries: int) -> int:
    """How many items to take at a time, if each needs so many numbers in a temporary array."""
    return max(_MOST_ENTRIES // max(entries, 1), 1)
