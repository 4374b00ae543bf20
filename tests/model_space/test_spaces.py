import itertools
import math

import naive
import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.design import build_design
from bayesift.model_priors import Bernoulli, BetaBinomial, BySize, Uniform
from bayesift.model_space import counting, resolve_space
from bayesift.priors import GPrior
from bayesift.spaces import Listed, Nested, Subsets


def all_pairs(mains, model_prior, **options):
    design = build_design("y ~ (.)**2", naive.correlated(0, 900, mains))
    return resolve_space(design, Subsets(**options), model_prior)


def test_levels_keep_interactions_among_ten_terms_unlikely():
    inclusion = all_pairs(10, BetaBinomial()).prior.inclusion
    assert sorted(inclusion) == pytest.approx([1 / 3 * 1 / 2] * 45 + [1 / 2] * 10)


def test_counts_a_space_too_large_to_visit():
    count = all_pairs(10, Uniform()).count
    assert not count.is_estimate
    assert count.log_total == pytest.approx(
        math.log(sum(math.comb(10, m) * 2 ** math.comb(m, 2) for m in range(11)))
    )


def test_a_thinned_census_is_marked_and_near_the_truth(monkeypatch):
    monkeypatch.setattr(counting, "_WORK", 0)
    prior = all_pairs(14, Uniform(), max_size=8).prior
    by_mains = [
        math.comb(14, m) * sum(math.comb(math.comb(m, 2), d) for d in range(9 - m))
        for m in range(9)
    ]
    assert prior.is_estimate
    assert prior.log_total == pytest.approx(math.log(sum(by_mains)), abs=0.1)
    mains = np.sort(prior.inclusion)[-14:]
    np.testing.assert_allclose(mains, np.average(range(9), weights=by_mains) / 14, atol=0.06)


def test_a_capped_prior_on_very_many_terms_is_exact():
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.standard_normal(21) for j in range(3000)} | {"y": rng.standard_normal(21)}
    space = resolve_space(build_design("y ~ .", data), Subsets(), BetaBinomial())
    np.testing.assert_allclose(space.prior.inclusion, 5 / 3000)  # sizes 0 to 10 are equally likely


def test_nested_holds_each_leading_set_of_terms():
    case = naive.plain_case(naive.correlated(0, 400, 150, signals=0))
    case.data["y"] += case.data["x2"]
    post = case.fit(space=Nested(), prior=GPrior())
    assert post.space_size == len(post.models) == 151
    assert post.highest_model.terms == ("x0", "x1", "x2")
    np.testing.assert_allclose(post.models["log_prior"], -math.log(151))
    for row in post.models[::30].itertuples():
        assert row.terms == tuple(itertools.islice(case.terms, row.size))
        assert row.log_bayes_factor == pytest.approx(
            naive.fit_model(case, row.terms, GPrior()).log_b
        )


@pytest.mark.parametrize(
    ("probabilities", "model_prior", "expected"),
    [(None, None, [1, 1, 1]), ([5, 2, 1], None, [5, 2, 1]), (None, BetaBinomial(), [12, 3, 2])],
)
def test_listed_models_take_their_prior(hald, probabilities, model_prior, expected):
    models = [(), ("x4",), ("x1", "x2")]
    post = bs.fit("y ~ .", hald, space=Listed(models, probabilities), model_prior=model_prior)
    ours = [math.exp(post.model(model).log_prior) for model in models]
    np.testing.assert_allclose(ours, np.array(expected) / sum(expected))
    assert post.inclusion["x3"] == 0


@pytest.mark.parametrize(
    ("formula", "always", "left"),
    [
        ("y ~ .", "x2", ["x3", "x4"]),
        ("y ~ .", "x2 + x3", ["x4"]),
        ("y ~ x1 + x2*x3 + x4", "x2:x3", ["x4"]),
    ],
)
def test_what_an_always_term_requires_is_always_in(hald, formula, always, left):
    post = bs.fit(formula, hald, always=always, space=Subsets(requires={"x2": "x1"}))
    assert list(post.inclusion.index) == left


def test_a_term_brings_the_copy_of_it_that_it_requires(hald):
    space = Subsets(requires={"x1": ["twice", "x2"]})
    post = bs.fit("y ~ x1 + x2 + twice", hald.assign(twice=2 * hald.x1), space=space)
    assert {*post.models["terms"]} == {(), ("x2",), ("x1", "x2")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"space": Subsets(requires={"x1": "x2", "x2": "x1"})}, "cycle"),
        (lambda: {"space": Subsets(requires={"x1": "x22"})}, "Did you mean 'x2'"),
        (lambda: {"space": Subsets(heredity="both")}, "'strong', 'weak', 'none'"),
        (lambda: {"space": Subsets(max_size=2.5)}, "max_size must be a whole number"),
        (lambda: {"space": Listed([["x1", "x2"], ["x2", "x1"]])}, "same model"),
        (lambda: {"space": Listed(["x1"], [1]), "model_prior": BetaBinomial()}, "not both"),
        (lambda: {"space": Listed({"x1": 0.9, "x2": 0.1})}, "go in a second list"),
        (lambda: {"space": Listed(["x1", "x2"], {1: 0.9, 2: 0.1})}, "needs a list with one"),
        (lambda: {"space": Listed({"x1", "x2"}, [0.9, 0.1])}, "no order"),
        (lambda: {"space": Listed([{"x1": True, "x2": False}])}, "list of names"),
        (lambda: {"model_prior": BySize(pd.Series({1: 0.2, 0: 0.8}))}, "Series has 1, 0"),
        (lambda: {"model_prior": Bernoulli({"x1": 0.5})}, "no probability for 'x2'"),
        (lambda: {"model_prior": Bernoulli({"x1": 1})}, "put it in `always`"),
        (lambda: {"model_prior": BetaBinomial(expected_size=4)}, "below the 4 candidate"),
        (lambda: {"model_prior": BySize([1] * 6)}, "sizes 0 to 4"),
        (lambda: {"model_prior": BySize([0, 0, 1]), "space": Subsets(max_size=1)}, "every model"),
    ],
)
def test_bad_spaces_and_priors_are_named(hald, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.fit("y ~ .", hald, **options())


def test_by_size_gives_each_nested_model_its_probability(hald):
    models = bs.fit("y ~ .", hald, space=Nested(), model_prior=BySize([1, 2, 3, 4])).models
    np.testing.assert_allclose(np.exp(models["log_prior"]), (models["size"] + 1) / 10)


@pytest.mark.parametrize("model_prior", [BySize([0.2] * 5), BetaBinomial(expected_size=2)])
def test_a_prior_that_suits_only_the_whole_formula_names_the_dropped_terms(hald, model_prior):
    with pytest.raises(bs.InputError, match=r"2 candidate terms.*no candidates: 'one', 'twice'"):
        bs.fit(
            "y ~ x1 + x2 + one + twice",
            hald.assign(one=1.0, twice=2 * hald.x1),
            model_prior=model_prior,
        )


def test_a_set_of_models_has_one_order_in_every_process():
    names = [f"x{number}" for number in range(9)]
    assert Listed({*names}) == Listed(names)


def test_listed_probabilities_are_not_called_uniform(hald):
    post = bs.fit("y ~ .", hald, space=Listed(["x1", "x2"], [9, 1]))
    assert "the listed probabilities on models" in " ".join(str(post).split())


@pytest.mark.parametrize("terms", [48, 50, 53, 300])
def test_free_terms_make_a_power_of_two(terms):
    design = build_design("y ~ .", naive.correlated(0, 400, terms))
    assert resolve_space(design, Subsets(), Uniform()).count.total == 2**terms
