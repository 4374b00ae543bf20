import numpy as np
import pandas as pd
import pytest
from designs import build
from scipy.special import expit

from bayesift.errors import InputError


@pytest.fixture
def votes():
    rng = np.random.default_rng(0)
    x, total = rng.normal(size=40), rng.integers(30, 90, 40)
    return pd.DataFrame({"x": x, "total": total, "yes": rng.binomial(total, expit(x / 2))})


def grouped(formula, data):
    return build(formula, data, binary=True, trials="total")


@pytest.mark.parametrize(
    ("leak", "meaning"),
    [
        (lambda d: d.total - d.yes, "number of failures"),
        (lambda d: d.yes, "number of successes"),
        (lambda d: d.yes / d.total, "rate of success"),
        (lambda d: (d.yes / d.total).astype(np.float32), "rate of success"),
        (lambda d: (1 - d.yes / d.total).round(2), "rate of failure"),
        (lambda d: (100 * d.yes / d.total).round(), "rate of success"),
        (lambda d: (1e5 * d.yes / d.total).round(1), "rate of success"),
        (lambda d: np.log(d.yes / (d.total - d.yes)).round(3), "log odds"),
        (lambda d: 2 * d.yes - d.total, "margin"),
    ],
)
def test_a_column_that_restates_the_response_is_named(votes, leak, meaning):
    votes["leak"] = leak(votes)
    for formula in ("yes ~ .", "yes ~ x + I(leak^2)"):
        with pytest.raises(InputError, match=f"'leak' is the response's {meaning}.*'. - leak'"):
            grouped(formula, votes)
    assert grouped("yes ~ . - leak", votes).candidate_names == ("x",)


def test_columns_that_add_up_to_the_failures_are_named(votes):
    votes["blank"] = np.arange(40) % 4
    votes["urban"] = np.arange(40) % 3 // 2
    votes["no"] = votes.total - votes.yes - votes.blank
    with pytest.raises(InputError, match="'blank', 'no' add up to the response's number of fail"):
        grouped("yes ~ .", votes)


def test_a_term_cannot_read_the_successes(votes):
    with pytest.raises(InputError, match="'yes' is the response's"):
        grouped("yes ~ x + I(yes / total)", votes)


def test_strong_predictors_are_no_leak(votes):
    votes["total"] = 10**6
    votes["forecast"] = expit(votes.x)
    votes["yes"] = np.random.default_rng(1).binomial(votes.total, votes.forecast)
    votes["majority"] = (votes.yes > votes.total / 2).astype(int)
    assert len(grouped("yes ~ .", votes).terms) == 3
    doses = {"dose": [1, 2, 3, 4, 5], "yes": [1, 3, 5, 7, 9], "total": [10] * 5}
    assert len(grouped("yes ~ dose", doses).terms) == 1
