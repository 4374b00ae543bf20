"""Many parameters for the rows, against posteriors in which the effects integrate out exactly."""

from functools import partial

import naive_glm as naive
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, gammaln, softmax

import bayesift as bs
from bayesift.evidence.glm import coordinates

PLAIN = bs.families.Binomial(conditional=False)


def gamma_panel(groups, size):
    rng = np.random.default_rng(0)
    g, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
    y = rng.gamma(5, np.exp(0.5 * rng.normal(size=groups)[g] + 0.5 * x) / 5)
    return pd.DataFrame({"y": y, "x": x, "g": g})


@pytest.mark.parametrize(("groups", "size"), [(200, 2), (40, 3), (10, 2)])
@pytest.mark.parametrize("family", ["gamma", "negative_binomial"])
def test_the_shape_allows_for_the_effects(family, groups, size):
    """Large counts are a gamma. Under a nearly flat prior, each effect is an inverse gamma."""
    data, rng = gamma_panel(groups, size), np.random.default_rng(1)
    data["y"] = np.round(1e7 * data.y)
    slope, t = np.linspace(-0.5, 1.5, 801)[:, None], np.linspace(-2, 4, 601)
    y, x, shape = data.y.to_numpy(), data.x.to_numpy(), np.exp(t)
    sums = (y * np.exp(-slope * x)).reshape(-1, groups, size).sum(axis=2)
    logs = shape * (np.log(y).sum() - slope * x.sum() - size * np.log(sums).sum(axis=1)[:, None])
    logs += groups * (gammaln(size * shape) - size * gammaln(shape)) - t / 2 - np.exp(-t / 2)
    i, j = np.divmod(rng.choice(logs.size, 200_000, p=softmax(logs).ravel()), len(t))
    first = shape[j] * sums[i, 0] / rng.gamma(size * shape[j]) * np.exp(slope[i, 0] * x[0])
    limits = np.quantile(rng.gamma(shape[j], first / shape[j]), [0.025, 0.975])

    post = bs.fit("y ~ x", data, family=family, always="C(g)", prior=bs.priors.GPrior(1e6))
    model = post.model(["x"])
    assert model.coefficients.loc["x", "sd"] == pytest.approx(slope[i].std(), rel=0.05)
    points, shares = model._distribution.mixture._extras
    found, sd = shares @ points[:, 0], np.cov(points[:, 0], aweights=shares, ddof=0) ** 0.5
    assert found == pytest.approx(t[j].mean(), abs=0.4 * t[j].std())
    assert sd == pytest.approx(t[j].std(), rel=0.1)
    np.testing.assert_allclose(model.predict_interval(data[:1]).iloc[0, 1:], limits, rtol=0.12)


def test_a_contrast_over_many_small_groups():
    """Given the slope, the sum of the groups' rates is a gamma."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(2000) // 4, "t": np.arange(2000) % 2})
    data["y"] = rng.poisson(0.3 * np.exp(0.8 * data.t))
    data = data[data.groupby("g").y.transform("sum") > 0]
    grid, events = np.linspace(0, 2, 2001), data.y.sum()
    chances = softmax(grid * (data.y @ data.t) - events * np.logaddexp(0, grid))
    slopes = rng.choice(grid, 200_000, p=chances)
    gaps = rng.gamma(events, size=len(slopes)) * np.tanh(slopes / 2) / 2 / data.g.nunique()

    post = bs.fit("y ~ t", data, family="poisson", always="C(g)")
    expected = [gaps.mean(), *np.quantile(gaps, [0.025, 0.975])]
    found = post.contrast(data.assign(t=1), data.assign(t=0))
    np.testing.assert_allclose(found, expected, atol=0.1 * gaps.std())


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_draws_and_predictions_keep_the_total(family):
    data = gamma_panel(150, 6).assign(noise=np.arange(900) % 2)
    data["y"] = 1 * (data.y == data.groupby("g").y.transform("max"))
    post = bs.fit(
        "y ~ noise", data, family=PLAIN if family == "binomial" else family, always="C(g)"
    )
    columns = np.column_stack([np.ones(900), pd.get_dummies(data.g).iloc[:, 1:], data.noise])
    drawn = (expit if family == "binomial" else np.exp)(post.draws(4000).to_numpy() @ columns.T)
    assert drawn.sum(axis=1).mean() == pytest.approx(150, rel=0.01)
    assert post.predict().sum() == pytest.approx(150, rel=0.01)


@pytest.mark.parametrize("shape", [0.3, 5])
def test_a_level_under_a_shape_is_predicted_at_its_own_mean(shape):
    """Its posterior mean is infinite if the shape times its rows is under 1."""
    data = gamma_panel(200, 2).assign(y=np.random.default_rng(1).gamma(shape, size=400))
    model = bs.fit("y ~ x", data, family="gamma", always="C(g)").model([])
    np.testing.assert_allclose(model.predict(), data.groupby("g").y.transform("mean"), rtol=0.05)


def test_a_gamma_contrast_lies_about_its_mean():
    data = gamma_panel(400, 3)
    post = bs.fit("y ~ x", data, family="gamma", always="C(g)")
    mean, lower, upper = post.contrast(data.assign(x=1), data.assign(x=0))
    assert mean == pytest.approx((lower + upper) / 2, abs=0.05 * (upper - lower))


def test_a_level_that_only_its_prior_bounds():
    """By quadrature under the N(0, 4n/5) prior, a level of no events has a risk of 0.006."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(1000) // 5, "x": rng.normal(size=1000)})
    data["y"] = 1 * (rng.random(1000) < 0.2)
    prior, grid = bs.priors.UnitInformation(), np.linspace(-200, 20, 20_001)
    found = bs.fit("y ~ x", data, family=PLAIN, always="C(g)", prior=prior).model([]).predict()
    for events, own in found.groupby(data.groupby("g").y.transform("sum")):
        exact = softmax(events * grid - 5 * np.logaddexp(0, grid) - grid**2 / 1600) @ expit(grid)
        np.testing.assert_allclose(own, exact, atol=0.005)


def test_a_level_with_one_event_has_the_limits_of_its_gamma():
    data = pd.DataFrame({"g": np.arange(200) // 5, "x": np.arange(200) % 2})
    data["y"] = (data.index % 5 == 0) * (1 + data.g % 4)
    model = bs.fit("y ~ x", data, family="poisson", always="C(g)", errors="classical").model([])
    found = model.predict_interval(data[:20:5], kind="mean")[["lower", "upper"]]
    exact = stats.gamma.ppf([0.025, 0.975], np.c_[1:5]) / 5
    np.testing.assert_allclose(found, exact, rtol=0.08)


def test_the_slope_beside_small_binary_groups_follows_its_profile_likelihood():
    """Integrating the effects out would put it several sds farther from the truth."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(2000) // 5, "x": rng.normal(size=2000)})
    data["y"] = 1 * (rng.logistic(size=2000) < data.x)
    data = data[data.groupby("g").y.transform("sum").between(1, 4)]
    x, sign = data.x.to_numpy().reshape(-1, 5, 1), 1 - 2 * data.y.to_numpy().reshape(-1, 5, 1)
    grid, effects = np.linspace(0.8, 2, 41), np.linspace(-6, 6, 241)
    by_group = [-np.logaddexp(0, sign * (effects + slope * x)).sum(axis=1) for slope in grid]
    chances = softmax(np.max(by_group, axis=2).sum(axis=1))
    mean, sd = chances @ grid, np.cov(grid, aweights=chances, ddof=0) ** 0.5

    post = bs.fit("y ~ x", data, family=PLAIN, always="C(g)", prior=bs.priors.GPrior(1e8))
    assert post.coefficients.loc["x", "mean"] == pytest.approx(mean, abs=0.1 * sd)
    assert post.coefficients.loc["x", "sd"] == pytest.approx(sd, rel=0.03)


@pytest.mark.parametrize("size", [3, 5])
def test_the_slope_of_overdispersed_counts_in_small_groups_is_near_the_truth(size):
    rng, g = np.random.default_rng(0), np.arange(4000 * size) // size
    data = pd.DataFrame({"g": g, "x": rng.normal(size=len(g))})
    means = np.exp(rng.normal(size=4000)[g] + 0.8 * data.x)
    data["y"] = rng.poisson(means * rng.gamma(2, 0.5, len(g)))
    data = data[data.groupby("g").y.transform("sum") > 0]
    post = bs.fit("y ~ x", data, family="negative_binomial", always="C(g)")
    assert post.coefficients.loc["x", "lower"] < 0.8 < post.coefficients.loc["x", "upper"]


def test_a_small_shape_beside_pairs_and_the_long_tail_of_their_levels():
    """Given the shape κ, a pair's mean is κ times its total over a gamma of 2κ."""
    data = gamma_panel(300, 2).assign(y=np.random.default_rng(1).gamma(0.6, size=600))
    t, totals = np.linspace(-1.5, 0.5, 401), data.groupby("g").y.sum()
    logs = np.exp(t) * (np.log(data.y).sum() - 2 * np.log(totals).sum()) - t / 2 - np.exp(-t / 2)
    shape = np.exp(softmax(logs + 300 * (gammaln(2 * np.exp(t)) - 2 * gammaln(np.exp(t)))) @ t)

    post = bs.fit("y ~ x", data, family="gamma", always="C(g)", space=bs.spaces.Listed([[]]))
    stated = str(post).partition("The shape is about ")[2].split()[0]
    assert float(stated) == pytest.approx(shape, rel=0.02)
    exact = shape * totals[0] / stats.gamma.ppf([0.975, 0.025], 2 * shape)
    np.testing.assert_allclose(post.predict_interval(data[:1], kind="mean").iloc[0, 1:], exact, 0.1)


@pytest.mark.parametrize("prior", [bs.priors.GPrior(), bs.priors.HyperG()], ids=repr)
def test_absorbed_and_dense_effects_agree(prior, monkeypatch):
    """For the gamma, maximising over the effects and integrating give the slopes one density."""
    data, given = naive.simulate("gamma", 900, levels=20), {"always": "f", "prior": prior}
    fit = partial(bs.fit, "y ~ x0 + x1", data, **given, **naive.options("gamma"))
    absorbed = fit()
    monkeypatch.setattr(coordinates, "_MOST_DENSE_GROUPS", 20)
    gaps = (absorbed.coefficients - fit().coefficients).div(absorbed.coefficients["sd"], axis=0)
    assert gaps[["mean", "sd"]].abs().max(axis=None) < 0.05
    draws = absorbed.draws(20_000)
    np.testing.assert_allclose(draws.std(), absorbed.coefficients["sd"], rtol=0.03)
