import numba
import numpy as np

from bayesift.kernels import simd


def test_vector_exp():
    @numba.njit
    def exp(x):
        out = np.empty_like(x)
        for i in range(0, len(x), simd.LANES):
            simd.store(out, i, simd.exp(simd.load(x, i)))
        return out

    x = np.random.default_rng(0).uniform(-600, 700, 10_000)
    np.testing.assert_allclose(exp(x), np.exp(x), rtol=2e-14)
    np.testing.assert_array_equal(exp(np.array([-np.inf, -601.0, np.nan, 0.0])), [0, 0, 0, 1])
