import itertools
import json
from pathlib import Path
from types import SimpleNamespace

import naive
import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.methods import Enumerate
from bayesift.methods.certify import Certify, job, method
from bayesift.model_priors import Uniform
from bayesift.priors import EmpiricalBayes, GPrior
from bayesift.running import Runner
from bayesift.spaces import Listed, Subsets

DATA = Path(__file__).parents[2] / "data"
KNOWN = {case["data"]: case for case in json.loads((DATA / "certified.json").read_text())["cases"]}


@pytest.fixture
def tiny_tasks(monkeypatch):
    """Bound every node of any space, and pause often."""
    monkeypatch.setattr("bayesift.methods.enumeration.method._FEW_MODELS", 0)
    monkeypatch.setattr(job, "_WHOLE_TERMS", 0)
    monkeypatch.setattr(job, "_BUDGET", 1e5)


def assert_within_bounds(post, inclusion, log_evidence, slack=0.0):
    assert post.exactness == "certified"
    assert np.all(np.abs(post.inclusion - inclusion) <= post.inclusion_error + slack)
    gap = log_evidence - post.log_evidence
    assert -1e-7 - slack <= gap <= post.diagnostics["log_evidence_error"] + slack


def assert_proofs_hold(post, exact):
    assert_within_bounds(post, exact.inclusion, exact.log_evidence)
    if post.diagnostics["highest_proven"]:
        assert post.highest_model.terms == exact.highest_model.terms
    if post.diagnostics["median_proven"]:
        assert (post.inclusion >= 0.5).equals(exact.inclusion >= 0.5)


@pytest.mark.parametrize("seed", range(45))
def test_the_twin_lies_within_the_bound(seed, tiny_tasks):
    case = naive.random_case(seed)
    settings = naive.random_settings(seed, case)
    twin, tolerance = naive.average(case, **settings), [0.5, 0.05, 1e-3, 1e-6][seed % 4]
    post = case.fit(method=Certify(tolerance), **settings)
    assert post.converged
    assert post.inclusion_error.max() <= tolerance
    assert_within_bounds(post, twin.inclusion, twin.log_evidence)
    if tolerance == 1e-6:
        np.testing.assert_allclose(post.size_distribution, twin.sizes, atol=1e-6)
        np.testing.assert_allclose(post.coefficients["mean"], twin.mean, atol=1e-5)
        np.testing.assert_allclose(post.coefficients["sd"], twin.sd, atol=1e-4)


def larger_case(seed):
    """A random case with nine more columns, some strong and one nearly a copy."""
    case, rng = naive.random_case(seed), np.random.default_rng([seed, 2])
    more = naive.correlated(seed + 99, len(case.data), 9, correlation=[0.0, 0.6, 0.95][seed % 3])
    more["x8"] = more["x7"] + 10.0 ** -rng.integers(7) * more["x8"]
    case.data["y"] += more.pop("y") * rng.choice([0.3, 3])
    for name, column in more.add_prefix("more_").items():
        case.data[name], case.terms[name] = column, column.to_numpy()[:, None]
        case.formula += f" + {name}"
    return case


@pytest.mark.parametrize("seed", range(45, 81))
def test_enumeration_lies_within_the_bound(seed, monkeypatch):
    monkeypatch.setattr("bayesift.methods.enumeration.method._FEW_MODELS", 0)
    monkeypatch.setattr(job, "_WHOLE_TERMS", [2, 12][seed % 2])
    case = larger_case(seed)
    settings = naive.random_settings(seed, case)
    exact = case.fit(method=Enumerate(), **settings)
    for tolerance in (0.3, 1e-3):
        post = case.fit(method=Certify(tolerance), **settings)
        assert post.converged
        assert_proofs_hold(post, exact)


def test_moments_and_lists_survive_reordering_and_pauses(monkeypatch):
    monkeypatch.setattr(job, "_BUDGET", 3e5)
    case = larger_case(4)
    exact, post = (case.fit(prior=GPrior(), method=how) for how in (Enumerate(), Certify(1e-6)))
    np.testing.assert_allclose(post.coefficients["mean"], exact.coefficients["mean"], atol=1e-5)
    np.testing.assert_allclose(post.coefficients["sd"], exact.coefficients["sd"], rtol=1e-3)
    assert post.models["terms"][:100].equals(exact.models["terms"][:100])
    assert post.models["terms"].is_unique
    limits = post.coefficients[["lower", "upper"]] - exact.coefficients[["lower", "upper"]]
    assert (limits.abs().max(axis=1) < 0.05 * exact.coefficients["sd"]).all()


@pytest.mark.parametrize(("name", "tolerance"), [("sparse50", 3e-3), ("traps40", 0.2)])
def test_agrees_with_another_implementation(name, tolerance):
    known, data = KNOWN[name], pd.read_csv(DATA / f"{name}.csv")
    post = bs.fit("y ~ .", data, prior=GPrior(), method=Certify(tolerance))
    inclusion = pd.Series(known["inclusion"])
    assert_within_bounds(post, inclusion, known["log_evidence"], known["error_bound"])
    assert list(post.highest_model.terms) == known["highest"]
    assert post.diagnostics["highest_proven"] == post.diagnostics["median_proven"] == 1
    assert "The highest probability model is proven" in " ".join(str(post).split())


def test_a_hundred_terms_with_a_concentrated_posterior():
    data = naive.correlated(3, 20_000, 100, signals=6, correlation=0.3)
    loose, tight = (bs.fit("y ~ .", data, prior=GPrior(), method=Certify(t)) for t in (0.1, 1e-3))
    assert tight.converged
    assert len(tight.median_model.terms) == 6
    assert_within_bounds(loose, tight.inclusion, tight.log_evidence, 1e-3)
    few = data[["y", *tight.inclusion.nlargest(20).index]]
    best = bs.fit("y ~ .", few, prior=GPrior(), method=Enumerate()).highest_model
    assert set(best.terms) == set(tight.highest_model.terms)


def test_the_bound_holds_and_narrows_when_time_runs_out(monkeypatch):
    monkeypatch.setattr(job, "_BUDGET", 2e5)
    case, errors = naive.plain_case(naive.correlated(5, 50, 22)), []
    exact = case.fit(prior=GPrior(), method=Enumerate())
    for ticks in (0.5, 3, 40, 120):
        monkeypatch.setattr(method, "time", SimpleNamespace(monotonic=itertools.count().__next__))
        post = case.fit(prior=GPrior(), method=Certify(1e-6, max_seconds=ticks))
        assert not post.converged
        assert post.models["probability"].sum() <= 1 + 1e-6
        assert_proofs_hold(post, exact)
        errors.append(post.diagnostics["skipped_probability"])
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.5


def test_threads_and_interruptions_change_no_bit(monkeypatch, tmp_path):
    monkeypatch.setattr(job, "_BUDGET", 1e6)
    case = naive.plain_case(naive.correlated(2, 60, 22), prior=GPrior(), method=Certify(1e-4))
    unbroken, save, saves = case.fit(threads=1), Runner.save, itertools.count(1)
    naive.assert_identical(case.fit(threads=3), unbroken)

    def save_and_break(self, make_state):
        save(self, make_state)
        if next(saves) in (1, 4):
            raise KeyboardInterrupt

    monkeypatch.setattr(Runner, "save", save_and_break)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            case.fit(checkpoint=tmp_path / "run")
    naive.assert_identical(case.fit(checkpoint=tmp_path / "run"), unbroken)


@pytest.mark.parametrize("space", [Subsets(), Listed([["x1"], ["x1", "x2"], ["x3", "x4"]])])
def test_small_spaces_are_scored_whole(space, hald):
    post, exact = (
        bs.fit("y ~ .", hald, space=space, method=how) for how in (Certify(keep=1), Enumerate())
    )
    assert post.inclusion.equals(exact.inclusion)
    assert post.inclusion_error.max() < 1e-7
    assert post.diagnostics["highest_proven"] == len(post.models) == 1


def test_a_tie_is_not_a_proof():
    data = naive.correlated(0, 30, 2, signals=1)
    data = pd.concat([data, data.rename(columns={"x0": "x1", "x1": "x0"})], ignore_index=True)
    space = Listed([["x0"], ["x1"]])
    post = bs.fit("y ~ .", data, space=space, model_prior=Uniform(), method=Certify())
    assert post.diagnostics["highest_proven"] == post.diagnostics["median_proven"] == 0


def test_an_exact_fit_is_an_error():
    data = naive.correlated(0, 60, 20).assign(y=lambda table: table["x3"] - table["x11"])
    with pytest.raises(bs.InputError, match="exact linear function of 'x3', 'x11'"):
        bs.fit("y ~ .", data, prior=GPrior(), method=Certify())


@pytest.mark.parametrize(
    ("rows", "terms", "options", "message"),
    [
        (30, 4, {"prior": EmpiricalBayes("global")}, "local empirical Bayes"),
        (40, 60, {}, "can rule no model out"),
        (500, 401, {}, "401 candidate columns are too many"),
    ],
)
def test_refuses_what_it_cannot_prove(rows, terms, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.fit("y ~ .", naive.correlated(0, rows, terms), method=Certify(), **options)


@pytest.mark.parametrize(
    "options", [{"tolerance": 0}, {"tolerance": 1e-9}, {"max_seconds": -1}, {"keep": 0}]
)
def test_refuses_bad_options(options):
    with pytest.raises(bs.InputError, match=next(iter(options))):
        Certify(**options)


def test_refuses_other_families():
    data = naive.correlated(0, 60, 3).assign(y=lambda table: table["y"] > 1)
    with pytest.raises(bs.InputError, match="Certify needs the Gaussian family"):
        bs.fit("y ~ .", data, family="binomial", method=Certify())
