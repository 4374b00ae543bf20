import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.design import build_design
from bayesift.kernels.scoring import score
from bayesift.model_list import ModelList


def evidence_of(data, prior=None):
    family, design = bs.families.Gaussian(), build_design("y ~ .", data)
    return family.evidence(design, family.dimensions(design), prior or bs.priors.GPrior(), 0)


def scores(scorer, models, rng):
    return np.array([score(scorer, rng.permutation(np.array([*model], int))) for model in models])


def wander(rng, terms, steps, most):
    model, models = set(), []
    for _ in range(steps):
        model = model ^ set(rng.choice(terms, rng.choice([0, 1, 1, 1, 2, 4]), replace=False))
        model = model if len(model) <= most else set(rng.choice(terms, 2))
        models.append(model)
    return models


def table(rng, n, p):
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return pd.DataFrame(x).add_prefix("x").assign(y=x[:, :3].sum(axis=1) + rng.normal(size=n))


def compare(evidence, models, rng, tolerance, cap=20):
    expected = evidence.log_bayes_factors(ModelList.of(models))
    found = scores(evidence.scorer(cap), models, rng)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
    return found


@pytest.mark.parametrize("prior", [bs.priors.Robust(), bs.priors.GPrior(), bs.priors.BIC()])
def test_a_long_walk_with_factors_and_dependent_columns(prior):
    rng = np.random.default_rng(0)
    data = table(rng, 60, 8)
    data = data.assign(sum=data.x0 + data.x1, group=rng.choice(list("abcd"), 60))
    found = compare(evidence_of(data, prior), wander(rng, 10, 3000, 10), rng, 1e-8)
    assert np.isneginf(found).any()


def test_raw_powers_keep_their_digits():
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 2, 200)
    data = {f"x{k}": x**k for k in range(1, 9)} | {"y": np.sin(5 * x) + rng.normal(size=200) / 10}
    compare(evidence_of(data), wander(rng, 8, 2000, 8), rng, 1e-5)


def test_wide_data_is_shared_and_not_copied():
    rng = np.random.default_rng(2)
    evidence = evidence_of(table(rng, 31, 300))
    compare(evidence, wander(rng, 300, 500, 12), rng, 1e-8)
    assert np.shares_memory(evidence.scorer(5).state.basis.data, evidence.design.reduction.factor)


def test_too_many_columns_and_an_exact_fit():
    rng = np.random.default_rng(3)
    data = table(rng, 8, 20)
    scorer = evidence_of(data.assign(y=data.x0 - data.x1)).scorer(3)
    found = scores(scorer, [{0, 2, 3, 4}, {0, 1}, {0, 2}, set()], rng)
    assert np.isneginf(found[0])
    assert np.isnan(found[1])
    assert np.isfinite(found[2])
    assert found[3] == 0
