"""Reversible jump against integrals that use no Laplace approximation."""

import itertools

import naive_glm
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesift as bs
from bayesift.methods import Enumerate, ReversibleJump
from bayesift.model_priors import BySize, Uniform
from bayesift.priors import BIC, EmpiricalBayes, GPrior, HyperG, UnitInformation
from bayesift.running import Runner
from bayesift.spaces import Listed, Nested, Subsets

G = 100.0
MODELS = [(), ("a",), ("b",), ("a", "b")]
FEW = pd.DataFrame(
    {
        "a": [-1.6, -1.1, -0.8, -0.5, -0.3, 0.0, 0.2, 0.4, 0.7, 0.9, 1.3, 1.8],
        "b": [2.3, 3.9, 1.2, 2.8, 3.4, 1.9, 3.1, 2.2, 4.4, 2.6, 3.0, 4.1],
        "y": [0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1],
    }
)


def fit_few(method, prior=None, **options):
    options = {"model_prior": Uniform(), "prior": prior or GPrior(G)} | options
    return bs.fit("y ~ a + b", FEW, family="binomial", method=method, **options)


def quadrature(model, prior, reach=40, step=0.8):
    """A model's marginal likelihood on a plain grid, and the first two moments of (1, a, b)."""
    y, own = FEW.y.to_numpy(), FEW[list(model)].to_numpy()
    x = np.column_stack([np.ones(len(y)), own])
    # Orthonormal columns only place the grid: their Jacobian is in `cell`.
    root = np.linalg.inv(np.linalg.qr(x / np.sqrt(len(y)), mode="r"))
    root *= np.sign(np.diag(root))
    # The rows are separated, so only the prior bounds the slopes, and the intercept follows them.
    axes = [np.arange(-2 * reach, 8, step), *[np.arange(-reach, reach, step)] * len(model)]
    beta = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(root)) @ root.T
    cell = np.linalg.det(root) * step ** len(root)
    density = cell * special.expit((beta @ x.T) * (2 * y - 1)).prod(axis=1)
    if prior == UnitInformation():
        density *= stats.multivariate_normal(cov=4 * len(y) * np.linalg.inv(x.T @ x)).pdf(beta)
    elif model:
        centred = own - own.mean(axis=0)
        covariance = G * np.linalg.inv(y.var() * centred.T @ centred)
        density *= stats.multivariate_normal(cov=covariance).pdf(beta[:, 1:])
    moments = np.zeros((2, 3))
    moments[:, [0, *(1 + "ab".index(term) for term in model)]] = density @ beta, density @ beta**2
    return density.sum(), moments / density.sum()


def exact(prior):
    masses, moments = map(np.array, zip(*(quadrature(m, prior) for m in MODELS), strict=True))
    return masses / masses.sum(), moments


def inclusion_of(weights, models=MODELS, terms="ab"):
    return (
        weights @ np.array([[term in model for term in terms] for model in models]) / sum(weights)
    )


def assert_within_errors(post, expected, most_error):
    assert post.converged
    assert post.inclusion_error.max() < most_error
    assert (abs(post.inclusion - expected) < 3.5 * post.inclusion_error).all()


@pytest.fixture(scope="module")
def truth():
    return exact(GPrior(G))


@pytest.fixture(scope="module")
def post():
    return fit_few(ReversibleJump())


def test_inclusion_matches_quadrature_where_laplace_does_not(post, truth):
    expected = inclusion_of(truth[0])
    assert_within_errors(post, expected, 0.005)
    assert (abs(fit_few(Enumerate()).inclusion - expected) / post.inclusion_error).max() > 8


def test_sizes_and_coefficients_match_quadrature(post, truth):
    weights, moments = truth
    mean, square = np.tensordot(weights, moments, 1)
    sd = np.sqrt(square - mean**2)
    assert post.size_distribution.to_numpy() == pytest.approx(
        np.bincount([0, 1, 1, 2], weights), abs=0.01
    )
    assert post.any_of(["a", "b"]) == pytest.approx(1 - weights[0], abs=0.005)
    assert (abs(post.coefficients["mean"] - mean) < 0.03 * sd).all()
    assert post.coefficients["sd"].to_numpy() == pytest.approx(sd, rel=0.03)


def test_errors_cover_the_truth_over_seeds(truth):
    fits = [fit_few(ReversibleJump(8000), seed=seed) for seed in range(20)]
    scores = np.array([(f.inclusion - inclusion_of(truth[0])) / f.inclusion_error for f in fits])
    assert (abs(scores) < 2).mean() >= 0.9
    assert scores.std() > 0.5


def test_unit_information_matches_quadrature():
    expected = inclusion_of(exact(UnitInformation())[0])
    assert_within_errors(fit_few(ReversibleJump(60_000), UnitInformation()), expected, 0.006)


@pytest.mark.parametrize(
    ("options", "prior"),
    [
        ({"space": Nested()}, [1, 1, 0, 1]),
        ({"space": Subsets(max_size=1)}, [1, 1, 1, 0]),
        ({"space": Subsets(requires={"a": "b"})}, [1, 0, 1, 1]),
        ({"space": Listed(["a", "b", ["a", "b"]], [1, 6, 2])}, [0, 1, 6, 2]),
        ({"model_prior": BySize([0.8, 0, 0.2])}, [4, 0, 0, 1]),
    ],
)
def test_every_kind_of_space_matches_quadrature(truth, options, prior):
    post = fit_few(ReversibleJump(120_000), **options)
    assert_within_errors(post, inclusion_of(truth[0] * prior), 0.015)


def importance(kind, data, model, always, rng):
    """The twin's log marginal likelihood and mean parameters, from weighted Student draws."""
    fit, constant = naive_glm.under_g_prior(kind, data, list(model), always)
    mean, spread = fit.mode, np.linalg.inv(fit.information)
    for _ in range(2):  # With many effects the mode is off centre, so the first draws move it.
        proposal = stats.multivariate_t(mean, spread, df=12, seed=rng)
        theta = proposal.rvs(20_000)
        logs = fit.log_density(theta) - proposal.logpdf(theta)
        weights = special.softmax(logs)
        mean, spread = weights @ theta, np.cov(theta.T, aweights=weights)
    return special.logsumexp(logs) + constant, mean[fit.lead :]


@pytest.mark.parametrize(
    ("kind", "rows", "levels", "always", "terms"),
    [
        *((kind, 30, 3, ["z"], ["x1", "f"]) for kind in naive_glm.FAMILIES),
        ("gamma", 80, 18, ["f"], ["x1", "x2"]),  # enough levels to be absorbed
    ],
)
def test_every_family_matches_importance_sampling(kind, rows, levels, always, terms):
    data, rng = naive_glm.simulate(kind, rows, 1, levels), np.random.default_rng(0)
    models = [model for size in range(3) for model in itertools.combinations(terms, size)]
    logs, means = zip(*(importance(kind, data, m, always, rng) for m in models), strict=True)
    weights = special.softmax(logs)
    options = {"always": always, "model_prior": Uniform(), **naive_glm.options(kind)}
    post = bs.fit("y ~ " + " + ".join(terms), data, method=ReversibleJump(100_000), **options)
    assert_within_errors(post, inclusion_of(weights, models, terms), 0.012)
    base = 1 + naive_glm.columns(data, always).shape[1]
    table, expected = post.coefficients[:base], weights @ [mean[:base] for mean in means]
    assert (abs(table["mean"] - expected) < 0.08 * table["sd"]).all()


def test_a_model_may_outgrow_the_first_working_memory():
    data, rng = naive_glm.simulate("poisson", 280, levels=70), np.random.default_rng(0)
    data["y"] = rng.poisson(np.exp(4 + np.sin(np.arange(280) % 70)))
    post, laplace = (
        bs.fit("y ~ x0 + f", data, family="poisson", method=method)
        for method in (ReversibleJump(4000), Enumerate())
    )
    assert post.inclusion["f"] == 1
    # With counts as large as these the posterior is all but normal.
    difference = post.coefficients["mean"] - laplace.coefficients["mean"]
    assert (abs(difference) < 0.3 * laplace.coefficients["sd"]).all()


def test_the_result_says_what_still_uses_laplace(post):
    assert (post.exactness, post.evidence_method) == ("sampled", "laplace")
    assert "free of Laplace's approximation" in " ".join(str(post).split())
    listed, enumerated = (
        each.models.set_index("terms").log_bayes_factor.to_dict()
        for each in (post, fit_few(Enumerate()))
    )
    assert listed == pytest.approx(enumerated, abs=1e-6)


def test_threads_and_interruptions_change_nothing(tmp_path, monkeypatch):
    method, path, save, saves = ReversibleJump(40_000), tmp_path / "run", Runner.save, []
    expected = fit_few(method, threads=1)

    def save_and_interrupt(self, make_state):
        save(self, make_state)
        saves.append(None)
        if len(saves) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Runner, "save", save_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit_few(method, checkpoint=path)
    assert path.exists()
    resumed = fit_few(method, checkpoint=path, threads=3)
    assert resumed.inclusion.equals(expected.inclusion)
    assert resumed.coefficients.equals(expected.coefficients)


def test_a_short_run_is_not_called_converged():
    assert not fit_few(ReversibleJump(40)).converged


@pytest.mark.parametrize(
    ("prior", "reason"),
    [(BIC(), "criterion"), (HyperG(), "own fit"), (EmpiricalBayes("global"), "own fit")],
)
def test_priors_without_a_density_are_refused(prior, reason):
    with pytest.raises(bs.InputError, match=reason):
        fit_few(ReversibleJump(), prior)


def test_the_gaussian_family_and_bad_counts_are_refused():
    with pytest.raises(bs.InputError, match="Gaussian family"):
        bs.fit("a ~ b", FEW, method=ReversibleJump())
    with pytest.raises(bs.InputError, match="iterations"):
        ReversibleJump(iterations=0)
