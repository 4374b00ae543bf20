"""Tell from some numbers how coarsely they were rounded."""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats

_LOOKED_AT = 5000
_MOST_DIGITS = 12


class Rounding(NamedTuple):
    """Half a unit in the last decimal, and in the last significant digit of a number near 1."""

    absolute: float
    relative: float

    @classmethod
    def of(cls, values: Floats) -> "Rounding":
        """They may have fixed decimals, fixed significant digits, or single precision."""
        sizes = np.abs(np.random.default_rng(0).choice(values.ravel(), _LOOKED_AT))
        sizes = sizes[sizes > 1e-300] if values.size > _LOOKED_AT else np.abs(values[values != 0])
        with np.errstate(over="ignore"):
            is_single = bool(np.all(sizes.astype(np.float32) == sizes))
        epsilon = float(np.finfo(np.float32 if is_single else np.float64).eps)
        mantissas = sizes / 10 ** np.floor(np.log10(sizes))
        absolute, relative = _half_step(sizes, epsilon), _half_step(mantissas, epsilon)
        return cls(absolute, max(relative, 5 * epsilon))

    def error(self, values: Floats | float) -> Floats:
        """The most by which each of some such numbers may be off."""
        decades = 10 ** np.floor(np.log10(np.abs(values) + 1e-300))
        return np.asarray(np.maximum(self.absolute, self.relative * decades))


def _half_step(sizes: Floats, epsilon: float) -> float:
    """Of the coarsest decimal grid that holds them all, or 0."""
    for digits in range(_MOST_DIGITS):
        scaled = sizes * 10**digits
        if np.all(np.abs(scaled - scaled.round()) <= 2 * epsilon * scaled):
            return 0.5 / 10**digits
    return 0.0
