"""Conditional logistic regression as a user meets it."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from survival_samples import fit, panel

import bayesift as bs

FORMULA = "y ~ a + b + c"


def binomial(data, more="", **options):
    return bs.fit(FORMULA + more, data, **{"family": "binomial", "always": "C(group)"} | options)


def test_a_factor_with_few_rows_to_a_level_is_taken_as_strata():
    data = panel(0, size=3)
    post, asked = binomial(data), binomial(data, " + strata(group)", always=())
    pd.testing.assert_frame_equal(post.coefficients, asked.coefficients)
    assert list(post.coefficients.index) == ["a", "b", "c"]
    text = " ".join(str(post).split())
    assert "Conditional logistic regression" in text
    assert "few rows to a level of 'group'" in text
    assert "C(group)[T.1]" in binomial(panel(0, 12, 40)).coefficients.index


def test_pairs_no_longer_double_the_coefficient():
    samples = [
        each[each.groupby("group").y.transform("sum") == 1]
        for each in (panel(seed, 400) for seed in range(12))
    ]
    posts = [binomial(each) for each in samples]
    assert np.mean([each.coefficients["mean"]["a"] for each in posts]) == pytest.approx(
        0.7, rel=0.1
    )
    plain = binomial(samples[0], family=bs.families.Binomial(conditional=False))
    assert plain.coefficients["mean"]["a"] > 1.8 * posts[0].coefficients["mean"]["a"]


def test_strata_may_be_crossed_and_rows_grouped():
    data = panel(1, 60, 6).round().assign(row=lambda d: d.group // 6, column=lambda d: d.group % 6)
    expected = binomial(data).inclusion
    for more in (" + strata(row, column)", " + strata(row) + strata(C(column))"):
        np.testing.assert_allclose(binomial(data, more, always=()).inclusion, expected, atol=1e-9)
    np.testing.assert_allclose(
        binomial(data, always="C(row):C(column)").inclusion, expected, atol=1e-9
    )
    cells = data.groupby(["group", "a", "b", "c"]).y.agg(y="sum", n="size").reset_index()
    np.testing.assert_allclose(binomial(cells, trials="n").inclusion, expected, atol=1e-9)
    counted = data.value_counts().reset_index()
    np.testing.assert_allclose(
        binomial(counted, frequencies="count").inclusion, expected, atol=1e-9
    )


def test_probabilities_keep_each_sets_number_of_cases(tmp_path):
    data = panel(2, 100, 4)
    post, cases = binomial(data), data.groupby("group").y.sum()
    table = post.predict_interval()
    expected = cases.replace({0: 0.4, 4: 3.6})  # with half a row more of each outcome
    np.testing.assert_allclose(table["mean"].groupby(data.group).sum(), expected, atol=1e-6)
    assert ((table.lower < table["mean"]) & (table["mean"] < table.upper)).all()
    odds = special.logit(post.predict(data[:1].assign(a=1))) - special.logit(
        post.predict(data[:1].assign(a=0))
    )
    assert odds[0] == pytest.approx(post.coefficients["mean"]["a"])
    np.testing.assert_allclose(np.exp(post.log_predictive_density(data.assign(y=1))), table["mean"])
    assert post.predict(data.assign(group=-1)).sum() == pytest.approx(data.y.sum())
    ratio = post.model("a").contrast(data[:1].assign(a=1), data[:1].assign(a=0), "odds_ratio")
    limits = np.exp(post.model("a").coefficients.loc["a", ["lower", "upper"]])
    np.testing.assert_allclose(ratio[1:], limits, rtol=0.01)
    risks = [((post.model(m).predict() - table["mean"]) ** 2).sum() for m in post.models["terms"]]
    np.testing.assert_allclose(post.models["risk"], risks, rtol=1e-4)
    assert post.choose("log").terms == post.recommended_model.terms == ("a",)
    post.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(bs.load(tmp_path / "fit").predict_interval(), table)
    post.report(tmp_path / "fit.html")


@pytest.mark.parametrize("size", [2, 5])
def test_separation_is_finite(size):
    post = binomial(panel(0, 100, size).assign(c=lambda d: d.y + d.c / 9))
    assert post.inclusion["c"] > 0.999
    assert np.isfinite(post.coefficients).all(axis=None)
    assert np.isfinite(post.predict_interval()).all(axis=None)
    with pytest.raises(bs.InputError, match="separation by 'c'"):
        binomial(panel(0, 40, size).assign(c=lambda d: d.y), prior=bs.priors.BIC())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": lambda d: d.group % 2}, {}, "No stratum has both outcomes"),
        ({}, {"family": bs.families.Binomial("probit")}, "needs the logit link"),
        ({}, {"family": "poisson"}, "not the poisson family"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(bs.InputError, match=message):
        binomial(panel(0).assign(**change), " + strata(group)", always=(), **options)


@pytest.mark.parametrize(
    "method", [bs.methods.Sample(), bs.methods.ReversibleJump(10_000)], ids=repr
)
def test_every_method_agrees(method):
    np.testing.assert_allclose(
        fit("sets", method=method).inclusion, fit("sets").inclusion, atol=0.05
    )


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("options", [{"errors": "robust"}, {"cluster": "group"}])
def test_needless_robust_errors_are_about_the_classical_ones(size, options):
    data = panel(3, 800, size)
    robust, classical = (binomial(data, **each).model(["a", "b", "c"]) for each in (options, {}))
    np.testing.assert_allclose(robust.coefficients["sd"], classical.coefficients["sd"], rtol=0.1)
    np.testing.assert_allclose(robust.predict(), classical.predict(), atol=0.01)


def test_a_strong_effect_in_sets_of_one_case_is_not_taken_for_dependence():
    for seed in range(10):
        data = panel(seed, 23, 6).assign(b=lambda d: np.exp(d.b))
        noise = np.random.default_rng([seed, 1]).gumbel(size=len(data))
        data["y"] = (1.5 * data.a + noise).groupby(data.group).rank() == 6
        assert binomial(data).errors == "classical"


def test_cross_validation_holds_out_whole_sets():
    data = panel(4, 120)
    data = data[data.groupby("group").y.transform("sum") == 1]
    options, fold, logs = {"family": "binomial", "always": "C(group)"}, data.group % 2, []
    for held in (data[fold == 0], data[fold == 1]):
        predictor = held[["a", "b", "c"]] @ binomial(data.drop(held.index)).coefficients["mean"]
        logs += list(special.log_expit((predictor * (2 * held.y - 1)).groupby(held.group).sum()))
    table = bs.cross_validate(FORMULA, data, folds=fold, **options)
    assert table.loc["average", "log_score"] == pytest.approx(np.mean(logs) / 2, abs=1e-6)
    drawn = bs.cross_validate(FORMULA, data, folds=3, **options)
    assert drawn.loc["average", "observations"] == len(data)
    assert drawn.loc["average", "squared_error"] < 0.25
