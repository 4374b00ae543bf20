"""Posteriors that fill a cone, against importance sampling and the totals that they must keep."""

import naive_glm as naive
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import bayesift as bs
from bayesift.evidence.glm import samplers
from bayesift.priors import GPrior, Robust

SPLINES = ["bs(a, df=6)", "cr(a, df=4, constraints='center')"]


def steep_counts(seed, events=8):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    return data.assign(y=rng.multinomial(events, softmax(2 * data.a)))


@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize("spline", SPLINES)
@pytest.mark.parametrize("seed", range(3))
def test_predictions_add_up_to_the_events(family, spline, seed):
    """Under a canonical link and a flat intercept, those of the exact posterior do so exactly."""
    data = steep_counts(seed)
    data["y"] = data.y.clip(0, 1) if family != "poisson" else data.y
    post = bs.fit(f"y ~ {spline} + b", data, family=family)
    for each in (post, post.model(post.inclusion.index[:1])):
        assert each.predict().sum() == pytest.approx(data.y.sum(), rel=0.2)
    assert post.models["risk"].max() < data.y.sum() ** 2
    mean, lower, upper = post.contrast(data[data.a < -1], data[data.a > 1])
    assert lower < mean < upper


def test_a_mixture_of_g_priors_keeps_the_total_too():
    data = steep_counts(0, events=25)
    post = bs.fit(f"y ~ {SPLINES[1]} + b", data, family="poisson", prior=Robust())
    assert post.predict().sum() == pytest.approx(25, rel=0.05)


@pytest.mark.parametrize("family", ["gamma", "negative_binomial"])
def test_a_small_shape_leaves_predictions_finite(family):
    """At a spline's end, the posterior mean of the mean response is then all but infinite."""
    rng = np.random.default_rng(0)
    data = steep_counts(0).assign(y=np.ceil(rng.gamma(0.15, 1e6, 300)))
    model = bs.fit(f"y ~ {SPLINES[0]}", data, family=family).model(SPLINES[:1])
    assert model.predict().sum() == pytest.approx(data.y.sum(), rel=0.3)


def test_an_improbable_spline_has_the_moments_of_its_draws():
    data = steep_counts(1)
    rare = bs.model_priors.Bernoulli(2e-3)
    post = bs.fit(f"y ~ {SPLINES[0]}", data, family="poisson", prior=GPrior(), model_prior=rare)
    assert 1e-4 < post.inclusion.iloc[0] < 0.01
    np.testing.assert_allclose(post.coefficients["sd"], post.draws(400_000).std(), rtol=0.06)


@pytest.mark.parametrize("kind", ["logit", "poisson"])
def test_one_event_against_importance_sampling(kind):
    terms = ["x0", "x1", "x2"]
    data = naive.simulate("poisson", rows=60).assign(o=0.0)
    data["y"] = 1 * (data.x0 == data.x0.max())
    fit = naive.under_g_prior(kind, data, terms)[0]
    theta, weights = fit.importance_sample()
    mean, sd = weights @ theta, np.sqrt(np.diag(np.cov(theta.T, aweights=weights)))
    limits = np.quantile(theta, [0.025, 0.975], axis=0, weights=weights, method="inverted_cdf")

    only = bs.spaces.Listed([terms])
    post = bs.fit("y ~ x0 + x1 + x2", data, family=naive.FAMILIES[kind], space=only)
    for each in (post, post.model(terms)):
        table, draws = each.coefficients, each.draws(20_000)
        assert np.abs((table["mean"] - mean) / sd).max() < 0.15
        assert np.abs((draws.mean() - mean) / sd).max() < 0.15
        assert np.abs((table[["lower", "upper"]].to_numpy().T - limits) / sd).max() < 0.35
        np.testing.assert_allclose(table["sd"], sd, rtol=0.1)
        exact = weights @ naive.mean_of(kind, fit.eta(theta).clip(max=30))
        assert np.abs(each.predict() - exact).sum() < 0.1
    event = data.y.argmax()
    density = weights @ np.exp(
        naive.log_probability(kind, 1, fit.eta(theta)[:, event].clip(max=30))
    )
    assert post.log_predictive_density(data)[event] == pytest.approx(np.log(density), abs=0.07)


def spread_against_importance_sampling(kind, data, terms, g="n"):
    """The ratios of the coefficients' sds to the exact ones, and the means' errors in sds."""
    fit = naive.under_g_prior(kind, data, terms, g=g)[0]
    theta, weights = fit.importance_sample()
    sd = np.sqrt(np.diag(np.cov(theta.T, aweights=weights)))
    formula, only = "y ~ " + " + ".join(terms), bs.spaces.Listed([terms])
    family, prior = naive.FAMILIES[kind], GPrior(g)
    table = bs.fit(formula, data, family=family, prior=prior, space=only).coefficients
    return table["sd"] / sd, (table["mean"] - weights @ theta) / sd


def test_one_event_to_a_column_keeps_its_spread():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 8))).add_prefix("x")
    terms, data = list(data), data.assign(y=1 * (data.index < 8), o=0.0, size=1)
    ratios, errors = spread_against_importance_sampling("poisson", data, terms)
    np.testing.assert_allclose(ratios, 1, atol=0.06)
    assert errors.abs().max() < 0.1


def test_a_table_with_more_walls_than_axes():
    """One level has no events and one almost only events, and two columns rest on both."""
    data = pd.DataFrame({"f": np.repeat(list("abcd"), 4), "h": np.tile(list("uvwx"), 4)})
    data = data.assign(y=[0, 5, 0, 0, 9, 10, 10, 10, 0, 2, 0, 0, 0, 0, 0, 0], size=10)
    options = {"family": naive.FAMILIES["probit"], "trials": "size", "prior": GPrior(1e4)}
    model = bs.fit("y ~ f + h", data, **options).model(["f", "h"])
    # From a separate Hamiltonian Monte Carlo sampler.
    assert model.coefficients.loc["h[T.w]", "positive"] == pytest.approx(0.989, abs=0.01)
    assert model.coefficients.loc["h[T.w]", "lower"] == pytest.approx(0.53, abs=0.5)


def test_overlapping_empty_levels_are_drawn_among_many_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(1.0 * (rng.random((400, 3)) < 0.3)).add_prefix("x")
    terms, is_open = list(data), data.sum(axis=1) == 0
    data = data.assign(y=1 * (is_open & (is_open.cumsum() <= 20)), o=0.0, size=1)
    ratios, errors = spread_against_importance_sampling("poisson", data, terms, g=1e4)
    np.testing.assert_allclose(ratios, 1, atol=0.1)
    assert errors.abs().max() < 0.1


def test_draws_depend_on_the_seed_and_not_on_the_units(tmp_path):
    data, formula = steep_counts(1), f"y ~ {SPLINES[0]} + b"
    post, rescaled, other = (
        bs.fit(formula, table, family="poisson", prior=GPrior(), seed=seed)
        for table, seed in [(data, 0), (data.assign(b=1e6 * data.b + 5), 0), (data, 1)]
    )
    post.save(tmp_path / "result")
    assert bs.load(tmp_path / "result").predict().equals(post.predict())
    np.testing.assert_allclose(rescaled.predict(), post.predict(), atol=1e-4)
    assert 0 < np.abs(other.predict() - post.predict()).sum() < 0.1 * data.y.sum()
    assert post.best_model.risk == pytest.approx(post.models["risk"].min())


def few_events(events, columns, rows=100, steepness=1.0):
    """The events favour a high x0 + x1. A vast steepness separates them from the rest."""
    rng = np.random.default_rng(events)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    ranks = (steepness * (data.x0 + data.x1) + rng.gumbel(size=rows)).rank()
    return data.assign(y=1 * (ranks > rows - events), o=0.0, size=1)


@pytest.mark.parametrize(
    ("kind", "g"),
    [("logit", "effective"), ("logit", "n"), ("probit", "effective"), ("poisson", "n")],
)
@pytest.mark.parametrize(
    ("events", "steepness"), [(2, 1), (5, 1), (10, 2), (20, 1), (3, 1e6), (20, 1e6), (50, 1e6)]
)
def test_predictions_above_a_thousandth_are_within_a_tenth(events, steepness, kind, g):
    data = few_events(events, 3, steepness=steepness)
    post = bs.fit("y ~ x0 + x1 + x2", data, family=naive.FAMILIES[kind], prior=GPrior(g))
    total = 0
    for terms, probability in post.models[["terms", "probability"]].to_numpy():
        fit = naive.under_g_prior(kind, data, terms, g=g)[0]
        exact = naive.exact_means(fit, int(2000 + 1e5 * probability))
        total += probability * exact
        if probability > 0.3:
            found = post.model(terms).predict()
            np.testing.assert_allclose(found[exact > 1e-3], exact[exact > 1e-3], rtol=0.1)
    np.testing.assert_allclose(post.predict()[total > 1e-3], total[total > 1e-3], rtol=0.1)


def test_chains_take_over_where_importance_sampling_fails(monkeypatch):
    data, terms = few_events(5, 4), ["x0", "x1", "x2", "x3"]
    monkeypatch.setattr(samplers, "_POOR_SHARE", 1.0)
    ratios, errors = spread_against_importance_sampling("logit", data, terms)
    np.testing.assert_allclose(ratios, 1, atol=0.05)
    assert errors.abs().max() < 0.07


def test_many_columns_under_separation_keep_their_score_at_zero():
    """Under the exact posterior, the likelihood's mean pull on the slopes is the prior's."""
    data = few_events(20, 40, rows=150).drop(columns=["o", "size"])
    terms, prior = list(data.columns[:40]), GPrior(1500)
    post = bs.fit("y ~ .", data, family="binomial", prior=prior, space=bs.spaces.Listed([terms]))
    x = data[terms] - data[terms].mean()
    pull = data.y.var(ddof=0) / 1500 * x.T @ x @ post.coefficients["mean"][terms]
    assert post.predict().sum() == pytest.approx(20, rel=0.02)
    assert np.linalg.norm(x.T @ (data.y - post.predict()) - pull) < 0.15 * np.linalg.norm(pull)


def test_threads_change_no_draw():
    one, two = (
        bs.fit("y ~ x0 + x1 + x2", few_events(5, 3), family="binomial", threads=threads)
        for threads in (1, 2)
    )
    pd.testing.assert_frame_equal(one.predict_interval(), two.predict_interval(), check_exact=True)
    pd.testing.assert_frame_equal(one.models, two.models, check_exact=True)
