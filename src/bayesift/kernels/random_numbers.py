"""Random numbers from one word of state: Steele, Lea and Flood's SplitMix64."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Ints
from bayesift.kernels.jit import routine

Stream = NDArray[np.uint64]

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@routine
def uniform(stream: Stream) -> float:
    """Strictly between 0 and 1."""
    stream[0] += _STEP
    bits: Any = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return (float((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@routine
def below(stream: Stream, count: int) -> int:
    """One of 0 to count - 1."""
    return int(uniform(stream) * count)


@routine
def gumbel(stream: Stream) -> float:
    """Noise that makes the largest of some logarithms a draw in proportion to their exponents."""
    return -math.log(-math.log(uniform(stream)))


@routine
def shuffled(stream: Stream, values: Ints, place: int) -> int:
    """Swap one of values[place:] into that place, and return it: a step of Fisher and Yates's."""
    other = place + below(stream, len(values) - place)
    values[place], values[other] = values[other], values[place]
    value: int = values[place]
    return value
