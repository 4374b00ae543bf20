"""Skewed posteriors that need no draws, against importance sampling and exact totals."""

import naive_glm as naive
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import bayesift as bs


def rare(events, columns, rows=150, empty=0):
    """The events favour a high x0, and avoid the first `empty` rows, which `level` marks."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    data = data.assign(level=1.0 * (data.index < empty), y=0, o=0.0, size=1)
    chances = softmax(data.x0 - 100 * data.level)
    data.loc[rng.choice(rows, events, replace=False, p=chances), "y"] = 1
    return data


def check_against_importance_sampling(kind, data, terms, rtol):
    fit = naive.under_g_prior(kind, data, terms)[0]
    theta, weights = fit.importance_sample()
    exact = weights @ naive.mean_of(kind, fit.eta(theta))
    beta = theta[:, fit.lead :]
    mean, sd = weights @ beta, np.sqrt(np.diag(np.cov(beta.T, aweights=weights)))

    formula, only = "y ~ " + " + ".join(terms), bs.spaces.Listed([terms])
    post = bs.fit(formula, data, family=naive.FAMILIES[kind], space=only)
    assert not post._belief.mixture.drawn
    np.testing.assert_allclose(post.predict(), exact, rtol=rtol)
    assert np.abs((post.coefficients["mean"] - mean) / sd).max() < 0.1
    assert np.abs((post.draws(20_000).mean() - mean) / sd).max() < 0.1


@pytest.mark.parametrize("kind", ["logit", "cloglog", "poisson"])
def test_a_level_with_no_events_beside_a_slope(kind):
    check_against_importance_sampling(kind, rare(14, 1, empty=50), ["level", "x0"], 0.2)


@pytest.mark.parametrize("kind", ["logit", "probit", "cloglog", "poisson", "negative_binomial"])
def test_four_events_to_a_column(kind):
    check_against_importance_sampling(kind, rare(20, 4), ["x0", "x1", "x2", "x3"], 0.12)


def test_few_amounts_to_a_column():
    data = rare(0, 4, rows=50)
    data["y"] = np.random.default_rng(1).exponential(np.exp(data.x0))
    check_against_importance_sampling("gamma", data, ["x0", "x1", "x2", "x3"], 0.04)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("rows", [300, 30_000])
def test_predictions_add_up_to_the_events(family, rows):
    """Those of a normal about the mode would add up to four events more."""
    data = rare(30, 7, rows).drop(columns=["level", "o", "size"])
    model = bs.fit("y ~ .", data, family=family).model(data.columns[:7])
    assert not model._belief.mixture.drawn
    assert model.predict().sum() == pytest.approx(30, abs=0.5)


def test_each_absorbed_level_keeps_its_events():
    data = rare(60, 12, rows=600).assign(f=np.arange(600) % 20)
    data.loc[:19, "y"], terms = 1, list(data.columns[:12])
    only = bs.spaces.Listed([terms])
    post = bs.fit("y ~ " + " + ".join(terms), data, family="poisson", always="C(f)", space=only)
    totals = data.assign(found=post.predict()).groupby("f").sum()
    np.testing.assert_allclose(totals["found"], totals["y"], rtol=0.03)
