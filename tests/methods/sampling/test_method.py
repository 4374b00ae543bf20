import time
from functools import partial

import naive
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesift as bs
from bayesift.methods import MC3, Enumerate, Sample, subspace
from bayesift.methods.sampling import birth_death, modes, sampler
from bayesift.methods.sampling.jumps import lineages
from bayesift.model_priors import BySize, Uniform
from bayesift.priors import GPrior
from bayesift.spaces import Listed, Nested, Subsets


def both(data, formula="y ~ .", method=None, **options):
    options = {"prior": GPrior()} | options
    return (
        bs.fit(formula, data, method=each, **options) for each in (method or Sample(), Enumerate())
    )


def assert_agrees(post, exact):
    assert (post.exactness, post.converged) == ("sampled", True)
    misses = (post.inclusion - exact.inclusion).abs()
    assert (misses < np.minimum(5 * post.inclusion_error, 0.02)).all()
    assert post.log_evidence == pytest.approx(exact.log_evidence, abs=0.05)
    assert post.models["log_bayes_factor"][0] == pytest.approx(exact.models["log_bayes_factor"][0])
    np.testing.assert_allclose(post.size_distribution, exact.size_distribution, atol=0.03)
    found, expected = post.coefficients, exact.coefficients
    assert ((found["mean"] - expected["mean"]).abs() < 0.05 * expected["sd"] + 1e-9).all()
    common = expected["inclusion"] > 0.01
    np.testing.assert_allclose(found["sd"][common], expected["sd"][common], rtol=0.05)


@pytest.mark.parametrize("seed", range(14))
def test_random_priors_spaces_factors_and_dependent_columns(seed):
    case = naive.random_case(seed)
    settings = naive.random_settings(seed, case)
    post, exact = (case.fit(method=method, **settings) for method in (Sample(), Enumerate()))
    if post.exactness == "exact":
        assert post.space_size <= len(post.inclusion) + 1
    else:
        assert_agrees(post, exact)


@pytest.mark.parametrize("sizes", [[0, 0, 0, 1], [1, 0, 0, 0, 1], [0, 1, 0, 1, 0, 0, 1]])
@pytest.mark.parametrize("method", [Sample(), MC3(800_000)])
def test_gaps_between_sizes(sizes, method):
    data = naive.correlated(3, 40, 8, noise=2.5)
    assert_agrees(*both(data, method=method, model_prior=BySize(sizes)))


def test_cubes_that_matter_without_their_squares():
    rng, data = np.random.default_rng(0), pd.DataFrame()
    for name in "abcd":
        powers = np.linalg.qr(np.vander(rng.normal(size=200), 4, increasing=True))[0]
        data[[f"{name}1", f"{name}2", f"{name}3"]] = powers[:, 1:]
    data["y"] = rng.normal(size=200) + 4.5 * (data.a3 + data.b3)
    space = Subsets(requires={f"{name}{k}": f"{name}{k - 1}" for name in "abcd" for k in (2, 3)})
    post, exact = both(data, space=space)
    assert_agrees(post, exact)
    jumps = lineages(post._problem.space.rules, post.inclusion.to_numpy())
    assert {frozenset().union(*jump) for jump in jumps} == {
        frozenset(first + np.array(terms))
        for first in (0, 3, 6, 9)
        for terms in ([0, 1], [1, 2], [0, 1, 2])
    }


@pytest.mark.parametrize(
    ("family", "heredity", "rows", "seed"),
    [("gaussian", "strong", 100, 7), ("gaussian", "weak", 100, 7), ("binomial", "strong", 450, 5)],
)
def test_errors_cover_terms_that_leave_only_together(family, heredity, rows, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 6)), columns=[*"abcdef"])
    mean = data.eval("0.5 * a + 0.4 * b + 0.5 * a * b")
    is_binary = family == "binomial"
    data["y"] = rng.random(rows) < expit(mean) if is_binary else mean + rng.normal(size=rows)
    fit = partial(bs.fit, "y ~ a * b + c + d + e + f", data, family=family, space=Subsets(heredity))
    exact, runs = fit().inclusion, [fit(method=Sample(), seed=each) for each in range(12)]
    covered = pd.DataFrame((run.inclusion - exact).abs() < 2 * run.inclusion_error for run in runs)
    assert covered[["a", "b", "a:b"]].mean(axis=None) >= 0.9
    assert max(run.inclusion_error.max() for run in runs) < 0.002


@pytest.mark.parametrize(
    ("seed", "formula", "mean", "space"),
    [
        (3, "y ~ .", "0.6 * e + 0.3 * f", Subsets(requires=dict(zip("bcde", "abcd", strict=True)))),
        (4, "y ~ a * b * c + d + e + f", "0.5 * a * b * c", Subsets()),
        (
            7,
            "y ~ (a + b + c + d)**2 + e + f",
            "a * (b + c + d) + 0.3 * (b + c + d)",
            Subsets("weak", max_size=6),
        ),
    ],
    ids=["a pilot that misses a chain", "or a triple", "controls that never balance"],
)
def test_errors_cover_where_the_pilot_or_the_controls_mislead(seed, formula, mean, space):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(150, 8)), columns=[*"abcdefuv"])
    data["y"] = data.eval(mean) + rng.normal(size=150)
    fit = partial(bs.fit, formula, data, space=space)
    exact, runs = fit().inclusion, [fit(method=Sample(), seed=each) for each in range(10)]
    scores = np.array([(run.inclusion - exact).abs() / run.inclusion_error for run in runs])
    assert (scores < 2).mean() >= 0.9
    assert scores.max() < 5


def test_raw_powers_are_too_ill_conditioned_for_cross_products():
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 2, 100)
    data = {f"x{k}": x**k for k in range(1, 11)} | {"y": np.sin(9 * x) + rng.normal(size=100) / 50}
    assert_agrees(*both(data))


@pytest.mark.parametrize("noise", [1.0, 1e-3, 1e-7])
def test_near_copies_of_strong_signals_share_their_probability(noise):
    rng = np.random.default_rng(2)
    data = naive.correlated(2, 2000, 6, signals=6, noise=noise)
    for name in ("x0", "x3"):
        data[f"near_{name}"] = data[name] + 0.03 * noise * rng.normal(size=2000)
    post, exact = both(data)
    assert_agrees(post, exact)
    assert exact.inclusion.between(0.05, 0.95).sum() >= 2


def test_a_shifted_column_leaves_predictions_alone():
    data = naive.correlated(4, 50, 12)
    data["x1"] += 1e6
    post, exact = both(data)
    np.testing.assert_allclose(post.predict(), exact.predict(), atol=0.02)


def test_models_may_outgrow_the_first_scorer(monkeypatch):
    monkeypatch.setattr(subspace, "FIRST_ROOM", 2)
    assert_agrees(*both(naive.correlated(5, 200, 12, signals=9)))


def test_cross_products_need_not_be_kept(monkeypatch):
    monkeypatch.setattr(birth_death, "_ALL_PRODUCTS", 0)
    monkeypatch.setattr(birth_death, "_FEWEST_PRODUCT_ROWS", 3)
    data = naive.correlated(6, 60, 9).assign(f=list("abc") * 20)
    assert_agrees(*both(data))


def test_a_factor_of_many_levels_is_sampled_one_model_a_step(monkeypatch):
    monkeypatch.setattr(birth_death, "run_birth_death", None)
    assert_agrees(*both(naive.correlated(6, 280, 6).assign(f=[f"g{i}" for i in range(70)] * 4)))


def test_wide_data():
    rng = np.random.default_rng(7)
    x = rng.normal(size=(120, 3000))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :5].sum(axis=1) + rng.normal(size=120))
    post = bs.fit("y ~ .", data, method=Sample(), prior=GPrior("bric"))
    assert post.converged
    assert post.median_model.terms == post.highest_model.terms == ("x0", "x1", "x2", "x3", "x4")
    # A rare term's coefficient, if included, is near its fit beside the true terms.
    residual = np.linalg.qr(np.c_[np.ones(120), x[:, :5]], mode="complete")[0][:, 6:].T
    rest, y = residual @ x[:, 5:], residual @ data["y"]
    found = post.coefficients["mean_if_included"][6:]
    np.testing.assert_allclose(found, y @ rest / (rest**2).sum(axis=0), atol=0.1)


def test_rare_terms_together_keep_their_share_of_the_draws():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(50, 2000)) + rng.normal(size=(50, 1)) / 2
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :2].sum(axis=1) / 2 + rng.normal(size=50))
    post, exact = both(data, space=Subsets(max_size=2), model_prior=Uniform())
    weakest = exact.inclusion.nsmallest(1400)
    held = (post.draws(5000)[weakest.index] != 0).sum(axis=1)
    assert held.mean() == pytest.approx(weakest.sum(), rel=0.15)


def test_very_many_terms_take_short_sums_and_search_among_a_few(monkeypatch):
    monkeypatch.setattr(sampler, "_MANY_TERMS", 20)
    monkeypatch.setattr(modes, "_ACTIVE", 5)
    post, exact = both(naive.correlated(5, 60, 20, noise=2))
    assert_agrees(post, exact)
    assert post.inclusion.dtype == post.inclusion_error.dtype == np.float64


def test_a_logistic_model_with_a_factor_and_heredity():
    data = naive.correlated(8, 150, 5, noise=1.5).assign(f=list("abc") * 50)
    data["y"] = data["y"] > 1
    assert_agrees(*both(data, "y ~ x0 * x1 + x2 * f + x3 + x4", family="binomial"))


@pytest.mark.parametrize("space", [Nested(), Listed([["x1"], ["x1", "x2"], ["x3", "x4"]])])
@pytest.mark.parametrize("method", [Sample(), MC3()])
def test_a_list_of_models_is_scored_whole(hald, space, method):
    post, exact = both(hald, method=method, space=space)
    assert post.exactness == "exact"
    assert post.inclusion.equals(exact.inclusion)


def test_a_cap_that_binds():
    data = naive.correlated(9, 100, 12, signals=8)
    assert_agrees(*both(data, space=Subsets(max_size=3), model_prior=Uniform()))


def test_an_exact_fit_is_explained():
    data = naive.correlated(10, 50, 20)
    with pytest.raises(bs.InputError, match="exact linear function of 'x2', 'x7'"):
        bs.fit("y ~ .", data.assign(y=data.x2 - data.x7), prior=GPrior(), method=Sample())


def test_a_time_limit_leads_the_summary(monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    post = bs.fit("y ~ .", bs.datasets.load("fls"), method=Sample(1e-5, max_seconds=0.5))
    assert not post.converged
    assert "converge" in str(post).splitlines()[0].lower()
    assert "The limit of 0.5 seconds ended the run" in " ".join(str(post).split())
    assert post.inclusion_error.between(1e-5, 0.5).all()


def test_threads_do_not_matter_and_seeds_do():
    data = naive.correlated(11, 60, 25)
    one, three, other = (
        bs.fit("y ~ .", data, prior=GPrior(), method=Sample(), threads=threads, seed=seed)
        for threads, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert one.coefficients.equals(three.coefficients)
    assert not one.inclusion.equals(other.inclusion)


@pytest.mark.parametrize("chains", [1, 2, 9])
def test_any_number_of_chains(chains):
    post, exact = both(naive.correlated(12, 40, 12), method=Sample(chains=chains))
    assert_agrees(post, exact)
    assert post.diagnostics["trace_log_posterior"].shape[0] == chains
    assert post.diagnostics["r_hat"].shape == post.diagnostics["ess"].shape == (12,)


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (Sample, "tolerance", 0),
        (Sample, "tolerance", 5),
        (Sample, "chains", 0),
        (Sample, "chains", 10**6),
        (MC3, "chains", 10**6),
        (MC3, "iterations", 10**15),
        (Sample, "max_seconds", -1),
        (MC3, "iterations", 0.5),
    ],
)
def test_bad_options(kind, option, value):
    with pytest.raises(bs.InputError, match=option):
        kind(**{option: value})
