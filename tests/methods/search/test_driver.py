import pickle
from functools import partial
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.methods import Annealing, Enumerate, Genetic, Hybrid, Tabu, subspace
from bayesift.methods.search import MC3Search, restarts
from bayesift.methods.search.restarts import Evaluations, Restart
from bayesift.model_list import ModelList
from bayesift.model_priors import BySize, Uniform
from bayesift.options import build_problem
from bayesift.priors import EmpiricalBayes, GPrior
from bayesift.spaces import Listed, Nested, Subsets
from bayesift.tally import Weighted

each_method = pytest.mark.parametrize("kind", [Hybrid, Annealing, Genetic, Tabu, MC3Search])
DATA = naive.correlated(3, 80, 12, signals=6, correlation=0.8)
FLS = {"prior": GPrior("bric"), "model_prior": Uniform()}

# From a separate prototype's certified pruning: the terms and their log B.
BEST_OF_FLS = (
    "SubSahara LifeExp GDP60 EcoOrg Confucian Muslim Protestants RuleofLaw EquipInv NequipInv",
    33.77088427,
)
BEST_OF_TRAPS = ("x1 x3 x4 x13 x14 x15 x17 x18 x20 x27 x31 x35 x38", 79.86972704)


def assert_finds_the_highest(formula, data, method, **options):
    found = bs.search(formula, data, method=method, **options)
    exact = bs.fit(formula, data, method=Enumerate(), **options).highest_model
    best = found.models["log_posterior"][0]
    assert best == pytest.approx(exact.log_bayes_factor + exact.log_prior, abs=1e-7)
    return found


@each_method
@pytest.mark.parametrize("seed", range(9))
def test_scores_only_admissible_models_and_agrees_with_the_twin(kind, seed):
    case = naive.random_case(seed)
    settings = naive.random_settings(seed, case)
    twin = naive.average(case, **settings)
    method = kind(evaluations=5000)
    found = bs.search(case.formula, case.data, method=method, **case.options, **settings)
    values = {model: fit.log_b + twin.log_prior[model] for model, fit in twin.fits.items()}
    models = found.models
    np.testing.assert_allclose(models["log_posterior"], models["terms"].map(values.get), atol=1e-7)
    assert models["log_posterior"][0] == pytest.approx(max(values.values()), abs=1e-7)
    assert found.evaluations <= len(twin.log_prior)


@each_method
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"space": Subsets(max_size=3)},
        {"model_prior": BySize([0, 0, 0, 0, 1])},
        {"model_prior": BySize([1, 0, 0, 1, 0, 0, 0, 1])},
        {"space": Subsets(requires={f"x{j}": f"x{j - 2}" for j in range(2, 12)})},
    ],
    ids=["free", "capped", "one size", "gaps", "chains"],
)
def test_stops_by_its_own_rule_at_the_highest_model(kind, options):
    found = assert_finds_the_highest("y ~ .", DATA, kind(), **options)
    assert 8 == found.agreeing_restarts <= found.restarts


@pytest.mark.parametrize("heredity", ["strong", "weak"])
def test_finds_an_interaction_whose_parents_do_nothing(heredity):
    data = naive.correlated(0, 200, 5, signals=0).eval("y = y + x1 * x3")
    formula = "y ~ (x0 + x1 + x2 + x3 + x4)**2"
    found = assert_finds_the_highest(formula, data, Hybrid(), space=Subsets(heredity, max_size=4))
    assert "x1:x3" in found.highest_model.terms


def test_searches_a_logistic_model():
    data = naive.correlated(1, 150, 11, signals=4).eval("y = y > 1")
    assert_finds_the_highest("y ~ .", data, Hybrid(), family="binomial")


@pytest.mark.parametrize("seed", range(5))
def test_default_finds_the_certified_best(seed):
    traps = pd.read_csv(Path(__file__).parents[2] / "data" / "traps40.csv")
    for data, options, (terms, log_b) in [
        (bs.datasets.load("fls"), FLS, BEST_OF_FLS),
        (traps, {"prior": GPrior()}, BEST_OF_TRAPS),
    ]:
        best = bs.search("y ~ .", data, seed=seed, **options).highest_model
        assert best.terms == tuple(terms.split())
        assert best.log_bayes_factor == pytest.approx(log_b, abs=1e-7)


def test_finds_strong_signals_among_more_terms_than_rows():
    data = naive.correlated(0, 60, 300, signals=0).eval("y = y + 2 * (x7 - x130 + x299)")
    found = bs.search("y ~ .", data, prior=GPrior("bric"))
    assert found.highest_model.terms == ("x7", "x130", "x299")
    assert "at most 29 columns" in " ".join(str(found).split())


def test_wide_data_are_not_copied():
    problem = bs.search("y ~ .", naive.correlated(0, 20, 50), method=Hybrid(1))._problem
    directions = restarts.Restarts(Hybrid(), problem, 1).subspace.directions
    assert np.shares_memory(directions, problem.design.reduction.factor)


def test_finds_a_model_of_more_than_64_terms():
    data = naive.correlated(0, 500, 90, signals=0, correlation=0.1)
    data["y"] += data.iloc[:, :70].sum(axis=1)
    found = bs.search("y ~ .", data, prior=GPrior(1e6), method=Hybrid(evaluations=1500))
    assert found.highest_model.terms == tuple(data.columns[:70])


def test_the_room_of_the_first_scorer_does_not_change_the_best(monkeypatch):
    monkeypatch.setattr(subspace, "FIRST_ROOM", 2)
    assert_finds_the_highest("y ~ .", DATA, Hybrid())


@each_method
def test_a_budget_is_spent_exactly_and_only_cuts_the_same_run_short(kind):
    def search(budget, threads):
        method = kind(evaluations=budget)
        return bs.search("y ~ .", bs.datasets.load("fls"), method=method, threads=threads, **FLS)

    long = search(20_000, 1)
    assert long.evaluations == long.trace["evaluations"].max() == 20_000
    assert long.models["terms"].is_unique
    assert long.models["found_at"].is_unique
    pd.testing.assert_frame_equal(search(20_000, 3).models, long.models, check_exact=True)
    last = long.models.loc[long.models["found_at"].idxmax()]
    assert last["terms"] in list(search(last["found_at"], 2).models["terms"])
    assert last["terms"] not in list(search(last["found_at"] - 1, 2).models["terms"])


def test_the_trace_rises_to_the_best_model_when_it_is_found():
    found = bs.search("y ~ .", DATA)
    trace, best = found.trace, found.models.iloc[0]
    assert trace["evaluations"].is_monotonic_increasing
    assert trace.groupby("restart")["log_posterior"].is_monotonic_increasing.all()
    assert trace["restart"].nunique() == found.restarts
    reached = trace[trace["best"] > best["log_posterior"] - 1e-8]
    assert reached["evaluations"].iloc[0] == best["found_at"]


@pytest.mark.parametrize(
    ("space", "count"), [(Nested(), 13), (Listed([[], ["x1"], ["x2", "x9"]]), 3)]
)
def test_a_list_of_models_is_scored_whole(space, count):
    found = assert_finds_the_highest("y ~ .", DATA, Tabu(), space=space)
    assert f"All {count} models were scored" in str(found)
    cut = bs.search("y ~ .", DATA, space=space, method=Tabu(evaluations=2))
    assert cut.evaluations == 2
    assert "too few to trust" in " ".join(str(cut).split())


def test_tunes_a_global_prior_as_enumeration_does():
    found = bs.search("y ~ .", DATA, prior=EmpiricalBayes("global"))
    exact = bs.fit("y ~ .", DATA, prior=EmpiricalBayes("global"), method=Enumerate())
    assert found.highest_model.terms == exact.highest_model.terms
    assert found._problem.tuned == pytest.approx(exact._problem.tuned, rel=0.2)


def test_a_restart_of_the_hybrid_climbs_from_the_given_start():
    problem = build_problem("y ~ .", DATA)
    job, stop = restarts.Restarts(Hybrid(), problem, 1), np.zeros(1, np.bool_)
    assert list(job(Restart(0, 1, start=(0, 11)), stop).best.models) == [(0, 11)]
    (top,) = job(Restart(0, start=(0, 11)), stop).best.log_weights
    highest = bs.fit("y ~ .", DATA, method=Enumerate()).highest_model
    assert top == pytest.approx(highest.log_bayes_factor + highest.log_prior)


@each_method
def test_an_exact_fit_is_an_error_that_names_its_columns(kind):
    with pytest.raises(bs.InputError, match="exact linear function of 'x2', 'x5'"):
        bs.search("y ~ .", DATA.eval("y = x2 - 3 * x5"), method=kind())


def test_a_result_prints_pickles_and_predicts():
    found = pickle.loads(pickle.dumps(bs.search("y ~ .", DATA, space=Subsets(max_size=2))))
    text = " ".join(str(found).split())
    assert "8 of 8 independent restarts" in text
    assert "a higher cap could change it" in text
    assert "<table>" in found._repr_html_()
    assert not hasattr(found, "inclusion")
    same = bs.fit("y ~ .", DATA, space=Subsets(max_size=2)).highest_model
    np.testing.assert_allclose(found.highest_model.predict(DATA[:3]), same.predict(DATA[:3]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hybrid(evaluations=0), "evaluations must be a whole number"),
        (lambda: Tabu(tenure=1.5), "tenure must be a whole number"),
        (lambda: Genetic(population=1), "population must be a whole number of at least 2"),
        (lambda: Genetic(population=10**9), "population may be at most 100,000"),
        (lambda: Annealing(sweeps=10**20), "sweeps may be at most 100,000"),
        (lambda: Annealing(hot=0.1, cold=1), "cold must be a finite number above 0 and below 0.1"),
        (lambda: bs.search("y ~ .", DATA, method=Enumerate()), "Hybrid()"),
        (lambda: bs.fit("y ~ .", DATA, method=Hybrid()), "Enumerate()"),
    ],
)
def test_bad_options_are_refused(call, message):
    with pytest.raises(bs.InputError, match=message):
        call()


@each_method
def test_factors_with_a_column_for_every_level(kind):
    rng = np.random.default_rng(0)
    data = pd.get_dummies(pd.DataFrame(rng.choice([*"abc"], (400, 6))).add_prefix("g"))
    data = data.assign(x=rng.normal(size=400))
    data["y"] = data.g0_a + data.x + rng.normal(size=400)
    found = bs.search("y ~ .", data, method=kind())
    assert found.highest_model.terms == ("g0_a", "x")
    assert found.trace["restart"].nunique() == found.restarts


def test_a_checkpoint_that_holds_no_model_starts_anew(hald, tmp_path, monkeypatch):
    search = partial(
        bs.search, "y ~ .", hald, method=Tabu(evaluations=16), checkpoint=tmp_path / "a"
    )
    nothing = Evaluations(
        np.zeros(0, np.int64), np.zeros(0), Weighted(ModelList.of([]), np.zeros(0))
    )
    with monkeypatch.context() as faulty:
        faulty.setattr(restarts.Restarts, "__call__", lambda *_: nothing)
        with pytest.raises(bs.InputError, match="Every model"):
            search()
    assert search().highest_model.terms == ("x1", "x2")
