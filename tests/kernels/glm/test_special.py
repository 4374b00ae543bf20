import mpmath
import numba
import numpy as np
import pytest
from scipy.special import erfcx

from bayesift.kernels.glm.special import log1p, scaled_normal_tail, stirling_remainder
from bayesift.kernels.simd import lane, splat


@numba.njit
def evaluate(x):
    v = splat(x)
    vectors = lane(log1p(v), 0), lane(scaled_normal_tail(v), 0)
    return vectors + stirling_remainder(x)


def test_vector_functions_keep_their_digits():
    x = np.concatenate([np.geomspace(1e-200, 1e200, 300), np.linspace(0.01, 40, 700)])
    expected = np.column_stack([np.log1p(x), erfcx(x / np.sqrt(2)) / 2])
    np.testing.assert_allclose([evaluate(each)[:2] for each in x], expected, rtol=1e-13)


@pytest.mark.parametrize("x", [0.01, 1.0, 11.9, 12.0, 1e4])
def test_stirling_remainder(x):
    def remainder(z):
        return mpmath.loggamma(z) - (z - 0.5) * mpmath.log(z) + z - mpmath.log(2 * mpmath.pi) / 2

    with mpmath.workdps(40):
        expected = [float(each) for each in mpmath.diffs(remainder, mpmath.mpf(x), 2)]
    np.testing.assert_allclose(evaluate(x)[2:], expected, rtol=1e-10)
