"""Generalised linear models at rows where the linear predictor is all but unknown."""

import naive_glm as naive
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayesift as bs


@pytest.fixture(scope="module")
def saturated():
    """A Poisson fit with 10 columns on 12 rows, new rows like them, and the largest count."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 10))).add_prefix("x")
    y = rng.poisson(np.exp(0.5 + 0.6 * data["x0"]))
    priors = {"prior": bs.priors.GPrior(), "model_prior": bs.model_priors.BetaBinomial()}
    post = bs.fit("y ~ .", data.assign(y=y)[:12], family="poisson", **priors)
    return post, data[12:], y[:12].max()


def cut(draws, highest):
    return np.minimum(draws, 10 * np.maximum(np.quantile(draws, 0.975, axis=0), highest))


def drawn_means(post, rows):
    return np.exp(post.draws(50_000).to_numpy() @ np.column_stack([np.ones(len(rows)), rows]).T)


def test_nearly_saturated_models_do_not_run_away_with_a_prediction(saturated):
    post, new, highest = saturated
    drawn = drawn_means(post, new)
    assert (drawn.mean(axis=0) > 100 * cut(drawn, highest).mean(axis=0)).sum() >= 3
    np.testing.assert_allclose(post.predict(new), cut(drawn, highest).mean(axis=0), rtol=0.35)


def test_nor_with_a_ratio(saturated):
    post, new, highest = saturated
    drawn = drawn_means(post, new)
    a, b = drawn.mean(axis=0).argmax(), drawn.mean(axis=0).argmin()
    found = post.contrast(new.iloc[[a]], new.iloc[[b]], scale="ratio")
    expected = np.mean(cut(drawn[:, a] / drawn[:, b], highest / np.median(drawn[:, b])))
    assert found["mean"] == pytest.approx(expected, rel=0.2)


@pytest.fixture(scope="module")
def doubtful():
    """A Poisson fit in which x1 is improbable, but makes the mean wild at a far row."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(20, 4))).add_prefix("x")
    data["dose"] = rng.integers(0, 2, 20)
    data["y"] = rng.poisson(np.exp(0.3 * data.x0 + 0.7 * data.dose))
    return bs.fit("y ~ .", data, family="poisson", always="dose"), data[:1]


@pytest.mark.parametrize("far", [30, 999, 99999])
def test_a_far_row_has_the_ratio_1_to_itself(doubtful, far):
    post, row = doubtful[0], doubtful[1].assign(x1=far)
    assert post.contrast(row, row, scale="ratio").tolist() == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("far", [999, 99999])
def test_an_improbable_tail_leaves_the_limits_of_a_count_alone(doubtful, far):
    post, row = doubtful[0], doubtful[1].assign(x1=far)
    draws = post.draws(100_000)
    predictors = draws @ row.assign(Intercept=1).iloc[0][draws.columns]
    counts = np.random.default_rng(0).poisson(np.exp(predictors.clip(upper=40)))
    mean, lower, upper = post.predict_interval(row).iloc[0]
    assert [lower, upper] == np.quantile(counts, [0.025, 0.975]).tolist()
    assert lower < mean < upper


def test_a_large_effect_of_an_improbable_term_stands_if_the_data_show_it():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.poisson(0.01, 2000), "rare": 0})
    data.loc[0] = 1
    prior = bs.model_priors.Bernoulli(0.1)
    post = bs.fit("y ~ rare", data, family="poisson", prior=bs.priors.GPrior(), model_prior=prior)
    models = [post.model([]), post.model(["rare"])]
    means = np.array([model.predict(data[:1])[0] for model in models])
    whole = means @ [model.probability for model in models]
    assert post.inclusion["rare"] < 0.025
    assert whole > 1.5 * means[0]
    assert post.predict(data[:1])[0] == pytest.approx(whole, rel=0.02)
    ratio = post.contrast(data[:1], data[1:2], scale="ratio")["mean"]
    assert ratio == pytest.approx(whole / means[0], rel=0.1)


def far_row(kind, sd):
    """A model, a row where its linear predictor has about that sd, and the predictor's law."""
    data = naive.simulate(kind, rows=400)
    model = bs.fit("y ~ x0 + x1", data, **naive.options(kind)).model(["x0", "x1"])
    fit = naive.under_g_prior(kind, data, ["x0", "x1"])[0]
    mode, covariance = fit.mode[fit.lead :], np.linalg.inv(fit.information)[fit.lead :, fit.lead :]
    along = np.array([0, mode[2], -mode[1]])  # The predictor's mean does not change that way.
    row = [1, 0, 0] + along * sd / np.sqrt(along @ covariance @ along)
    law = stats.norm(row @ mode, np.sqrt(row @ covariance @ row))
    return model, pd.DataFrame({"x0": [row[1]], "x1": row[2], "o": 0, "size": 1}), law


@pytest.mark.parametrize("sd", [1, 2, 3, 6])
def test_a_lognormal_mean_stands_until_it_reaches_its_ceiling(sd):
    model, row, law = far_row("poisson", sd)
    data = naive.simulate("poisson", rows=400)
    top = np.log(10) + max(law.ppf(0.975), np.log((data["y"] / np.exp(data["o"])).max()))
    rest = law.expect(np.exp, lb=law.ppf(1e-9), ub=top) + law.sf(top) * np.exp(top)
    whole = np.exp(law.mean() + law.var() / 2)
    assert (whole < 1.1 * rest) == (sd < 3)
    assert model.predict(row)[0] == pytest.approx(min(whole, 1.1 * rest), rel=1e-3)


def test_far_predictions_rise_steadily_and_the_chosen_model_agrees():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=40), "z": rng.normal(size=40)})
    post = bs.fit("y ~ .", data.assign(y=rng.poisson(np.exp(0.3 + 0.9 * data.x))), family="poisson")
    new = pd.DataFrame({"x": np.arange(0, 60, 0.25), "z": 0})
    assert post.predict(new).is_monotonic_increasing
    for at in (new[100:101], new[-1:]):
        models = [post.model(terms) for terms in post.models["terms"]]
        nearest = min(models, key=lambda model: abs(model.predict(at) - post.predict(at)).item())
        assert post.choose("squared", at=at).terms == nearest.terms


@pytest.mark.parametrize("sd", [300, 1e5])
@pytest.mark.parametrize("y", [0, 1])
@pytest.mark.parametrize("kind", ["cloglog", "poisson"])
def test_a_density_under_a_vast_sd_matches_a_fine_sum(kind, y, sd):
    model, row, law = far_row(kind, sd)
    eta = np.linspace(-40, 6, 20_001)
    logs = naive.log_probability(kind, y, eta, 1, 1) + law.logpdf(eta)
    beyond = law.sf(6) * (kind == "cloglog") if y else law.cdf(-40)
    expected = np.log(np.exp(logsumexp(logs)) * (eta[1] - eta[0]) + beyond)
    assert model.log_predictive_density(row.assign(y=y))[0] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("kind", ["negative_binomial", "gamma"])
def test_limits_and_densities_stay_in_range_at_a_missing_value_code(kind):
    post = bs.fit("y ~ x0 + x1", naive.simulate(kind, rows=400), **naive.options(kind))
    new = pd.DataFrame({"x0": [-9999, -999, 999, 9999], "x1": 0, "o": 0, "size": 1, "y": 1})
    limits = post.predict_interval(new)
    assert (limits["lower"] <= limits["upper"]).all()
    assert post.log_predictive_density(new).between(-1e300, 0).all()
