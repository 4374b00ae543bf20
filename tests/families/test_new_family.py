"""A family that exists only here, written as docs/architecture.md says."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_hess3

import bayesift as bs
from bayesift.evidence.glm.likelihood import Encoded
from bayesift.evidence.glm.links import Identity
from bayesift.families.generalised import Generalised
from bayesift.kernels.glm.objective import Compiled, put, put_extra
from bayesift.kernels.glm.special import log1p
from bayesift.kernels.simd import LANES, load

DF = 4.0


def student_objective(at, start, stop, valued):
    log_scale = at.extras[0]
    precision = math.exp(-2 * log_scale) / DF
    for i in range(start, stop, LANES):
        d = load(at.predictor, i)
        q = precision * d * d
        w = 1.0 / (1.0 + q)
        pull, bend = (DF + 1) * w, (DF + 1) * w * w
        value = -0.5 * (DF + 1) * log1p(q) - log_scale
        put(at, i, value, -precision * pull * d, precision * bend * (1.0 - q))
        put_extra(at, i, 0, pull * q - 1.0, -2 * precision * bend * d, 2.0 * bend * q)


@dataclass(frozen=True)
class Student(Generalised):
    """Not concave, with the identity link and one extra: the log scale, under a flat prior."""

    name, description = "student", "robust regression"
    extra_count, is_discrete = 1, False
    link_function, compiled = Identity(), Compiled(student_objective)

    def encode(self, response, size):
        return Encoded(response, size, response, 0 * size, 0 * size + stats.t.logpdf(0, DF))

    def information(self, predictor, extras):
        return np.full_like(predictor, (DF + 1) / (DF + 3) * np.exp(-2 * extras[0]))

    def cdf(self, response, mean, extras, size):
        return special.stdtr(DF, (response - mean) / np.exp(extras[0]))

    def on_extras(self, design, medians, limits):
        return [f"The scale is about {np.exp(medians[0]):.3f}."]


MODELS = [(), ("a",), ("b",), ("a", "b")]
NEW = pd.DataFrame({"a": [-1.0, 0, 2], "b": [1.0, 0, -1], "y": [-4.0, 1, 2]})


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(25, 2)), columns=["a", "b"])
    data["y"] = 1 + 0.8 * data.a + rng.standard_t(DF, 25)
    data.loc[0, "y"] = 15
    return data - data.mean() * [1, 1, 0]


def slow_fit(data, terms, precision):
    """The log marginal likelihood, by Laplace and exactly; draws of (log scale, 1, a, b)."""
    x = data[list(terms)].to_numpy()
    prior = precision * x.T @ x

    def log_density(theta):
        scale, beta = np.exp(theta[..., :1]), theta[..., 2:]
        rows = stats.t.logpdf(data.y.to_numpy(), DF, theta[..., 1:2] + beta @ x.T, scale)
        return rows.sum(axis=-1) - ((beta @ prior) * beta).sum(axis=-1) / 2

    start = np.zeros(2 + len(terms))
    mode = optimize.minimize(lambda t: -log_density(t), start, jac="3-point", tol=1e-9).x
    information = -approx_hess3(mode, log_density)
    logs = np.linalg.slogdet(prior)[1] - np.linalg.slogdet(information)[1]
    rng = np.random.default_rng(0)
    proposal = stats.multivariate_t(mode, 1.5 * np.linalg.inv(information), df=5, seed=rng)
    theta, draws = proposal.rvs(100_000), np.zeros((100_000, 4))
    ratios = log_density(theta) - proposal.logpdf(theta)
    chances, constant = special.softmax(ratios), np.linalg.slogdet(prior / (2 * np.pi))[1] / 2
    draws[:, [0, 1, *(2 + "ab".index(term) for term in terms)]] = rng.choice(
        theta, len(theta), p=chances
    )
    return log_density(mode) + logs / 2, special.logsumexp(ratios) + constant, draws


@pytest.fixture(scope="module")
def twin(data):
    """The models' probabilities, draws from their average, and the exact probabilities."""
    base = optimize.minimize(
        lambda t: -stats.t.logpdf(data.y, DF, *t).sum(), [1, 1], jac="3-point", tol=1e-9
    )
    scale = base.x[1]
    precision = (DF + 1) / (DF + 3) / scale**2 / len(data)
    logs, exact, draws = zip(*(slow_fit(data, terms, precision) for terms in MODELS), strict=True)
    shares, exact = special.softmax(np.array([logs, exact]) + np.log([2, 1, 1, 2]), axis=1)
    parts = [each[: int(share * len(each))] for share, each in zip(shares, draws, strict=True)]
    return shares, np.vstack(parts), exact


@pytest.fixture(scope="module")
def post(data):
    return bs.fit("y ~ a + b", data, family=Student())


def test_it_fits(post, twin):
    shares, draws, _ = twin
    np.testing.assert_allclose([post.model(m).probability for m in MODELS], shares, atol=1e-5)
    np.testing.assert_allclose(post.coefficients["mean"], draws[:, 1:].mean(axis=0), atol=0.005)
    np.testing.assert_allclose(post.coefficients["sd"], draws[:, 1:].std(axis=0), rtol=0.02)
    np.testing.assert_allclose(post.draws(50_000).std(), draws[:, 1:].std(axis=0), rtol=0.03)


@pytest.mark.parametrize("method", [bs.methods.Sample(), bs.methods.MC3()], ids=repr)
def test_it_samples(data, post, method):
    sampled = bs.fit("y ~ a + b", data, family=Student(), method=method)
    np.testing.assert_allclose(sampled.inclusion, post.inclusion, atol=0.02)


def test_it_jumps_between_models_with_no_approximation(data, twin):
    jumped = bs.fit("y ~ a + b", data, family=Student(), method=bs.methods.ReversibleJump(40_000))
    np.testing.assert_allclose(jumped.inclusion, twin[2][[1, 2]] + twin[2][3], atol=0.015)


def test_it_predicts(post, twin):
    scale, means = (
        np.exp(twin[1][:, :1]),
        twin[1][:, 1:2] + twin[1][:, 2:] @ NEW[["a", "b"]].T.to_numpy(),
    )
    found = post.predict_interval(NEW, kind="mean")
    np.testing.assert_allclose(found["mean"], means.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(
        found[["lower", "upper"]].T, np.quantile(means, [0.025, 0.975], 0), atol=0.04
    )
    limits = post.predict_interval(NEW)
    for name, tail in (("lower", 0.025), ("upper", 0.975)):
        below = stats.t.cdf(limits[name].to_numpy(), DF, means, scale).mean(axis=0)
        np.testing.assert_allclose(below, tail, atol=0.002)
    density = stats.t.pdf(NEW.y.to_numpy(), DF, means, scale).mean(axis=0)
    np.testing.assert_allclose(post.log_predictive_density(NEW), np.log(density), atol=0.05)


def test_it_contrasts(post, twin):
    gaps = twin[1][:, 2:] @ [3, -2]
    expected = [gaps.mean(), *np.quantile(gaps, [0.025, 0.975])]
    np.testing.assert_allclose(post.contrast(NEW[2:], NEW[:1]), expected, atol=0.06 * gaps.std())


def test_it_prints_and_chooses(post, twin):
    text = " ".join(str(post).split())
    assert "Robust regression on 25 observations" in text
    stated = float(text.partition("The scale is about ")[2][:5])
    assert stated == pytest.approx(np.exp(np.median(twin[1][:, 0])), rel=0.01)
    risks = [((post.model(m).predict() - post.predict()) ** 2).sum() for m in MODELS]
    assert post.best_model.terms == MODELS[np.argmin(risks)]


@pytest.mark.parametrize("unit", [1e-3, 1e5])
def test_its_units_do_not_matter(data, post, unit):
    scaled = bs.fit("y ~ a + b", data.assign(y=data.y * unit), family=Student())
    np.testing.assert_allclose(scaled.inclusion, post.inclusion, atol=1e-6)
    np.testing.assert_allclose(scaled.predict(NEW) / unit, post.predict(NEW), atol=0.01)
