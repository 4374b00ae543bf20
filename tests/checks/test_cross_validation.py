import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from trial import FAMILIES, trial

import bayesift as bs
from bayesift.checks.fits import Analysis
from bayesift.checks.folds import random_folds
from bayesift.methods.mc3 import MC3
from bayesift.methods.sampling import Sample

MODELS = ["average", "highest", "median", "best", "full", "recommended"]


@pytest.fixture
def trained(monkeypatch):
    """The rows of each fit that is made."""
    seen, fit = [], Analysis.fit
    monkeypatch.setattr(Analysis, "fit", lambda *a: seen.append(a[1]) or fit(*a))
    return seen


def test_the_full_model_under_a_flat_prior_has_the_press_statistic(hald):
    x = np.column_stack([np.ones(13), hald.drop(columns="y")])
    hat = x @ np.linalg.pinv(x)
    squares = ((hald.y - hat @ hald.y) / (1 - hat.diagonal())) ** 2
    full = bs.cross_validate("y ~ .", hald, folds=13, prior=bs.priors.GPrior(1e12)).loc["full"]
    assert full.squared_error == pytest.approx(squares.mean())
    assert full.squared_error_se == pytest.approx(stats.sem(squares))


@pytest.mark.parametrize("family", FAMILIES)
def test_scores_are_those_of_a_plain_loop(family):
    (response, options), data, labels = FAMILIES[family], trial(45), np.arange(45) % 2
    formula = f"{response} ~ a + g + bs(b, df=3)"
    parts = []
    for label in (0, 1):
        post, new = bs.fit(formula, data[labels != label], **options), data[labels == label]
        each = [post, post.highest_model, post.median_model, post.best_model]
        observed = new[response] == "cured" if "event" in options else new[response]
        observed = observed / (new["size"] if "trials" in options else 1)
        weight = new.get(options.get("weights", options.get("trials")), 1.0)
        each += [post.model([*post.inclusion.index]), post.recommended_model]
        for name, model in zip(MODELS, each, strict=True):
            error, log = (observed - model.predict(new)) ** 2, model.log_predictive_density(new)
            part = pd.DataFrame({"error": error, "log": log, "weight": weight, "model": name})
            parts.append(part.loc[part.index.repeat(new.get(options.get("frequencies"), 1))])
    by_model = dict(list(pd.concat(parts).groupby("model")))
    table = bs.cross_validate(formula, data, folds=labels, **options)
    assert table.index.tolist() == MODELS
    for name, row in table.iterrows():
        own = by_model[name]
        gap = own.log.to_numpy() - by_model["average"].log.to_numpy()
        assert row.squared_error == pytest.approx(np.average(own.error, weights=own.weight))
        assert (row.log_score, row.log_score_se) == pytest.approx(
            (own.log.mean(), stats.sem(own.log))
        )
        assert row.log_score_difference_se == pytest.approx(stats.sem(gap))
        assert row.observations == len(own)


def test_folds_follow_the_seed_and_not_the_threads(hald):
    first, same, other = (
        bs.cross_validate("y ~ .", hald, folds=3, seed=seed, threads=threads)
        for seed, threads in ((1, 1), (1, 2), (2, 1))
    )
    assert_frame_equal(first, same, check_exact=True)
    assert first.squared_error["full"] != other.squared_error["full"]


@pytest.mark.parametrize("folds", [2, 7, 10])
@pytest.mark.parametrize("most", [1, 9])
def test_folds_are_an_even_stratified_partition(folds, most):
    rng = np.random.default_rng(folds)
    counts, events = rng.integers(1, most + 1, 53), rng.random(53) < 0.2
    held = np.array(list(random_folds(counts, events, folds, seed=0)))
    assert held.min() >= 0
    assert np.array_equal(held.sum(axis=0), counts)
    assert np.ptp(held.sum(axis=1)) <= 1
    assert np.ptp(held[:, events].sum(axis=1)) <= 1


@pytest.mark.parametrize("count", [1000, 10**10])
def test_a_rows_repeats_fall_into_folds_at_random(count):
    held = np.array(list(random_folds(np.full(300, count), np.zeros(300, bool), 4, seed=0)))
    assert (held.sum(axis=0) == count).all()
    assert held.var() == pytest.approx(count * 3 / 16, rel=0.2)


def test_rare_events_are_spread_over_the_folds(trained):
    data = trial(40).assign(event=np.arange(40) < 4)
    bs.cross_validate("event ~ a", data, folds=4, family="binomial")
    assert [rows.event.sum() for rows in trained] == [3] * 4


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a * g", {}),
        ("y ~ a", {"always": "g"}),
        ("y ~ a + C(g, Treatment('rare'))", {}),
        ("y ~ a + I(g == 'rare')", {}),
        ("y ~ a + C(b > 9)", {}),
        ("y ~ I(b > 9)", {}),
        ("y ~ a + I(b > 9)", {"space": bs.spaces.Listed(["a", ["a", "I(b > 9)"]])}),
    ],
)
def test_a_level_seen_once_is_never_held_out(formula, options):
    data = trial(30)
    data.loc[7, ["g", "b", "y"]] = "rare", 10, 0
    table = bs.cross_validate(formula, data, folds=3, **options)
    assert np.isfinite(table.loc["average"]).all()
    assert (table.observations["average"], table.attrs["unscored"]) == (29, 1)


def test_no_row_is_both_fitted_and_scored(trained):
    data, labels = trial(30), np.arange(30) % 3
    data.loc[[3, 6, 9], "g"] = "rare"
    table = bs.cross_validate("y ~ a + g", data, folds=labels)
    assert [len(rows) for rows in trained] == [21, 20, 20]
    assert table.observations["full"] == sum(30 - len(rows) for rows in trained)


def test_a_term_that_a_fold_cannot_estimate_is_left_out_there():
    data = trial(30).assign(flag=np.arange(30) == 4)
    full = bs.cross_validate("y ~ a + flag", data, folds=3).loc["full"]
    assert (full["size"], full.observations) == (pytest.approx(5 / 3), 30)


def test_dropped_rows_and_repeated_labels_change_nothing():
    data = trial(30)
    spoilt = pd.concat([data[:2].assign(a=np.nan), data, data[:3].assign(size=0, g="gone")])
    options = {"folds": 3, "frequencies": "size", "missing": "drop"}
    expected = bs.cross_validate("y ~ a + g", data, **options)
    assert_frame_equal(bs.cross_validate("y ~ a + g", spoilt, **options), expected)


def test_a_model_that_does_not_exist_has_a_row_of_nan():
    data = trial(30)
    data["total"] = data.a + data.c
    assert bs.cross_validate("y ~ a + c + total", data, folds=2).loc["full"].isna().all()
    space, prior = bs.spaces.Listed(["b", "c", "k"]), bs.priors.GPrior(1)
    table = bs.cross_validate("y ~ b + c + k", data, folds=2, space=space, prior=prior)
    assert table.notna().all(axis=1).tolist() == [True, True, False, True, True, True]


def test_wide_data_are_sampled_and_have_no_full_model():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40, 60))).add_prefix("x")
    data["y"] = 3 * data.x7 + rng.normal(size=40)
    table = bs.cross_validate("y ~ .", data, folds=2, method=Sample(tolerance=0.05))
    assert table.loc["full"].isna().all()
    assert table.squared_error["average"] < 2  # The noise has variance 1, and the response 10.


def test_a_fit_that_does_not_converge_is_not_passed_over(hald):
    with pytest.warns(UserWarning, match="did not converge in 2 of 2 folds"):
        bs.cross_validate("y ~ .", hald, folds=2, method=MC3(iterations=40))


def test_each_fold_has_a_checkpoint_of_its_own(hald, tmp_path):
    first, again = (
        bs.cross_validate("y ~ .", hald, folds=2, checkpoint=tmp_path / "run") for _ in range(2)
    )
    assert_frame_equal(first, again)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["run.fold1", "run.fold2"]


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (1, "at least 2"),
        (2.5, "whole number"),
        (14, "at most the number of rows, 13"),
        ("x1", "a label for each of the 13 rows"),
        ([0] * 13, "two different labels"),
        ([0] * 11 + [1] * 2, "With fold 1 of 2 held out: There are too few rows"),
    ],
)
def test_bad_folds_are_refused(hald, folds, message):
    with pytest.raises(bs.InputError, match=message):
        bs.cross_validate("y ~ .", hald, folds=folds)


def test_a_splitters_indices_are_refused_with_the_remedy(hald):
    splits = [(np.delete(np.arange(13), test), test) for test in np.array_split(np.arange(13), 3)]
    with pytest.raises(bs.InputError, match="label each row"):
        bs.cross_validate("y ~ .", hald, folds=splits)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ . + k", {}),
        ("I(y / k) ~ .", {}),
        ("y ~ .", {"offset": "k"}),
        ("y ~ .", {"weights": "k"}),
    ],
)
def test_frequencies_that_the_model_also_reads_keep_their_values(formula, options):
    data = trial(30)[["y", "a", "c", "k"]]
    found = bs.cross_validate(formula, data, folds=3, frequencies="k", **options)
    expected = bs.cross_validate(
        formula, data.assign(n=data.k), folds=3, frequencies="n", **options
    )
    assert_frame_equal(found, expected)


def test_fold_labels_in_another_order_are_refused(hald):
    site, shuffled = pd.Series(np.arange(13) % 4), hald.sort_values("y")
    with pytest.raises(bs.InputError, match="another order"):
        bs.cross_validate("y ~ x1", shuffled, folds=site)
    found = bs.cross_validate("y ~ x1", shuffled, folds=site.loc[shuffled.index])
    assert_frame_equal(found, bs.cross_validate("y ~ x1", hald, folds=site))


def test_a_rare_label_of_the_response_stays_with_the_fitted_rows(hald):
    data = hald.assign(status=["moved", *["dead", "alive"] * 6], same=1)
    table = bs.cross_validate("I(status == 'dead') ~ x1 + same", data, family="binomial", folds=3)
    assert table.attrs["unscored"] == 1
    assert "Not estimable, and so left out: 'same'" in table.attrs["notes"][0]
