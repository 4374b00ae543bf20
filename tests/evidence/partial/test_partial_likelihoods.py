"""Maxima against R's, and Laplace's Bayes factors against slow twins."""

import itertools

import naive_partial as naive
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from survival_samples import CASES, FROM_R, TERMS, fit, times, veteran

import bayesift as bs
from bayesift.evidence.partial.matched_sets import MatchedSets
from bayesift.evidence.partial.proportionality import drifts
from bayesift.model_list import ModelList

SUBSETS = np.array([each[::-1] for each in itertools.product([0, 1], repeat=len(TERMS))])
COX = ["efron", "breslow", "ties", "late"]


def events(case):
    data = veteran()
    if case != "sets":
        return data[{"pairs": "first", "large": "early"}.get(case, "status")].sum()
    return data.early[data.groupby("set").early.transform("nunique") == 2].sum()


@pytest.mark.parametrize("case", CASES)
def test_maxima_and_inclusion_are_rs(case):
    post, known = (
        fit(case, prior=bs.priors.BIC(), model_prior=bs.model_priors.Uniform()),
        FROM_R[case],
    )
    logs = np.array(known["log_likelihoods"]) - SUBSETS @ [1, 3, 1, 1, 1] * np.log(events(case)) / 2
    found = [post.model(list(np.compress(each, TERMS))).log_bayes_factor for each in SUBSETS]
    np.testing.assert_allclose(found, logs - logs[0], atol=1e-8)
    np.testing.assert_allclose(post.inclusion, special.softmax(logs) @ SUBSETS, atol=1e-8)
    _, moments = post._problem.evidence.average(ModelList.of([range(5)]), np.zeros(1))
    np.testing.assert_allclose(moments.mean[1:], known["coefficients"], atol=1e-7)
    np.testing.assert_allclose(np.sqrt(moments.variance[1:]), known["errors"], rtol=1e-6)


@pytest.mark.parametrize("case", COX)
def test_residuals_concordance_and_baseline_are_rs(case):
    post, known = fit(case), FROM_R[case]
    design, family = post._problem.design, post._problem.settings.family
    x, likelihood = design.rows().candidates(), family.partial_likelihood(design.rows())
    predictor = x @ known["coefficients"]
    scores = likelihood.score_residuals(likelihood.at_rows(predictor), likelihood.arranged(x))
    np.testing.assert_allclose((scores**2).sum(axis=1), known["score_squares"], rtol=1e-7)
    shares, pairs, _ = likelihood.held_out_scores(predictor)["concordance"]
    assert np.average(shares, weights=pairs) == pytest.approx(known["concordance"][0], abs=1e-9)
    baseline, new = family.baseline(design), [0, 49, 99]
    places = baseline.places(design.rows().take(np.array(new)), np.array([3, 30]))
    hazards = baseline.cumulative(np.exp(predictor)[:, None])[places, 0] * np.exp(
        predictor[new, None]
    )
    np.testing.assert_allclose(np.exp(-hazards).ravel(), known["survival"], atol=1e-7)


def test_the_drift_is_rs():
    """R ranks the censored times too, so the two differ a little."""
    post = fit("efron", prior=bs.priors.BIC())
    karno = veteran()[["karno"]].to_numpy(float)
    predictor = karno[:, 0] * post.model("karno").coefficients["mean"]["karno"]
    (z,), _ = drifts(post._problem.evidence.likelihood, predictor, karno)
    assert z**2 == pytest.approx(FROM_R["efron"]["drift"][0], rel=0.03)


@pytest.mark.parametrize("seed", range(8))
def test_cox_bayes_factors_are_the_twins(seed):
    rng, data = np.random.default_rng(seed), times(seed, 40)
    ties, base = ("efron", "breslow")[seed % 2], [2] * (seed % 3 > 0)
    data["time"] = np.ceil(data.time * rng.choice([2, 10, 1000]))
    data["start"] = np.floor(data.time * rng.random(40) * (seed > 3))
    data["site"], data["count"] = rng.integers(3, size=40), rng.integers(1, 3, 40)
    post = bs.fit(
        "Surv(start, time, status) ~ a + b + strata(site)",
        data,
        family=bs.families.Cox(ties),
        always=["c"] * len(base),
        frequencies="count",
    )
    rows = data.loc[data.index.repeat(data["count"])]
    columns = (
        rows[each].to_numpy() for each in (["a", "b", "c"], "start", "time", "status", "site")
    )
    choices = naive.cox_choices(*columns, ties)
    for terms, own in (("a", [0]), (["a", "b"], [0, 1])):
        expected = naive.log_bayes_factor(choices, base, own, rows.status.sum())
        assert post.model(terms).log_bayes_factor == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_conditional_bayes_factors_are_the_twins(seed):
    """Rows with trials stand for as many rows of the twin."""
    rng, data = np.random.default_rng(seed), times(seed, 36)
    data["set"], data["n"] = rng.permutation(36) % 9, rng.integers(1, 2 + seed % 2, 36)
    data["y"], base = rng.binomial(data.n, special.expit(data.a)), [2] * (seed % 3 > 0)
    post = bs.fit(
        "y ~ a + b + strata(set)", data, family="binomial", trials="n", always=["c"] * len(base)
    )
    rows = data.loc[data.index.repeat(data.n)]
    y = 1 * (rows.groupby(level=0).cumcount() < rows.y)
    choices = naive.set_choices(rows[["a", "b", "c"]].to_numpy(), y.to_numpy(), rows.set.to_numpy())
    cases = y[y.groupby(rows.set).transform("nunique") == 2].sum()
    expected = naive.log_bayes_factor(choices, base, [0, 1], cases)
    assert post.model(["a", "b"]).log_bayes_factor == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("sizes", "cases", "log_odds"),
    [
        ((40, 60), (30, 9), 1.5),
        ((3000, 5000), (900, 1200), 0.3),
        ((900, 100), (1, 2), -4),
        ((50, 50), (49, 3), 9),
    ],
)
def test_a_large_set_has_fishers_noncentral_distribution(sizes, cases, log_odds):
    """With one binary column, in two rows or in a row for each observation."""
    total, possible = sum(cases), np.arange(sizes[0] + 1)
    logs = stats.hypergeom.logpmf(possible, sum(sizes), sizes[0], total) + log_odds * possible
    shares, x = special.softmax(logs), np.repeat([1.0, 0], sizes)
    y = np.concatenate([np.arange(n) < m for n, m in zip(sizes, cases, strict=True)]) * 1.0
    for column, *counts in (
        (np.array([1.0, 0]), 1.0 * np.array(cases), 1.0 * np.array(sizes)),
        (x, y, np.ones(len(y))),
    ):
        likelihood = MatchedSets(np.zeros(len(column), int), *counts)
        point, null = (likelihood.at_rows(b * column) for b in (log_odds, 0))
        expected = log_odds * cases[0] - special.logsumexp(logs)
        assert point.value - null.value == pytest.approx(expected, abs=1e-8)
        own, mean = likelihood.arranged(column[:, None]), shares @ possible
        assert own @ point.at.slope == pytest.approx(cases[0] - mean, abs=1e-8)
        assert point.squares(own) == pytest.approx(shares @ (possible - mean) ** 2, rel=1e-7)


@pytest.mark.parametrize("formula", ["Surv(time, status) ~ a", "Surv(start, time, status) ~ a"])
@pytest.mark.parametrize("size", [100, 3000])
def test_a_wild_row_that_agrees_with_the_effect_changes_no_maximum(formula, size):
    """It fails at once on entering, with a hazard that dwarfs all the others."""
    data = times(0).assign(start=0.0)
    time = 0.5 if "start" in formula else 1e-9
    wild = pd.DataFrame({"a": [size], "start": time * (1 - 1e-6), "time": time, "status": 1})
    modes = [
        bs.fit(formula, each, prior=bs.priors.AIC())
        ._problem.evidence.average(ModelList.of([[0]]), np.zeros(1))[1]
        .mean[1]
        for each in (data, pd.concat([data, wild]))
    ]
    assert modes[1] == pytest.approx(modes[0], abs=1e-6)


@pytest.mark.parametrize("entry", [0, 0.5])
def test_predictors_beyond_the_range_of_exp_keep_their_digits(entry):
    data = times(0, 60).assign(time=lambda d: np.ceil(d.time * 20), start=lambda d: entry * d.time)
    post = bs.fit("Surv(start, time, status) ~ a + b", data)
    x, likelihood = data[["a", "b"]].to_numpy(), post._problem.evidence.likelihood
    choices = naive.cox_choices(x, *data[["start", "time", "status"]].to_numpy().T, np.zeros(60))
    for beta in np.array([[900.0, 1], [-3, 4000]]):
        point, columns = likelihood.at_rows(x @ beta), likelihood.arranged(x)
        found = point.value, columns @ point.at.slope, point.information(columns)
        for own, expected in zip(found, naive.log_likelihood(choices, beta), strict=True):
            np.testing.assert_allclose(own, expected, atol=1e-8)


def test_the_offset_is_a_coefficient_held_at_one():
    data = times(1)
    post = bs.fit("Surv(time, status) ~ a", data, offset="b", prior=bs.priors.AIC())
    columns = (
        data[["a", "b"]].to_numpy(),
        -np.ones(200),
        data.time.to_numpy(),
        data.status.to_numpy(),
    )
    choices = naive.cox_choices(*columns, np.zeros(200))
    slope = post._problem.evidence.average(ModelList.of([[0]]), np.zeros(1))[1].mean[1]
    (top, gradient, _), (null, *_) = (
        naive.log_likelihood(choices, np.array([b, 1.0])) for b in (slope, 0)
    )
    assert gradient[0] == pytest.approx(0, abs=1e-6)
    assert post.model("a").log_bayes_factor == pytest.approx(top - null - 1, abs=1e-8)
