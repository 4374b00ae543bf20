"""Invert the triangular factors that fits leave."""

from bayesift.arrays import Floats
from bayesift.kernels.jit import kernel


@kernel
def invert_triangles(lower: Floats, out: Floats) -> None:
    """By forward substitution, for a stack of matrices. `out` must hold zeros."""
    for model in range(len(lower)):
        for a in range(lower.shape[1]):
            out[model, a, a] = pivot = 1.0 / lower[model, a, a]
            for b in range(a):
                factor = pivot * lower[model, a, b]
                for c in range(b + 1):
                    out[model, a, c] -= factor * out[model, b, c]
