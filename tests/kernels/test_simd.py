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
    np.testing.assert_array_equal(
        exp(np.array([-np.inf, -601.0, np.nan, 0.0] * 2)), [0, 0, 0, 1] * 2
    )


def test_reductions_take_every_lane():
    @numba.njit
    def reduce(x):
        vector = simd.load(x, 0)
        return simd.total(vector), simd.largest(vector), simd.smallest(vector)

    for turn in range(simd.LANES):
        x = np.roll(2.0 ** np.arange(simd.LANES), turn)
        assert reduce(x) == (x.sum(), x.max(), x.min())


def test_each_lane_has_its_own_polynomials():
    evaluate = simd.polynomials(3)

    @numba.njit
    def values(cells, starts, x):
        out = np.empty((4, simd.LANES))
        for i, each in enumerate(evaluate(cells, simd.load(starts, 0), simd.load(x, 0))):
            simd.store(out, i * simd.LANES, each)
        return out

    rng = np.random.default_rng(0)
    cells, x = rng.normal(size=(20, 4, 4)), rng.normal(size=simd.LANES)
    chosen = rng.integers(20, size=simd.LANES)
    expected = [
        np.polynomial.polynomial.polyval(*each) for each in zip(x, cells[chosen], strict=True)
    ]
    np.testing.assert_allclose(values(cells, 16.0 * chosen, x).T, expected, atol=1e-13)


def test_an_unrolled_function_may_use_all_of_python():
    @simd.unrolled
    def harmonic(x, out):
        out[1] = -sum(1.0 / x[i] for i in range(3)) * 2.0 - x[0]

    x, out = np.arange(1.0, 3 * simd.LANES + 1).reshape(3, -1), np.zeros((2, simd.LANES))
    numba.njit(lambda x, out: harmonic(x, out))(x, out)
    np.testing.assert_allclose(out, [0 * x[0], -2 * (1 / x).sum(axis=0) - x[0]])
