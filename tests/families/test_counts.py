"""Doll and Hill's coronary deaths among British doctors, as in Breslow and Day (1987)."""

import math

import numpy as np
import pandas as pd
import pytest

import bayesift as bs


@pytest.fixture
def doctors():
    return pd.DataFrame(
        {
            "age": list("ABCDE") * 2,
            "smoke": [1] * 5 + [0] * 5,
            "deaths": [32, 104, 206, 186, 102, 2, 12, 28, 28, 31],
            "years": [52407, 43248, 28612, 12663, 5317, 18790, 10673, 5710, 2585, 1462],
        }
    )


def test_a_saturated_table_admits_every_model(doctors, tmp_path):
    options = {"family": "poisson", "offset": "log(years)", "prior": bs.priors.BIC()}
    bs.fit("deaths ~ age*smoke", doctors, **options).save(tmp_path / "fit")
    post = bs.load(tmp_path / "fit")
    assert post.space_size == 5
    assert post.inclusion["smoke"] > 0.95
    # The published deviance of the main effects is 12.13, on 4 degrees of freedom.
    full, main = post.model(["age", "smoke", "age:smoke"]), post.model(["age", "smoke"])
    gain = full.log_bayes_factor - main.log_bayes_factor
    assert gain == pytest.approx(12.13 / 2 - 2 * math.log(10), abs=0.005)


def test_as_many_plain_columns_as_rows_are_still_capped(doctors):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 9))).add_prefix("x")
    post = bs.fit("deaths ~ .", noise.assign(deaths=doctors.deaths), family="poisson")
    assert post.models["size"].max() == 4


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_an_exposure_without_its_logarithm_is_refused(doctors, family):
    with pytest.raises(bs.InputError, match=r"write offset='log\(years\)'"):
        bs.fit("deaths ~ age + smoke", doctors, family=family, offset="years")
