"""A wide term is factored once. The twin is least squares on each model's own columns."""

import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.evidence.gaussian import smooth


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((300, 3)), columns=["a", "b", "c"])
    site, batch = rng.integers(40, size=(2, 300))
    table["b"] += np.cos(site)
    y = table.a + 0.1 * table.b + 0.8 * np.sin(site) + 0.7 * np.sin(batch) + rng.normal(size=300)
    table["third"] = site == 3  # no model can hold both this and site
    return table.assign(site=pd.Categorical(site), batch=pd.Categorical(batch), y=y)


@pytest.mark.parametrize("prior", [bs.priors.Robust(), bs.priors.AIC()])
def test_sharing_changes_no_result(data, prior, monkeypatch):
    formula = "y ~ a + site + b + batch + c + third"
    shared = bs.fit(formula, data, prior=prior, errors="classical")
    monkeypatch.setattr(smooth, "WIDE", 10**6)
    plain = bs.fit(formula, data, prior=prior, errors="classical")
    assert shared._problem.evidence.shares_terms > plain._problem.evidence.shares_terms
    for call in (
        lambda post: post.coefficients,
        lambda post: post.models[["log_bayes_factor", "risk"]],
        lambda post: post.predict_interval(data[:50], kind="mean"),
        lambda post: post.log_predictive_density(data[:5]),
    ):
        np.testing.assert_allclose(call(shared), call(plain), rtol=1e-6, atol=1e-8)


def test_draws_have_the_covariance_of_least_squares(data):
    post = bs.fit("y ~ b + site", data, prior=bs.priors.BIC(), errors="classical")
    x = pd.get_dummies(data[["b", "site"]], drop_first=True, dtype=float).assign(one=1.0)
    degrees = len(x) - x.shape[1]
    covariance = np.linalg.inv(x.T @ x) * np.linalg.lstsq(x, data.y)[1][0] / (degrees - 2)
    draws = post.model(["b", "site"]).draws(40_000).iloc[:, 1:]
    sd = np.sqrt(covariance.diagonal())[:-1]
    np.testing.assert_allclose(
        (draws.cov() - covariance[:-1, :-1]) / np.outer(sd, sd), 0, atol=0.03
    )
