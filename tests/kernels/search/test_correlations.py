import numba
import numpy as np

from bayesift.kernels.search.correlations import Correlations, sweep


def test_the_diagonal_holds_residual_variances_and_minus_inflation_factors():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((9, 30)) + rng.standard_normal(30)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    swept, model = Correlations.empty(x, room=9), set()
    flip = numba.njit(lambda swept, term: sweep(swept, term))
    for term in rng.integers(9, size=60):
        flip(swept, term)
        model ^= {term}
        for j in range(9):
            others = x[sorted(model - {j})].T
            residual = x[j] - others @ np.linalg.lstsq(others, x[j])[0]
            expected = -1 / (residual @ residual) if j in model else residual @ residual
            np.testing.assert_allclose(swept.diagonal[j], expected, rtol=1e-4)
