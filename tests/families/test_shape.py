"""The shape of the gamma and the negative binomial."""

import re

import naive_glm as naive
import numpy as np
import pytest
from scipy import interpolate, special

import bayesift as bs


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_units_of_gamma_weights_do_not_matter(unit):
    data = naive.simulate("gamma", rows=50)
    plain, scaled = (
        bs.fit("y ~ x0 + x1 + z", data.assign(size=data["size"] * by), **naive.options("gamma"))
        for by in (1, unit)
    )
    np.testing.assert_allclose(scaled.coefficients, plain.coefficients, rtol=1e-6)
    np.testing.assert_allclose(scaled.predict_interval(), plain.predict_interval(), rtol=1e-6)
    assert "mean²/shape, divided by 'size'" in " ".join(str(scaled).split())


def log_shape_density(fit, log_shapes):
    points = np.linspace(log_shapes[0], log_shapes[-1], 25)
    logs = [fit.log_marginal_at(t) for t in points]
    return special.softmax(interpolate.CubicSpline(points, logs)(log_shapes))


@pytest.mark.parametrize(
    ("kind", "truth", "rows"),
    [
        ("negative_binomial", "poisson", 60),
        ("negative_binomial", "negative_binomial", 40),
        ("gamma", "gamma", 12),
    ],
)
def test_the_stated_limits_are_the_posteriors(kind, truth, rows):
    data, grid = naive.simulate(truth, rows), np.arange(-2, 6 if kind == "gamma" else 17, 0.02)
    post = bs.fit("y ~ x0 + x1", data, **naive.options(kind))
    masses = sum(
        model.probability * log_shape_density(naive.under_g_prior(kind, data, model.terms)[0], grid)
        for model in post.models.itertuples()
    )
    text = " ".join(str(post).split())
    stated = re.search(r"shape is about (\S+) \(95% interval (\S+) to (\S+)\)", text).groups()
    below = np.interp(np.log([float(each) for each in stated]), grid, masses.cumsum() - masses / 2)
    np.testing.assert_allclose(below, [0.5, 0.025, 0.975], atol=0.004)
