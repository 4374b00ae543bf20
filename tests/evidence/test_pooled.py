"""A prior that pools several values of g, against the sum of its parts' slow twins."""

from dataclasses import dataclass

import naive
import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import bayesift as bs
from bayesift.evidence.pooled import PooledEvidence
from bayesift.families import Gaussian, Poisson
from bayesift.priors import GPrior

VALUES, WEIGHTS = [1, 20, 400], np.array([0.5, 0.3, 0.2])


class Pooling:
    def evidence(self, design, dimensions, prior, seed):
        one = super().evidence
        parts = [one(design, dimensions, GPrior(g), seed) for g in VALUES]
        return PooledEvidence(design, parts, np.log(WEIGHTS))


@dataclass(frozen=True)
class PooledGaussian(Pooling, Gaussian):
    pass


@dataclass(frozen=True)
class PooledPoisson(Pooling, Poisson):
    pass


@pytest.fixture(scope="module")
def case():
    return naive.plain_case(naive.correlated(3, 25, 5))


@pytest.fixture(scope="module")
def twins(case):
    each = [naive.average(case, GPrior(g)) for g in VALUES]
    return each, softmax(np.log(WEIGHTS) + [twin.log_evidence for twin in each])


def components(twins, x, noise):
    """The weights and t distributions of x·β, plus any noise, in each model of each part."""
    for twin, share in zip(*twins, strict=True):
        for model, fit in twin.fits.items():
            own = x[fit.columns]
            variance = own @ fit.scale[0] @ own + noise * fit.noise[0]
            yield share * twin.probability[model], fit.degrees, own @ fit.mean, np.sqrt(variance)


def cdf(twins, x, noise, at):
    weight, degrees, location, scale = np.array(list(components(twins, x, noise))).T
    return weight @ stats.t.cdf((at - location) / (scale + 1e-100), degrees)


def test_enumeration_gives_the_weighted_sum_of_the_parts(case, twins, each_plan):
    post, (each, shares) = case.fit(family=PooledGaussian()), twins
    evidence = WEIGHTS @ np.exp([twin.log_evidence for twin in each])
    mean, second = shares @ [t.mean for t in each], shares @ [t.mean**2 + t.sd**2 for t in each]
    assert post.log_evidence == pytest.approx(np.log(evidence), rel=1e-9)
    np.testing.assert_allclose(post.inclusion, shares @ [t.inclusion for t in each], rtol=1e-9)
    np.testing.assert_allclose(post.coefficients["mean"], mean, rtol=1e-8)
    np.testing.assert_allclose(post.coefficients["sd"], np.sqrt(second - mean**2), rtol=1e-8)
    expected = [shares @ [t.probability[model] for t in each] for model in post.models["terms"]]
    np.testing.assert_allclose(post.models["probability"], expected, rtol=1e-9)
    assert post.highest_model.probability == pytest.approx(expected[0])
    assert "Recommended" in str(post)


def test_limits_densities_and_draws_are_those_of_the_whole_mixture(case, twins):
    post, row = case.fit(family=PooledGaussian()), case.data[:1]
    x = np.append(1, row.drop(columns="y"))
    for kind, noise in (("observation", 1), ("mean", 0)):
        limits = post.predict_interval(row, kind=kind).iloc[0]
        found = [cdf(twins, x, noise, limits[end]) for end in ("lower", "upper")]
        assert found == pytest.approx([0.025, 0.975], abs=1e-7)
    table = post.coefficients
    for unit, upper in zip(np.eye(6), table["upper"], strict=True):
        assert upper == 0 or cdf(twins, unit, 0, upper) == pytest.approx(0.975, abs=1e-7)
    density = sum(w * stats.t.pdf(row["y"][0], *t) for w, *t in components(twins, x, 1))
    assert post.log_predictive_density(row).iloc[0] == pytest.approx(np.log(density))
    assert (abs(post.draws(10_000).mean() - table["mean"]) < 4 * table["sd"] / 100).all()


def test_a_model_predicts_with_its_own_shares_of_the_parts(case, twins):
    post, (each, shares) = case.fit(family=PooledGaussian()), twins
    rows = np.hstack([case.base, *case.terms.values()])
    target, risks = rows @ (shares @ [twin.mean for twin in each]), {}
    for model, fit in each[0].fits.items():
        own = softmax(np.log(WEIGHTS) + [twin.fits[model].log_b for twin in each])
        fitted = rows[:, fit.columns] @ (own @ [twin.fits[model].mean for twin in each])
        risks[model] = ((fitted - target) ** 2).sum()
    np.testing.assert_allclose(post.models["risk"], [risks[m] for m in post.models["terms"]], 1e-7)
    assert post.best_model.terms == min(risks, key=risks.get)


def test_sampling_and_search_explore_the_pool():
    options = {"data": naive.correlated(0, 40, 14, signals=5), "family": PooledGaussian()}
    exact = bs.fit("y ~ .", **options)
    sampled = bs.fit("y ~ .", **options, method=bs.methods.Sample(tolerance=0.01))
    assert (abs(sampled.inclusion - exact.inclusion) < 4 * sampled.inclusion_error + 1e-3).all()
    assert bs.search("y ~ .", **options).highest_model.terms == exact.highest_model.terms
    assert exact.any_of(["x0", "x1"]) == pytest.approx(sampled.any_of(["x0", "x1"]), abs=0.04)


def test_counts_pool_too():
    data = naive.correlated(0, 40, 3).eval("y = floor(exp(y / 2))")
    post = bs.fit("y ~ .", data, family=PooledPoisson())
    each = [bs.fit("y ~ .", data, family="poisson", prior=GPrior(g)) for g in VALUES]
    shares = softmax(np.log(WEIGHTS) + [part.log_evidence for part in each])
    np.testing.assert_allclose(post.inclusion, shares @ [p.inclusion for p in each], rtol=1e-9)
    np.testing.assert_allclose(post.predict(), shares @ [p.predict() for p in each], rtol=0.01)
    counts = data.iloc[[0] * 30].assign(y=np.arange(30)).reset_index(drop=True)
    below = np.exp(post.log_predictive_density(counts)).cumsum()
    limits = post.predict_interval(data[:1]).iloc[0]
    assert [limits["lower"], limits["upper"]] == np.searchsorted(below, [0.025, 0.975]).tolist()
