import math

import numpy as np
import pytest
from designs import build

DATA = dict(zip("yzx", np.random.default_rng(0).uniform(1, 5, (3, 20)), strict=True))


def scale(response):
    return build(f"{response} ~ x", DATA).response_scale


@pytest.mark.parametrize(
    "response",
    ["y", "I(y)", "I(y / 10^3)", "I(-2 * y)", "I(100 * y / z)", "I(y + z)", "I(y > 3)"],
)
def test_units_rates_and_conditions_are_linear(response):
    assert scale(response).kind == "linear"


@pytest.mark.parametrize(
    ("response", "base"),
    [
        ("log(y)", math.e),
        ("np.log2(y / z)", 2),
        ("log10(y)", 10),
        ("I(100 * log(y))", math.exp(0.01)),
        ("I(-log10(y))", 0.1),
        ("I(log(y) - log(z))", math.e),
    ],
)
def test_a_logarithm_has_its_base(response, base):
    assert scale(response).kind == "log"
    assert scale(response).base == pytest.approx(base)


@pytest.mark.parametrize(
    "response",
    ["sqrt(y)", "log1p(y)", "scale(y)", "I(y - 3)", "I(1 / y)", "I(y * y)", "I(log(y) / z)"],
)
def test_other_transformations_are_told_apart(response):
    assert scale(response).kind == "other"
