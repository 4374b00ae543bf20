import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayesift as bs

PUBLISHED = json.loads((Path(__file__).parents[1] / "data/published.json").read_text())


def test_the_polynomial_example_of_barbieri():
    example = PUBLISHED["polynomial"]
    with np.errstate(divide="ignore"):
        logs = dict(zip(example["degree"], np.log(example["probability"]), strict=True))
    result = bs.compare(logs, terms={d: [f"x^{j}" for j in range(d + 1)] for d in logs})
    assert result.inclusion.tolist() == pytest.approx(example["inclusion"])
    assert (result.median_model, result.highest_model) == (example["median"], example["highest"])
    assert "Median probability: 3" in str(result)


def test_probabilities_follow_bayes_rule_at_any_scale():
    result = bs.compare({"a": -1e5, ("b", 1): -1e5 + np.log(3), "c": -np.inf}, prior=[2, 1, 1])
    assert result.probabilities.tolist() == pytest.approx([0.4, 0.6, 0])
    assert result.bayes_factors.iloc[1].tolist() == pytest.approx([3, 1, np.inf])
    assert pickle.loads(pickle.dumps(result)).highest_model == ("b", 1)


def test_the_median_model_may_not_exist():
    terms = {"ab": ["a", "b"], "ac": ["a", "c"], "bc": ["b", "c"]}
    assert bs.compare(dict.fromkeys(terms, 0.0), terms=terms).median_model is None


@pytest.mark.parametrize("normal", [stats.norm, lambda mean, sd: stats.Normal(mu=mean, sigma=sd)])
def test_choice_among_normals_matches_closed_forms(normal):
    weights, means, sds = (
        np.array([0.4, 0.35, 0.25]),
        np.array([-2.0, 2.0, 0.2]),
        np.array([2, 1, 0.3]),
    )
    result = bs.compare(
        dict(enumerate(np.log(weights))), predictive=dict(enumerate(map(normal, means, sds)))
    )
    average, mean = result.predictive, weights @ means
    variance = weights @ (sds**2 + (means - mean) ** 2)
    assert (average.mean(), average.var()) == pytest.approx((mean, variance))
    assert average.pdf(0.7) == pytest.approx(weights @ stats.norm.pdf(0.7, means, sds))
    np.testing.assert_allclose(average.sf(20), weights @ stats.norm.sf(20, means, sds), rtol=1e-9)
    assert [
        weights @ stats.norm.cdf(x, means, sds) for x in average.interval(0.9)
    ] == pytest.approx([0.05, 0.95])
    assert stats.kstest(average.rvs(2000, random_state=0), average.cdf).pvalue > 0.01
    log_losses = np.log(2 * np.pi * sds**2) / 2 + (variance + (means - mean) ** 2) / (2 * sds**2)
    np.testing.assert_allclose(result.expected_loss("log"), log_losses, rtol=1e-8)
    assert (result.highest_model, result.choose("squared"), result.choose("log")) == (0, 2, 0)


def test_counts_for_several_observations():
    laws = {"poisson": stats.poisson([2, 9]), "geometric": stats.geom([0.3, 0.1], loc=-1)}
    result, y = bs.compare(dict.fromkeys(laws, 0.0), predictive=laws), np.arange(400)[:, None]
    average = sum(law.pmf(y) for law in laws.values()) / 2
    losses = [-(average * law.logpmf(y)).sum() / 2 for law in laws.values()]
    np.testing.assert_allclose(result.expected_loss("log"), losses, rtol=1e-8)
    np.testing.assert_array_equal(
        result.predictive.ppf(0.8), (average.cumsum(axis=0) < 0.8).sum(axis=0)
    )


def test_transformed_distributions_match_their_classic_twins():
    newer = [stats.truncate(stats.Normal(), 0), stats.exp(stats.Normal())]
    ours, twin = (
        bs.compare({"a": 0, "b": 1}, predictive=laws)
        for laws in (newer, [stats.halfnorm(), stats.lognorm(1)])
    )
    assert ours.predictive.interval() == pytest.approx(twin.predictive.interval())
    np.testing.assert_allclose(ours.expected_loss("log"), twin.expected_loss("log"), rtol=1e-5)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="It came with SciPy 1.16.")
def test_counts_in_the_newer_spelling_step_at_the_integers():
    laws = [stats.Binomial(n=10, p=p) for p in (0.1, 0.5)]
    average = bs.compare({"a": 0, "b": 0}, predictive=laws).predictive
    steps = stats.binom.cdf(np.arange(11), 10, [[0.1], [0.5]]).mean(axis=0)
    levels = np.linspace(0.01, 0.99, 50)
    np.testing.assert_array_equal(average.ppf(levels), np.searchsorted(steps, levels))
    assert (average.cdf(2.5), average.sf(2.5)) == pytest.approx((steps[2], 1 - steps[2]))


@pytest.mark.parametrize(
    "laws",
    [
        [stats.hypergeom(50, 10, 12), stats.hypergeom(50, 30, 12)],
        [stats.yulesimon(2), stats.yulesimon(5)],
        [stats.poisson(3, loc=-10), stats.poisson(19, loc=-10)],
    ],
)
def test_quantiles_of_counts_are_counts(laws):
    counts, levels = np.arange(-20, 200), [0.1, 0.25, 0.6, 0.9, 0.975]
    steps = np.cumsum(laws[0].pmf(counts) + laws[1].pmf(counts)) / 2
    average = bs.compare({"a": 0, "b": 0}, predictive=laws).predictive
    np.testing.assert_array_equal(average.ppf(levels), counts[np.searchsorted(steps, levels)])


def test_shifted_counts_and_unbounded_supports_keep_their_ends():
    laws = [stats.poisson(3, loc=0.1), stats.poisson(9, loc=0.1)]
    average, x = bs.compare({"a": 0, "b": 0}, predictive=laws).predictive, np.arange(20) + 0.1
    np.testing.assert_allclose(average.cdf(x), (laws[0].cdf(x) + laws[1].cdf(x)) / 2)
    laws = [stats.expon(), stats.uniform(0, 100)]
    assert bs.compare({"a": 0, "b": 0}, predictive=laws).predictive.ppf(1) == np.inf


def test_a_table_of_values_need_not_hold_integers():
    values, masses = [-0.75, 0, 0.5, 1.25], np.array([[0.1, 0.2, 0.3, 0.4], [0.7, 0.1, 0.1, 0.1]])
    laws = [stats.rv_discrete(values=(values, each)) for each in masses]
    result = bs.compare({"a": 0, "b": 0}, predictive=laws)
    assert result.predictive.ppf([0.05, 0.35, 0.5, 0.6, 0.9]).tolist() == [-0.75, *values]
    np.testing.assert_allclose(result.expected_loss("log"), -np.log(masses) @ masses.mean(axis=0))


def test_a_histogram_is_a_predictive():
    law = stats.rv_histogram(([1, 3], [0, 1, 2]))
    average = bs.compare({"a": 0, "b": 0}, predictive=[law, stats.uniform(0, 2)]).predictive
    assert (average.cdf(1), average.ppf(0.375)) == pytest.approx((0.375, 1))


@pytest.mark.parametrize(
    ("logs", "options", "message"),
    [
        ({}, {}, "must be a dict"),
        ({"a": np.nan}, {}, "'a' must have a finite number or -inf"),
        ({"a": -np.inf}, {}, "Every model"),
        ({"a": 0, "b": 0}, {"prior": {"a": 1}}, "no entry for 'b'"),
        ({"a": 0}, {"prior": {"a": -1}}, "at least 0"),
        ({"a": 0, "b": 0}, {"prior": {9, 1}}, "no order"),
        ({"a": 0}, {"predictive": {"a": stats.norm}}, "parameters given"),
        ({"a": 0, "b": 0}, {"predictive": [stats.norm(), stats.poisson(1)]}, "all discrete"),
    ],
)
def test_bad_input_is_named(logs, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.compare(logs, **options)


def test_a_density_may_be_infinite_where_its_support_ends():
    laws = {"a": stats.beta(20, 0.8), "b": stats.beta(3, 2)}
    result = bs.compare({"a": -8, "b": 0}, predictive=laws)
    weights = result.probabilities
    expected = [
        -sum(weights[k] * laws[k].expect(law.logpdf) for k in laws) for law in laws.values()
    ]
    np.testing.assert_allclose(result.expected_loss("log"), expected, rtol=1e-6)
