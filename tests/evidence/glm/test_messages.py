"""What generalised linear models refuse, and what their summaries say."""

from functools import partial

import naive_glm as naive
import numpy as np
import pandas as pd
import pytest
from statsmodels.discrete.conditional_models import ConditionalLogit

import bayesift as bs


def summary(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(
    ("family", "value", "options", "message"),
    [
        ("poisson", -1, {}, "'y' is -1 in row 7.*whole numbers"),
        ("negative_binomial", 2.5, {}, "'y' is 2.5 in row 7.*offset"),
        ("gamma", 0, {}, "'y' is 0 in row 7.*above 0"),
        ("binomial", 3, {}, "'y' has 3 different values"),
        ("binomial", 9, {"trials": "size"}, "'y' must be a whole number of successes"),
        ("binomial", 1, {"weights": "size"}, "weights are precision weights"),
        ("poisson", 1, {"weights": "size"}, "weights are precision weights"),
        ("poisson", 1, {"prior": bs.priors.UnitInformation()}, "UnitInformation.*logit"),
        ("gamma", 1, {"prior": bs.priors.Independent(1.0)}, "only for Gaussian"),
    ],
)
def test_refusals(family, value, options, message):
    data = naive.simulate("poisson", rows=20).assign(y=[1.0, 2.0] * 10, size=3)
    data.loc[7, "y"] = value
    with pytest.raises(bs.InputError, match=message):
        bs.fit("y ~ x0", data, family=family, **options)


def test_a_quoted_value_is_not_said_to_be_in_every_row_at_fault():
    with pytest.raises(bs.InputError, match=r"is 0\.5 in row 1 \(the first of 2 at fault\)"):
        bs.fit("y ~ x", {"x": range(6), "y": [1, 0.5, 2, 2.5, 3, 1]}, family="poisson")


def test_unknown_link_and_impossible_new_response():
    with pytest.raises(bs.InputError, match="'logit', 'probit', 'cloglog'"):
        bs.families.Binomial("log")
    data = naive.simulate("poisson")
    with pytest.raises(bs.InputError, match=r"'y' is 0\.5"):
        bs.fit("y ~ x0", data, family="poisson").log_predictive_density(data.assign(y=0.5))


@pytest.mark.parametrize("kind", ["logit", "probit", "cloglog", "poisson", "negative_binomial"])
@pytest.mark.parametrize("prior", [bs.priors.BIC(), bs.priors.Robust()], ids=repr)
def test_separation_names_its_columns(kind, prior):
    data = naive.simulate(kind)
    data.loc[data.f == "l02", "y"] = 0
    with pytest.raises(bs.InputError, match=r"separation by 'f\[[^,]*l02\]', which.*GPrior"):
        bs.fit("y ~ x0 + f + x1", data, prior=prior, **naive.options(kind))
    assert "on one side only" in summary(bs.fit("y ~ x0 + f", data, **naive.options(kind)))


@pytest.mark.parametrize("kind", ["logit", "probit", "cloglog"])
def test_complete_separation_by_two_columns(kind):
    data = naive.simulate(kind).assign(y=lambda d: d.x0 > d.z)
    with pytest.raises(bs.InputError, match="separation by 'x0', 'z', which"):
        bs.fit("y ~ x0 + x1 + z", data, family=naive.FAMILIES[kind], prior=bs.priors.AIC())


@pytest.mark.parametrize("levels", [3, 20])
def test_separation_by_the_base(levels):
    data, given = naive.simulate("logit", rows=300, levels=levels), naive.options("logit")
    data.loc[data.f == "l01", "y"] = 0
    with pytest.raises(bs.InputError, match=rf"separation by 'f'.*1 of the {levels} levels"):
        bs.fit("y ~ x0", data, always="f", **given)
    post = bs.fit("y ~ x0", data, always="f", prior=bs.priors.UnitInformation(), **given)
    assert np.isfinite(post.coefficients).all(axis=None)


def noise(seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(30, 3)), columns=["x0", "x1", "y"])


@pytest.mark.parametrize("prior", [None, bs.priors.BIC()])
@pytest.mark.parametrize("weight", [1e-9, 1, 1e9])
def test_an_exact_gamma_fit_is_named(prior, weight):
    for seed in range(12):
        data = noise(seed).assign(y=lambda d: np.exp(d.x1), w=weight)
        with pytest.raises(bs.InputError, match="fitted exactly by 'x1'"):
            bs.fit("y ~ x0 + x1", data, family="gamma", prior=prior, weights="w")


@pytest.mark.parametrize("error", [1e-5, 1e-6, 1e-7])
def test_a_nearly_exact_gamma_fit_is_the_linear_fit_of_its_logarithm(error):
    for seed in range(12):
        data = noise(seed)
        data["y"] = np.exp(data.x1 + error * data.y)
        post = bs.fit("y ~ x0", data, family="gamma", prior=bs.priors.BIC(), always="x1")
        linear = bs.fit("log(y) ~ x0", data, prior=bs.priors.BIC(), always="x1")
        assert post.inclusion["x0"] == pytest.approx(linear.inclusion["x0"], abs=1e-4)
        assert "The shape is about" in summary(bs.fit("y ~ x0 + x1", data, family="gamma"))


def test_overdispersion_is_mentioned_only_when_it_is_there():
    wide, plain = (
        summary(bs.fit("y ~ x0 + x1", naive.simulate(kind), family="poisson", offset="o"))
        for kind in ("negative_binomial", "poisson")
    )
    assert "overdispersed" in wide
    assert "negative binomial" in wide
    assert "overdispersed" not in plain


@pytest.mark.parametrize("rate", [0.05, 0.3, 3])
def test_person_time_is_not_called_overdispersed(rate):
    rng = np.random.default_rng(0)
    x, end = rng.normal(size=1000), rng.uniform(1, 8, 1000)
    death = rng.exponential(1 / (rate * np.exp(0.5 * x)))
    data = {"x": x, "years": np.minimum(death, end), "died": 1 * (death < end)}
    post = bs.fit("died ~ x", data, family="poisson", offset="log(years)")
    assert "overdispersed" not in summary(post)


def test_follow_up_with_a_falling_rate_is_sent_to_a_term_for_time():
    rng = np.random.default_rng(0)
    death = rng.weibull(0.4, 2000)
    data = {"x": rng.normal(size=2000), "years": death.clip(max=2), "died": 1 * (death < 2)}
    text = summary(bs.fit("died ~ x", data, family="poisson", offset="log(years)"))
    assert "add a term for time" in text
    assert "negative binomial" not in text


@pytest.mark.parametrize("kind", ["gamma", "negative_binomial"])
def test_a_longer_tail_than_the_shape_allows_is_mentioned(kind):
    data = naive.simulate(kind, rows=1000)
    assert "overdispersed" not in summary(bs.fit("y ~ x0 + x1", data, **naive.options(kind)))
    data.loc[:9, "y"] = 300
    assert "overdispersed" in summary(bs.fit("y ~ x0 + x1", data, **naive.options(kind)))


def test_matched_pairs_are_sent_to_the_conditional_likelihood():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"pair": np.repeat(range(300), 2), "case": [0, 1] * 300})
    data["x"] = rng.normal(size=600) + 0.7 * data.case
    fit = partial(bs.fit, "case ~ x", data, always="C(pair)")
    assert "strata(column)" in summary(fit(family=bs.families.Binomial("probit")))
    few = bs.fit("case ~ x", data[:40], always="C(pair, Sum)", family="binomial")
    assert "Conditional logistic regression on 40" in summary(few)
    conditional = ConditionalLogit(data.case, data[["x"]], groups=data.pair).fit()
    found = fit(family="binomial").coefficients.loc["x", ["mean", "sd"]]
    np.testing.assert_allclose(found, [conditional.params.x, conditional.bse.x], rtol=0.02)


def test_large_groups_of_binary_rows_get_no_warning():
    data = naive.simulate("logit", rows=400, levels=20)
    assert "observations for each column" not in summary(
        bs.fit("y ~ x0", data, always="f", **naive.options("logit"))
    )


def test_rare_events_can_be_overdispersed():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=3000), "y": rng.poisson(rng.gamma(0.1, 1, 3000))}
    assert "overdispersed" in summary(bs.fit("y ~ x", data, family="poisson"))


def test_ratios_are_labelled():
    post = bs.fit("type ~ glu + age + bp", bs.datasets.load("pima"), family="binomial", event="No")
    text, row = summary(post), post.coefficients.loc["bp"]
    assert "type = No" in text
    ratios = text[text.index("Odds ratios") :]
    assert "averaged 2.5% 97.5% if included" in ratios
    cells = ratios[ratios.index(" bp ") :].split()
    expected = np.exp([row["mean"], row["mean_if_included"]])
    np.testing.assert_allclose([float(cells[1]), float(cells[4])], expected, rtol=1e-3)
    assert "odds ratio 2.5%" in summary(post.highest_model)
    probit = bs.fit("type ~ glu", bs.datasets.load("pima"), family=bs.families.Binomial("probit"))
    assert "ratio" not in summary(probit)


def test_a_sure_ratio_near_one_keeps_its_digits():
    pima = bs.datasets.load("pima")
    model = bs.fit("type ~ glu", pima.assign(glu=pima["glu"] * 1000), family="binomial").best_model
    shown = summary(model).rpartition(" glu ")[2].split()[:3]
    expected = model.coefficients.loc["glu", ["mean", "lower", "upper"]]
    np.testing.assert_allclose(np.log(np.array(shown, float)), expected, rtol=0.05)
