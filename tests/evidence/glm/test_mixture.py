"""Predictions of generalised linear models, against sums over the posterior."""

import pickle

import naive_glm as naive
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import bayesift as bs
from bayesift.evidence.glm import linear, mixture, responses


@pytest.mark.parametrize("kind", naive.FAMILIES)
def test_one_model_against_its_normal_posterior(kind):
    data = naive.simulate(kind, rows=400)
    model = bs.fit("y ~ x0 + x1", data, **naive.options(kind)).model(["x0", "x1"])
    fit = naive.under_g_prior(kind, data, ["x0", "x1"])[0]
    rng, new = np.random.default_rng(0), data[:6]
    theta = rng.multivariate_normal(fit.mode, np.linalg.inv(fit.information), 20_000)
    eta = theta[:, fit.lead :] @ fit.x[:6].T + new.o.to_numpy()
    shape, size, means = np.exp(theta[:, :1]), new["size"].to_numpy(), naive.mean_of(kind, eta)

    np.testing.assert_allclose(model.predict(new), means.mean(axis=0), rtol=3e-3)
    limits = model.predict_interval(new, 0.9, "mean")[["lower", "upper"]]
    np.testing.assert_allclose(limits, np.quantile(means, [0.05, 0.95], axis=0).T, rtol=0.01)
    density = np.exp(naive.log_probability(kind, new.y.to_numpy(), eta, shape, size)).mean(axis=0)
    np.testing.assert_allclose(model.log_predictive_density(new), np.log(density), atol=0.01)

    predictive, trials = (
        naive.distribution(kind, eta, shape, size),
        size ** (kind in naive.BINOMIAL),
    )
    limits = model.predict_interval(new, 0.9, "observation")
    for limit, tail in ((limits["lower"] * trials, 0.05), (limits["upper"] * trials, 0.95)):
        below = limit.to_numpy() - (kind != "gamma")
        assert np.all(predictive.cdf(limit.to_numpy() + 1e-9).mean(axis=0) > tail - 2e-3)
        assert np.all(predictive.cdf(below + 1e-9).mean(axis=0) < tail + 2e-3)

    outcomes, weights = model._distribution.mixture.quadrature(model._rows(new))
    np.testing.assert_allclose((outcomes * weights).sum(axis=1), model.predict(new) * trials, 2e-3)
    copy = pickle.loads(pickle.dumps(model))
    pd.testing.assert_series_equal(copy.predict(new), model.predict(new))


def test_the_average_weighs_the_models_and_survives_thinning(monkeypatch):
    data, given = naive.simulate("poisson", rows=60), naive.options("poisson")
    post = bs.fit("y ~ x0 + x1 + x2 + z + f", data, **given)
    models = [post.model(terms) for terms in post.models["terms"]]
    np.testing.assert_allclose(post.predict(), sum(m.probability * m.predict() for m in models))
    density = sum(m.probability * np.exp(m.log_predictive_density(data)) for m in models)
    np.testing.assert_allclose(post.log_predictive_density(data), np.log(density), atol=1e-8)
    monkeypatch.setattr(linear, "_MOST_MODELS", 16)
    thinned = bs.fit("y ~ x0 + x1 + x2 + z + f", data, **given).log_predictive_density(data)
    np.testing.assert_allclose(thinned, np.log(density), atol=0.02)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_pooling_many_normals_changes_no_prediction(family, monkeypatch):
    """The twin takes each normal on its own, with a long rule."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((3000, 7))).add_prefix("x")
    data["y"] = rng.negative_binomial(50, 50 / (50 + np.exp(1 + 0.3 * data.x0 + 0.03 * data.x1)))
    post, new = bs.fit("y ~ .", data, family=family, errors="classical"), data[:200]

    def answers():
        cdf = post._distribution.mixture.predictive(post._rows(new), "observation").cdf
        return post.predict(new), cdf(new.y.to_numpy()), post.log_predictive_density(new)

    quick = answers()
    monkeypatch.setattr(mixture, "_NARROW", 0.0)
    monkeypatch.setattr(responses, "_FEW_NORMALS", 10**6)
    monkeypatch.setattr(responses, "_RULES", ((np.inf, 20),))
    for found, expected, error in zip(quick, answers(), (1e-5, 3e-5, 1e-4), strict=True):
        np.testing.assert_allclose(found, expected, atol=error)


def rare_events(events):
    """2,000 rows in equal levels, with so many events at each."""
    size = 2000 // len(events)
    y = np.concatenate([np.arange(size) < count for count in events])
    return pd.DataFrame({"y": 1 * y, "f": np.repeat(list("abcd")[: len(events)], size)})


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("events", [(5, 0), (0, 5), (3, 2, 0), (5, 0, 0)], ids=str)
def test_a_level_with_no_events_against_quadrature(family, events):
    data, size, rate = rare_events(events), 2000 // len(events), 5 / 2000
    axis = np.concatenate([np.arange(-250, -20, 5.0), np.arange(-20, 0, 0.4)])
    eta = np.stack(np.meshgrid(*[axis] * len(events), indexing="ij"))
    counts = np.reshape(events, [-1] + [1] * len(events))
    is_binomial = family == "binomial"
    logs = counts * eta - size * (np.logaddexp(0, eta) if is_binomial else np.exp(eta))
    precision = size * rate * (1 - rate * is_binomial) / 2000
    logs += np.log(np.meshgrid(*[np.gradient(axis)] * len(events), indexing="ij"))
    mass = softmax((logs - precision / 2 * (eta - eta.mean(axis=0)) ** 2).sum(axis=0))
    means = ((expit if is_binomial else np.exp)(eta) * mass).reshape(len(events), -1).sum(axis=1)

    model = bs.fit("y ~ f", data, family=family, prior=bs.priors.GPrior()).model(["f"])
    new = data.drop_duplicates("f")
    found = model.predict_interval(new, kind="mean")
    np.testing.assert_allclose(found["mean"], means, rtol=0.3)
    empty = events.index(0)
    cdf = np.moveaxis(mass, empty, 0).reshape(len(axis), -1).sum(axis=1).cumsum()
    upper = np.interp(0.975, cdf, axis + np.gradient(axis) / 2)
    assert np.log(found["upper"].iloc[empty]) == pytest.approx(upper, abs=0.5)
    draws = model.draws(100_000).to_numpy()
    drawn = np.exp(draws[:, 0] + draws[:, empty] * (empty > 0))
    assert drawn.mean() == pytest.approx(means[empty], rel=0.3)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_row_at_two_levels_with_no_events(family):
    data = rare_events((6, 0)).assign(g=np.tile(list("u" * 500 + "v" * 500), 2))
    model = bs.fit("y ~ f + g", data, family=family, prior=bs.priors.GPrior()).model(["f", "g"])
    none, one, both = model.predict({"f": ["a", "b", "b"], "g": ["u", "u", "v"]})
    assert none == pytest.approx(6 / 500, rel=0.15)
    assert both < one / 10 < none / 100


@pytest.mark.parametrize("kind", ["logit", "probit", "cloglog"])
def test_complete_separation(kind):
    data = naive.simulate(kind, rows=100).assign(y=lambda d: d.x0 > 0)
    post = bs.fit("y ~ x0 + x1 + x2 + z", data, family=naive.FAMILIES[kind])
    assert post.inclusion["x0"] > 0.999
    assert np.isfinite(post.coefficients).all(axis=None)
    assert post.coefficients.loc["x0", "lower"] > 0
    limits = post.predict_interval()
    assert ((limits >= 0) & (limits <= 1)).all(axis=None)
    assert ((limits["mean"] > 0.5) == data.y)[data.x0.abs() > 0.2].all()

    fit = naive.under_g_prior(kind, data.assign(y=1 * data.y, o=0.0, size=1), ["x0"])[0]
    theta, logs = fit.grid(61, 9)
    exact = softmax(logs) @ naive.mean_of(kind, fit.eta(theta))
    np.testing.assert_allclose(post.model(["x0"]).predict(), exact, atol=0.03)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts_in_the_millions(family):
    data = naive.simulate("poisson", rows=600)
    truth = np.exp(15 + 0.5 * data.x0 - 0.3 * data.x1)
    data["y"] = np.random.default_rng(2).poisson(truth)
    post, new = bs.fit("y ~ x0 + x1 + x2 + z", data[:300], family=family), data[300:]
    assert post.inclusion[["x0", "x1"]].min() > 0.999
    assert post.inclusion[["x2", "z"]].max() < 0.2
    limits = post.predict_interval(new)
    assert 0.92 < new.y.between(limits["lower"], limits["upper"]).mean() < 0.98
    limits = post.predict_interval(new, kind="mean")
    assert truth[300:].between(limits["lower"], limits["upper"]).mean() > 0.9
    expected = naive.log_probability("poisson", new.y, np.log(truth[300:])).mean()
    assert post.log_predictive_density(new).mean() == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    "prior", [bs.priors.GPrior(), bs.priors.BIC(), bs.priors.Robust()], ids=repr
)
@pytest.mark.parametrize("seed", range(4))
def test_negative_binomial_on_poisson_counts(prior, seed):
    data = naive.simulate("poisson", rows=400, seed=seed)
    poisson, wider = (
        bs.fit("y ~ x0 + x1 + x2 + z", data, family=family, prior=prior, offset="o")
        for family in ("poisson", "negative_binomial")
    )
    assert wider.highest_model.terms == poisson.highest_model.terms
    np.testing.assert_allclose(wider.predict(), poisson.predict(), rtol=0.05)
    densities = [post.log_predictive_density(data).mean() for post in (wider, poisson)]
    assert densities[0] == pytest.approx(densities[1], abs=0.01)


def test_fixed_effects_reproduce_their_groups_totals():
    data = naive.simulate("poisson", rows=120, levels=40).assign(y=lambda d: d.y + 1)
    post = bs.fit("y ~ x0 + x1", data, family="poisson", always="f")
    np.testing.assert_allclose(
        post.predict().groupby(data.f).sum(), data.groupby("f").y.sum(), 0.01
    )
    assert post.choose("log").terms == post.best_model.terms


@pytest.mark.parametrize("scale", [1e8, 1e12, 1e15])
def test_a_negative_binomial_of_vast_counts_is_a_gamma(scale):
    data = naive.simulate("gamma", rows=60).assign(y=lambda d: np.round(scale * d.y))
    counts, amounts = (
        bs.fit("y ~ x0 + x1 + x2", data, family=family) for family in ("negative_binomial", "gamma")
    )
    np.testing.assert_allclose(counts.inclusion, amounts.inclusion, atol=1e-6)
    pd.testing.assert_frame_equal(counts.predict_interval(), amounts.predict_interval(), rtol=1e-5)


@pytest.mark.parametrize("kind", naive.BINOMIAL)
def test_no_limit_exceeds_the_trials(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    data = pd.DataFrame({"x": x, "y": rng.random(300) < naive.mean_of(kind, 2 * x)})
    post = bs.fit("y ~ x", data, family=naive.FAMILIES[kind])
    limits = post.predict_interval({"x": np.linspace(0, 12, 300)}, kind="observation")
    assert (limits["upper"] == 1).all()


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_limits_of_small_and_large_counts_are_where_their_probabilities_add_up(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(1.5 + x) * rng.gamma(8, 1 / 8, 400))})
    post = bs.fit("y ~ x", data, family=family)
    new, counts = np.linspace(-3, 2.6, 15), np.arange(200)
    grid = {"x": np.repeat(new, len(counts)), "y": np.tile(counts, len(new))}
    cdf = np.exp(post.log_predictive_density(grid).to_numpy()).reshape(len(new), -1).cumsum(axis=1)
    limits = post.predict_interval({"x": new})
    assert limits["lower"].tolist() == (cdf < 0.025).sum(axis=1).tolist()
    assert limits["upper"].tolist() == (cdf < 0.975).sum(axis=1).tolist()
    assert limits["upper"].min() < 5 < 50 < limits["upper"].max()
