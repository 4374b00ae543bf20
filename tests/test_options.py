"""The default priors, on data that misled the earlier ones."""

import naive
import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.model_priors import BetaBinomial
from bayesift.options import build_problem


def noise(seed, n, p):
    return naive.correlated(seed, n, p, signals=0, correlation=0)


@pytest.mark.parametrize(("n", "p"), [(30, 25), (100, 70), (100, 90), (100, 1000)])
def test_nothing_matters_in_pure_noise(n, p):
    post = bs.fit("y ~ .", noise(0, n, p), method=bs.methods.Sample(tolerance=0.02))
    assert post.median_model.terms == post.recommended_model.terms == ()
    assert post.inclusion.sum() < 3


def test_the_default_model_prior_gets_sparser_gradually():
    data = noise(0, 201, 210)
    b = [
        build_problem("y ~ .", data.iloc[:, -p - 1 :]).settings.model_prior.b
        for p in range(118, 146)
    ]
    assert b[:3] == [1, 1, 1]
    assert b[-1] == 145
    assert all(1 < ratio < 1.4 for ratio in np.divide(b[3:], b[2:-1]))


def test_a_given_model_prior_keeps_its_meaning():
    given = build_problem("y ~ .", noise(0, 30, 25), model_prior=BetaBinomial())
    np.testing.assert_allclose(given.space.prior.inclusion, 0.5)


@pytest.mark.parametrize("prior", naive.EVERY_PRIOR[:-1], ids=repr)
def test_groups_of_one_row_change_nothing(prior):
    groups = np.r_[np.arange(120) // 8, 15 + np.arange(1500)]
    data = naive.correlated(0, len(groups), 4, signals=1).assign(group=groups)
    few, many = (
        bs.fit("y ~ .", rows, always="C(group)", prior=prior) for rows in (data[:120], data)
    )
    np.testing.assert_allclose(many.inclusion, few.inclusion, atol=1e-7)
    np.testing.assert_allclose(many.coefficients[-4:], few.coefficients[-4:], atol=1e-6)


def test_a_panel_of_two_periods_is_a_regression_on_differences():
    data = naive.correlated(0, 200, 4, signals=1)
    panel = bs.fit("y ~ .", data.assign(group=np.arange(200) // 2), always="C(group)")
    changes = (data[::2].to_numpy() - data[1::2].to_numpy()) / np.sqrt(2)
    contrasts = np.linalg.qr(np.eye(101)[:, :100] - 1 / 101).Q  # They make room for an intercept.
    case = naive.plain_case(pd.DataFrame(contrasts @ changes, columns=data.columns))
    np.testing.assert_allclose(panel.inclusion, naive.average(case).inclusion, rtol=1e-8)
