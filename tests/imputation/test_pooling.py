"""Completed tables as users meet them: pooled, printed, saved, and predicting rows with gaps."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesift as bs
from bayesift import InputError
from bayesift.cli import main
from bayesift.sklearn import BMARegressor

pytestmark = pytest.mark.usefixtures("short_runs")

QUICK = {"missing": "impute", "imputations": 4, "threads": 1}


@pytest.fixture
def post(gappy):
    return bs.fit("y ~ a + b + g + log(dose)", gappy, **QUICK)


@pytest.fixture
def tables(gappy):
    rng = np.random.default_rng(1)
    return [
        gappy.fillna({"a": pd.Series(rng.normal(size=120)), "g": "v", "dose": rng.uniform(1, 2)})
        for _ in range(3)
    ]


@pytest.mark.parametrize("method", [bs.methods.Enumerate(), bs.methods.Certify()])
def test_given_tables_are_averaged_with_equal_weights(tables, method):
    each, post = [bs.fit("y ~ .", t) for t in tables], bs.fit("y ~ .", tables, method=method)
    inclusion = np.array([own.inclusion for own in each])
    np.testing.assert_allclose(post.inclusion, inclusion.mean(axis=0), atol=1e-3)
    np.testing.assert_allclose(post.inclusion_error, stats.sem(inclusion), atol=1e-2)
    means, sds = (np.array([own.coefficients[k] for own in each]) for k in ("mean", "sd"))
    rubin = np.sqrt((sds**2).mean(axis=0) + means.var(axis=0))
    np.testing.assert_allclose(post.coefficients.sd, rubin, rtol=1e-2)
    terms = post.highest_model.terms
    expected = np.mean([own.model(terms).probability for own in each])
    assert post.highest_model.probability == pytest.approx(expected, abs=1e-3)


def test_the_summary_counts_gaps_and_rows_with_no_response(gappy):
    post = bs.fit("y ~ .", gappy.assign(y=gappy.y.mask(gappy.index >= 100)), **QUICK)
    text = " ".join(str(post).split())
    assert "on 100 observations" in text
    assert "Dropped 20 rows for missing values in 'y'" in text
    assert (
        "in 60 of the 100 rows. Each column's share of gaps: 'dose' 30%, 'a' 24%, 'g' 12%" in text
    )
    assert "± std. error" in text


def test_complete_data_give_the_plain_fit_and_predict_gaps(gappy):
    whole = gappy.dropna()
    post = bs.fit("y ~ a + b", whole, missing="impute")
    pd.testing.assert_frame_equal(post.coefficients, bs.fit("y ~ a + b", whole).coefficients)
    line = stats.linregress(whole.b, whole.a)
    likely = post.predict({"a": [line.intercept + line.slope], "b": [1]})
    assert post.predict({"a": [None], "b": [1]})[0] == pytest.approx(likely[0], abs=0.1)


def test_intervals_of_rows_with_gaps_cover():
    rng = np.random.default_rng(2)
    whole = pd.DataFrame({"a": rng.normal(size=2000), "g": rng.choice(["u", "v"], 2000)})
    whole["y"] = 2 * whole.a + 2 * (whole.g == "u") + rng.normal(size=2000)
    post = bs.fit("y ~ .", whole.assign(a=whole.a.mask(whole.index < 300)), **QUICK)
    limits = post.predict_interval({"a": [None, None, 0], "g": ["u", None, "u"]})
    widths = 2 * 1.96 * np.sqrt([5, 6, 1])
    np.testing.assert_allclose(limits.upper - limits.lower, widths, rtol=0.07)
    density = post.log_predictive_density({"a": [None], "g": ["u"], "y": [3]})[0]
    assert density == pytest.approx(stats.norm.logpdf(3, 2, np.sqrt(5)), abs=0.07)


def test_a_prediction_sees_neither_the_response_nor_other_rows(post, gappy):
    predicted = post.predict(gappy)
    np.testing.assert_allclose(post.predict(), predicted)
    np.testing.assert_allclose(post.predict(gappy.assign(y=0)), predicted)
    for rows in ([0], [20, 70], [28]):
        np.testing.assert_allclose(post.predict(gappy.loc[rows]), predicted[rows])
    assert np.isfinite(post.model(["a"]).predict(gappy[["a"]])).all()


def test_a_contrast_holds_imputed_values_fixed(post, gappy):
    change = post.contrast(gappy.assign(b=1), gappy.assign(b=0))
    assert change["mean"] == pytest.approx(post.coefficients.loc["b", "mean"])


@pytest.mark.parametrize(
    "options", [{}, {"errors": "robust"}, {"formula": "Surv(exp(y)) ~ a + b + g"}]
)
def test_a_saved_result_is_whole(gappy, options, tmp_path):
    post = bs.fit(**{"formula": "y ~ a * g + b"} | options, data=gappy, **QUICK)
    post.save(tmp_path / "fit.bayesift")
    loaded = bs.load(tmp_path / "fit.bayesift")
    assert str(loaded) == str(post)
    np.testing.assert_allclose(loaded.predict(gappy), post.predict(gappy))
    if "formula" in options:
        curves = [each.predict_survival(gappy[:30], [1]) for each in (loaded, post)]
        np.testing.assert_allclose(*curves, equal_nan=False)


def test_a_checkpoint_resumes_and_knows_its_gaps(gappy, tmp_path):
    options = QUICK | {"checkpoint": tmp_path / "run"}
    first, second = (bs.fit("y ~ .", gappy, **options) for _ in range(2))
    pd.testing.assert_series_equal(first.inclusion, second.inclusion)
    with pytest.raises(InputError, match="imputations"):
        bs.fit("y ~ .", gappy, **options | {"imputations": 5})


def test_copies_and_empty_cells_are_the_same_in_every_table(gappy):
    data = gappy.assign(twice=2 * gappy.a, h=np.where(gappy.g == "u", "p", ["p", "q"] * 60))
    post = bs.fit("y ~ a + twice + g * h", data, **QUICK)
    assert post.copies == {"a": ("twice",)}
    assert np.isfinite(
        [t.evidence.log_bayes_factors(post._outcome.tally.top.models) for t in post._problem.tables]
    ).all()


@pytest.mark.filterwarnings("ignore:The fit did not converge")  # The runs are cut short.
def test_cross_validation_does_not_impute_from_held_out_responses():
    """Imputed with their own responses, these rows would have an error near 1 and not 10."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    data = data.assign(y=3 * data.a + rng.normal(size=200), a=data.a.mask(data.index % 2 == 0))
    scores = bs.cross_validate("y ~ .", data, folds=2, **QUICK)
    assert scores.observations["average"] == 200
    assert scores.squared_error["average"] == pytest.approx(5.5, rel=0.3)


def test_an_estimator_takes_gaps(gappy):
    x = gappy[["a", "b"]].to_numpy()
    assert BMARegressor(**QUICK).fit(x, gappy.y).score(x, gappy.y) > 0.5


def test_the_command_reads_mices_long_format(gappy, tables, tmp_path, capsys):
    long = pd.concat([gappy, *tables], keys=range(4), names=[".imp", ".id"]).reset_index()
    long.to_csv(file := tmp_path / "long.csv", index=False)
    with pytest.raises(SystemExit) as stop:
        main(["fit", str(file), "y ~ .", "--tables", ".imp", "--save", str(tmp_path / "fit")])
    assert not stop.value.code
    assert "3 completed tables" in capsys.readouterr().out
    np.testing.assert_allclose(
        bs.load(tmp_path / "fit").inclusion, bs.fit("y ~ .", tables).inclusion
    )
    with pytest.raises(bs.InputError, match=r"stack 4 imputed tables.*--tables \.imp"):
        bs.fit("y ~ a + b", long, missing="drop")
    assert len(bs.fit("y ~ a + b", long[long[".imp"] == 2]).predict()) == len(gappy)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d, t: bs.search("y ~ .", d, missing="impute"), "search cannot"),
        (lambda d, t: bs.cross_validate("y ~ .", t), "held-out responses"),
        (lambda d, t: bs.fit("y ~ .", t, imputations=5), "imputations is only"),
        (lambda d, t: bs.fit("y ~ .", d, missing="impute", imputations=1), "imputations"),
        (lambda d, t: bs.fit("y ~ .", [d, d], missing="impute"), "must be completed"),
        (lambda d, t: bs.fit("y ~ .", [t[0], d]), "table 2. Values are missing"),
        (lambda d, t: bs.fit("y ~ .", [t[0], t[1][1:]]), "table 2. It has 119 rows"),
        (lambda d, t: bs.fit("y ~ .", [t[0], t[1].assign(g="z")]), "table 2.*never saw"),
        (lambda d, t: bs.fit("y ~ .", [{"y": 1, "x": 2}]), "list of completed tables"),
        (lambda d, t: bs.fit("y ~ .", d.assign(b=np.nan), **QUICK), "'b' has no value"),
        (lambda d, t: bs.fit("y ~ a + ar1(t)", d.assign(t=d.index), **QUICK), "ar1"),
        (lambda d, t: bs.fit("y ~ a", d.assign(n=2), frequencies="n", **QUICK), "'n' repeats"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(gappy, tables, call, message):
    with pytest.raises(InputError, match=message):
        call(gappy, tables)
