"""Whole numbers from 0 to 3, such as genotypes, four to a byte."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Ints
from bayesift.design.limits import pieces

_SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)
_QUARTERS = (np.arange(256, dtype=np.uint8)[:, None] >> _SHIFTS & 3).view(np.uint32)[:, 0]


@dataclass(frozen=True, eq=False)
class TwoBits:
    """A matrix of rows by columns."""

    codes: NDArray[np.uint8]  # [column, four rows]
    rows: int

    dtype = np.dtype(np.uint8)

    @staticmethod
    def can_hold(values: NDArray[Any]) -> bool:
        """Whether an array has only such numbers."""
        return (
            values.dtype.kind in "biu" and 0 <= values.min(initial=0) <= values.max(initial=0) < 4
        )

    @classmethod
    def of(cls, values: NDArray[Any], positions: Ints) -> Self:
        """From some columns of such an array."""
        codes = np.empty((len(positions), -(-len(values) // 4)), np.uint8)
        for piece in pieces(len(positions), len(values) // 8):
            own = (
                values.take(positions[piece], axis=1)
                if values.flags.c_contiguous
                else values[:, positions[piece]]
            )
            block = np.zeros((codes.shape[1], own.shape[1]), np.uint8)
            for place, shift in enumerate(_SHIFTS):
                block[: len(own[place::4])] |= own[place::4].astype(np.uint8) << shift
            codes[piece] = block.T
        return cls(codes, len(values))

    @property
    def shape(self) -> tuple[int, int]:
        """Of the matrix."""
        return self.rows, len(self.codes)

    def columns(self, positions: Ints | slice) -> NDArray[np.uint8]:
        """Rows by those columns."""
        return np.asarray(_QUARTERS.take(self.codes[positions]).view(np.uint8)[:, : self.rows].T)

    def __getitem__(self, rows: Ints | slice) -> "TwoBits | NDArray[np.uint8]":
        """Some rows, as bytes unless they are all."""
        chosen = np.arange(self.rows)[rows]
        if np.array_equal(chosen, np.arange(self.rows)):
            return self
        codes, shifts = self.codes.take(chosen // 4, axis=1), _SHIFTS[chosen % 4]
        codes >>= shifts
        codes &= 3
        return codes.T
