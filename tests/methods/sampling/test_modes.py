"""Totals whose remainder, after their parts, is all that the response depends on."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import comb

import bayesift as bs
from bayesift.methods import MC3, Sample
from bayesift.model_priors import BetaBinomial, BySize
from bayesift.priors import BIC, GPrior
from bayesift.spaces import Subsets


def totals(seed, rows, columns, groups):
    """`groups` has each one's number of parts, and the slope of its remainder."""
    rng, first = np.random.default_rng(seed), 0
    x, y = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    for parts, slope in groups:
        remainder = rng.normal(size=rows)
        x[:, first + parts] = x[:, first : first + parts].sum(axis=1) + 0.05 * remainder
        y, first = y + slope * remainder, first + parts + 1
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def assert_finds(post, terms):
    assert post.converged
    assert post.inclusion[terms].min() > 0.9
    assert post.model(terms).probability <= post.highest_model.probability <= 1


def first(count):
    return [f"x{j}" for j in range(count)]


@pytest.mark.parametrize(
    ("rows", "columns", "groups", "space"),
    [
        (2000, 200, [(3, 0.3)], None),
        (2000, 400, [(9, 0.3)], None),
        (1000, 200, [(2, 0.4), (5, 0.5), (3, 0.4)], None),
        (2000, 200, [(4, 0.3)], Subsets(max_size=5)),
        (150, 1500, [(6, 1.5)], None),
    ],
    ids=["three parts", "nine", "three groups", "at a cap", "more columns than rows"],
)
def test_terms_that_matter_only_together(rows, columns, groups, space):
    post = bs.fit("y ~ .", totals(1, rows, columns, groups), space=space)
    assert_finds(post, first(sum(parts + 1 for parts, _ in groups)))


def test_two_neighbours_whose_difference_matters_among_many_alike():
    rng = np.random.default_rng(0)
    x = lfilter([0.1**0.5], [1, -0.95], rng.normal(size=(200, 6000)))
    post = bs.fit_arrays(x, 2 * (x[:, 4001] - x[:, 4000]) + rng.normal(size=200), prior=GPrior())
    assert_finds(post, ["x4000", "x4001"])


def test_in_a_logistic_model():
    data = totals(1, 1000, 150, [(4, 0.7)]).eval("y = y > 0")
    assert_finds(bs.fit("y ~ .", data, family="binomial", method=Sample(0.02)), first(5))


def test_with_a_factor_among_the_parts_and_a_parent_that_does_nothing():
    data = totals(2, 2000, 200, [(3, 0.4)]).assign(f=[*"abcde"] * 400)
    data["x3"] += np.arange(2000) % 5
    post = bs.fit("y ~ .", data, space=Subsets(requires={"x1": "x4"}))
    assert_finds(post, [*first(5), "f"])


def test_chains_weigh_groups_that_are_in_doubt():
    data = totals(3, 2000, 150, [(2, 0.0), (3, 0.0)])
    for parts, total, statistic in [(first(2), "x2", 6.7), (["x3", "x4", "x5"], "x6", 7.8)]:
        remainder = data[total] - data[parts].sum(axis=1)
        remainder /= np.linalg.norm(remainder)
        data["y"] += (statistic - remainder @ data["y"]) * remainder
    few, idle = data[[*first(7), "y"]], data.columns[7:-1]
    basis = np.linalg.qr(few.assign(intercept=1))[0]
    data[idle] -= basis @ (basis.T @ data[idle].to_numpy())
    post = bs.fit("y ~ .", data, prior=GPrior(), model_prior=BetaBinomial())
    # An idle term now only divides B by √(1 + g), so those sum to a prior on the others' number.
    size, more = np.ogrid[:8, :144]
    sizes = (comb(143, more) / comb(150, size + more) * 2001 ** (-more / 2)).sum(axis=1)
    exact = bs.fit("y ~ .", few, prior=GPrior(), model_prior=BySize(sizes * comb(7, range(8))))
    assert exact.inclusion.between(0.1, 0.9).all()
    assert post.converged
    np.testing.assert_allclose(post.inclusion[:7], exact.inclusion, atol=0.015)


def test_a_chain_that_cannot_jump_says_so_and_contradicts_no_model():
    post = bs.fit("y ~ .", totals(4, 2000, 200, [(3, 0.3)]), method=MC3())
    assert not post.converged
    assert "never reached a probable model" in " ".join(str(post).split())
    assert post.inclusion[:4].min() >= post.model(first(4)).probability > 0.5


def test_a_response_that_is_exactly_a_remainder_is_explained():
    data = totals(5, 300, 120, [(2, 0.0)]).eval("y = x2 - x0 - x1")
    with pytest.raises(bs.InputError, match="exact linear function of 'x0', 'x1', 'x2'"):
        bs.fit("y ~ .", data)


def test_large_starts_may_have_no_fit_where_no_chain_goes():
    data = totals(6, 140, 90, []).eval("y = y + x0 > 0")
    options = {"family": "binomial", "prior": BIC(), "model_prior": BetaBinomial(expected_size=1)}
    with pytest.raises(bs.InputError, match="separat"):
        bs.search("y ~ .", data, **options)
    post = bs.fit("y ~ .", data, method=Sample(0.02), **options)
    assert post.converged
    assert "x0" in post.median_model.terms


def test_in_counts_whose_exposures_differ_widely():
    data, rng = totals(7, 1500, 120, [(4, 0.0)]), np.random.default_rng(0)
    remainder = (data.x4 - data[first(4)].sum(axis=1)) / 0.05
    data["exposure"] = 2 * rng.normal(size=1500)
    data["y"] = rng.poisson(np.exp(0.15 * remainder + 0.8 * data.x50 + data.exposure - 1))
    post = bs.fit("y ~ .", data, family="poisson", offset="exposure", method=Sample(0.02))
    assert_finds(post, first(5))
