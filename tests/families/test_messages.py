"""What generalised linear models refuse, and what their summaries say."""

import naive_glm as naive
import numpy as np
import pytest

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


def test_an_exact_gamma_fit_is_named():
    data = naive.simulate("gamma").assign(y=lambda d: np.exp(d.x1))
    with pytest.raises(bs.InputError, match="fitted exactly by 'x1'"):
        bs.fit("y ~ x0 + x1", data, family="gamma", prior=bs.priors.BIC())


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
