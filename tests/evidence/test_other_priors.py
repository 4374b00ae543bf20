import itertools

import naive
import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

import bayesift as bs
from bayesift.kernels.scoring import score
from bayesift.model_list import ModelList
from bayesift.priors import Independent, IntrinsicBayesFactor


def weighted_rows(case):
    """The base, the terms, and y, with frequencies spelt out; and the square roots of weights."""
    rows = np.repeat(np.arange(len(case.data)), naive.frequencies_of(case))
    root = np.sqrt(np.asarray(case.data.get("w", np.ones(len(case.data))))[rows, None])
    terms = {name: x[rows] * root for name, x in case.terms.items()}
    return case.base[rows] * root, terms, case.data["y"].to_numpy()[rows] * root[:, 0], root


@pytest.mark.parametrize("seed", range(6))
def test_independent_matches_the_marginal_covariance_of_y(seed):
    case = naive.random_case(seed)
    variances = dict(zip(case.terms, np.linspace(0.2, 3, len(case.terms)), strict=True))
    post = case.fit(prior=Independent(variances))
    base, terms, y, root = weighted_rows(case)
    (n, k0), kernels = base.shape, {}
    for name, x in terms.items():
        q = np.linalg.qr(np.hstack([root, x]))[0][:, 1:]
        kernels[name] = n * variances[name] * q @ q.T
    contrasts = np.linalg.qr(base, mode="complete")[0][:, k0:]
    z = contrasts.T @ y
    for row in post.models[::7].itertuples():
        signal = contrasts.T @ sum((kernels[t] for t in row.terms), np.zeros((n, n))) @ contrasts
        covariance = np.eye(n - k0) + signal
        whitened = np.linalg.solve(covariance, z)
        log_b = -np.linalg.slogdet(covariance)[1] / 2 - (n - k0) / 2 * np.log(
            z @ whitened / (z @ z)
        )
        assert row.log_bayes_factor == pytest.approx(log_b, abs=1e-9)
        residuals = (case.data["y"] - post.model(row.terms).predict()).repeat(
            naive.frequencies_of(case)
        )
        np.testing.assert_allclose(residuals * root[:, 0], contrasts @ whitened, atol=1e-9)


def test_empirical_variance_maximises_the_evidence(hald):
    post = bs.fit("y ~ .", hald, prior=Independent("empirical"))
    for factor in (0.99, 1.01):
        other = bs.fit("y ~ .", hald, prior=Independent(post._problem.tuned * factor))
        assert other.log_evidence < post.log_evidence


def log_flat_marginal(x, y):
    a, rss = len(y) - x.shape[1], np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)
    return gammaln(a / 2) - a / 2 * np.log(np.pi * rss) - np.linalg.slogdet(x.T @ x)[1] / 2


def test_intrinsic_matches_its_definition_with_a_base_weights_and_frequencies():
    data = naive.correlated(0, 8, 3).assign(w=np.linspace(1, 3, 8), m=[1, 2, 1, 1, 1, 3, 1, 1])
    terms = {name: data[[name]].to_numpy() for name in ("x0", "x1")}
    options = {"always": "x2", "weights": "w", "frequencies": "m"}
    case = naive.Case(
        "y ~ .", data, np.column_stack([np.ones(8), data["x2"]]), terms, options=options
    )
    base, terms, y, _ = weighted_rows(case)
    full = np.hstack([base, *terms.values()])
    samples = [list(s) for s in itertools.combinations(range(11), 5) if len({*y[list(s)]}) == 5]

    def log_against_full(model):
        x = np.hstack([base, *(terms[t] for t in model)])
        ratios = [log_flat_marginal(x[s], y[s]) - log_flat_marginal(full[s], y[s]) for s in samples]
        return log_flat_marginal(x, y) - logsumexp(ratios)

    post = case.fit(prior=IntrinsicBayesFactor())
    expected = [log_against_full(model) - log_against_full(()) for model in post.models["terms"]]
    np.testing.assert_allclose(post.models["log_bayes_factor"], expected, atol=1e-8)
    assert (post.evidence_method, post.inclusion_error.max()) == ("analytic", 0)


def test_random_training_samples_report_an_honest_error(hald):
    truth = bs.fit("y ~ .", hald, prior=IntrinsicBayesFactor()).inclusion
    fits = [bs.fit("y ~ .", hald, prior=IntrinsicBayesFactor(400), seed=seed) for seed in range(30)]
    scores = np.array([(post.inclusion - truth) / post.inclusion_error for post in fits])
    assert fits[0].evidence_method == "monte_carlo"
    assert 0.6 < scores.std() < 1.6


def test_the_error_allows_for_rare_training_samples_with_huge_ratios():
    data = naive.correlated(0, 30, 3, signals=1)
    truth = bs.fit("y ~ .", data, prior=IntrinsicBayesFactor(150_000))
    fits = [bs.fit("y ~ .", data, prior=IntrinsicBayesFactor(300), seed=seed) for seed in range(60)]
    scores = np.array([(post.inclusion - truth.inclusion) / post.inclusion_error for post in fits])
    assert truth.evidence_method == "analytic"
    assert np.mean(np.abs(scores) < 2) > 0.9


@pytest.mark.parametrize("prior", [Independent(0.4), IntrinsicBayesFactor(50)], ids=str)
def test_scorers_agree(prior):
    data = naive.correlated(0, 40, 3).assign(g=list("abcd") * 10)
    evidence = bs.fit("y ~ .", data, prior=prior)._problem.evidence
    models, scorer = [(), (3,), (2, 0), (3, 1, 0, 2)], evidence.scorer(6)
    scores = [score(scorer, np.array(model, np.int64)) for model in models]
    np.testing.assert_allclose(scores, evidence.log_bayes_factors(ModelList.of(models)), atol=1e-9)


@pytest.mark.parametrize(
    ("prior", "rows", "message"),
    [
        (IntrinsicBayesFactor(), 6, "two fewer than the 6 rows"),
        (Independent({"x1": 1}), 13, "no variance for 'x2', 'x3', 'x4'"),
        (Independent({"X1": 1}), 13, "Did you mean 'x1'"),
        (bs.priors.BIC(), 5, "BIC.. cannot be used with 4 candidate columns"),
    ],
)
def test_unusable_priors_are_refused(hald, prior, rows, message):
    with pytest.raises(bs.InputError, match=message):
        bs.fit("y ~ .", hald[:rows], prior=prior)
