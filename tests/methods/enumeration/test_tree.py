"""The compiled walk on spaces large enough for tiles, expansions, pairs and many tasks."""

import naive
import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.methods import Enumerate
from bayesift.methods.enumeration import method, tree
from bayesift.model_priors import Bernoulli, Uniform
from bayesift.options import build_problem
from bayesift.priors import BIC, EmpiricalBayes, GPrior, HyperGN, Robust
from bayesift.spaces import Subsets


def assert_same(post, expected):
    assert post.log_evidence == pytest.approx(expected.log_evidence, abs=1e-9)
    np.testing.assert_allclose(post.inclusion, expected.inclusion, atol=1e-9)
    np.testing.assert_allclose(post.size_distribution, expected.size_distribution, atol=1e-9)
    pd.testing.assert_frame_equal(post.models, expected.models, rtol=1e-9, atol=1e-9)
    ours, theirs = post._distribution.moments, expected._distribution.moments
    np.testing.assert_allclose((ours.mean - theirs.mean) / np.sqrt(theirs.variance), 0, atol=1e-8)
    np.testing.assert_allclose(ours.variance, theirs.variance, rtol=1e-8)
    assert set(post._distribution.representatives.models) == set(
        expected._distribution.representatives.models
    )


def with_factors(data, count):
    return data.assign(**{f"x{j}": pd.qcut(data[f"x{j}"], 3, list("abc")) for j in range(count)})


ODDS = Bernoulli({f"x{j}": p for j, p in enumerate(np.geomspace(1e-3, 0.99, 18))})


@pytest.mark.parametrize(
    ("rows", "signals", "factors", "options"),
    [
        (200, 4, 0, {"prior": GPrior(), "model_prior": Uniform()}),
        (200, 4, 0, {"prior": Robust(), "model_prior": ODDS}),
        (200, 0, 0, {"prior": HyperGN()}),
        (24, 3, 0, {"prior": Robust()}),
        (100, 2, 0, {"prior": EmpiricalBayes("local"), "space": Subsets(max_size=9)}),
        (5000, 9, 0, {"prior": BIC()}),
        (300, 5, 3, {"prior": Robust()}),
    ],
)
def test_tiles_agree_with_orthogonal_updates(rows, signals, factors, options, monkeypatch):
    data = with_factors(naive.correlated(3, rows, 18, signals=signals), factors)
    monkeypatch.setattr(tree, "_SHORTEST", 2e-5)
    post = bs.fit("y ~ .", data, errors="classical", **options)
    monkeypatch.setattr(method, "_FEW_COLUMNS", 30)
    assert_same(post, bs.fit("y ~ .", data, errors="classical", **options))


@pytest.mark.parametrize("prior", [GPrior(), Robust(), BIC()])
def test_expansions_cover_the_range_of_the_weight(prior):
    problem = build_problem("y ~ .", naive.correlated(0, 200, 20, signals=4), prior=prior)
    plan = tree.TreePlan(problem.evidence, problem.space, method.retention_for(problem, 10))
    lower, upper = plan.expansion.lower, plan.expansion.upper
    assert (lower[1:10] < upper[:9]).all()
    assert plan.expansion.is_fixed == (prior != Robust())


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("factors", [0, 2])
def test_pairs_agree_with_separate_fits(size, factors, monkeypatch):
    data = naive.correlated(1, 20, 24, signals=2)
    data["x9"], data["x10"] = data["x8"] + 1e-6 * data["x9"], data["x5"] - data["x6"]
    data, options = with_factors(data, factors), {"space": Subsets(max_size=size)}
    options |= {"method": Enumerate(keep=3), "model_prior": Bernoulli(0.3), "errors": "classical"}
    expected = bs.fit("y ~ .", data, **options)
    monkeypatch.setattr(method, "_FEW_MODELS", 0)
    monkeypatch.setattr(tree, "_SHORTEST", 2e-5)
    assert_same(bs.fit("y ~ .", data, **options), expected)


def test_a_pair_that_fits_exactly_is_named():
    data = naive.correlated(5, 40, 100).assign(y=lambda d: d["x70"] - d["x71"])
    with pytest.raises(bs.InputError, match=r"exact linear function of 'x70', 'x71', so"):
        bs.fit("y ~ .", data, space=Subsets(max_size=2))
