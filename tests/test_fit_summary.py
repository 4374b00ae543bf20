import pickle

import numpy as np
import pandas as pd
import pytest
from summary_statistics import blocks, cross_products, z_scores

import bayesift as bs
from bayesift.design.summaries import from_cross_products, from_z_scores, summary_design
from bayesift.model_list import ModelList
from bayesift.options import build_problem

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def same(a, b, tolerance=1e-8):
    assert list(a.index) == list(b.index)
    assert a.to_numpy() == pytest.approx(b.to_numpy(), rel=tolerance, abs=tolerance, nan_ok=True)


def design_of(given):
    return summary_design(from_z_scores(**given, names=None), (), None)


def rounded(given, digits):
    return given | {key: given[key].round(digits) for key in ("z", "correlation")}


def awkward():
    data = blocks(0, 80, 8, effects=()).eval("y = y + x1 - x6") * np.logspace(-3, 5, 9) + 7
    return data.eval("twin = -2 * x1").eval("total = x2 + x3").assign(flat=3.0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prior": bs.priors.BIC()},
        {"prior": bs.priors.EmpiricalBayes("global"), "model_prior": bs.model_priors.Uniform()},
        {"always": ["x4", "x2"]},
        {"always": ["x1", "twin"], "space": bs.spaces.Subsets(requires={"x1": ["x7"]})},
        {"space": bs.spaces.Nested()},
    ],
)
def test_equals_a_fit_of_the_rows(options):
    data = awkward()
    rows = bs.fit("y ~ .", data, errors="classical", **options)
    means = {"x_means": data.mean().drop("y"), "y_mean": data.y.mean()}
    products = bs.fit_summary(**cross_products(data), **means, **options)
    for post in (products, bs.fit_summary(**z_scores(data), **options)):
        same(post.inclusion, rows.inclusion)
        assert post.log_evidence == pytest.approx(rows.log_evidence, abs=1e-8)
        assert post.copies == rows.copies
        assert post.recommended_model.terms == rows.recommended_model.terms
    moments = rows.coefficients[["mean", "sd"]]
    same(products.coefficients.loc[moments.index, ["mean", "sd"]] / moments.sd.values[:, None],
         moments / moments.sd.values[:, None], 1e-7)  # fmt: skip
    same(products.predict_interval(data), rows.predict_interval(data), 1e-7)


def test_z_scores_give_standardised_coefficients():
    data = bs.datasets.load("uscrime_log")
    rows = bs.fit("y ~ .", (data - data.mean()) / data.std(), errors="classical")
    post = bs.fit_summary(**z_scores(data))
    same(
        post.coefficients[["mean", "sd", "inclusion"]],
        rows.coefficients[["mean", "sd", "inclusion"]],
    )


def test_more_columns_than_rows():
    data = blocks(0, 60, 100).eval("twin = x10")
    rows = build_problem("y ~ .", data, errors="classical")
    rng = np.random.default_rng(0)
    models = ModelList.of(rng.choice(100, size, replace=False) for size in range(32))
    for statistics in (
        from_z_scores(**z_scores(data), names=None),
        from_cross_products(**cross_products(data), names=None),
    ):
        problem = build_problem("y ~ .", statistics, errors="classical")
        assert problem.log_posterior(models) == pytest.approx(rows.log_posterior(models), abs=1e-8)


@pytest.mark.parametrize("seed", range(30))
def test_honest_rounding_is_accepted_and_changes_little(seed):
    rng = np.random.default_rng(seed)
    rows, digits = rng.choice([50, 200, 2000]), rng.choice([2, 3, 4, 6])
    data = blocks(seed, rows, 100, correlation=rng.choice([0.5, 0.9, 0.999])).eval("twin = -x10")
    exact = z_scores(data)
    design = design_of(rounded(exact, digits))
    assert design.copies["twin"] in {"x9", "x10", "x11"} or digits == 2
    factor, names = design.reduction.factor, [*design.candidate_names, "y"]
    assert factor.T @ factor == pytest.approx(data[names].corr().to_numpy(), abs=25 * 0.1**digits)


@pytest.mark.parametrize("rows", [70, 300])
def test_rounded_statistics_give_nearly_the_same_answer(rows):
    data = blocks(1, rows, 80, (6, -5))
    options = {"space": bs.spaces.Subsets(max_size=2), "threads": 1}
    exact = bs.fit("y ~ .", data, errors="classical", **options).inclusion
    same(bs.fit_summary(**rounded(z_scores(data), 3), **options).inclusion, exact, 0.02)
    products = {key: np.round(value, 2) for key, value in cross_products(data).items()}
    same(bs.fit_summary(**products, **options).inclusion, exact, 0.02)


def test_pairwise_correlations_and_single_precision_are_accepted():
    data = blocks(0, 400, 60, correlation=0.999)
    gaps = data.drop(columns="y").mask(np.random.default_rng(0).random((400, 60)) < 0.005)
    assert np.linalg.eigvalsh(gaps.corr())[0] < -1e-4
    for correlation in (gaps.corr(), gaps.corr().round(3).astype("float32")):
        assert len(design_of(z_scores(data) | {"correlation": correlation}).terms) == 60


@pytest.mark.parametrize("seed", range(10))
def test_real_effects_may_be_many_or_cancel(seed):
    rng, data = np.random.default_rng(seed), blocks(seed, 2000, 60)
    for signal in (
        data.iloc[:, :60] @ rng.normal(size=60),
        data.eval("x5 - x6 + x25 - 2 * x26 + x27"),
    ):
        assert not design_of(z_scores(data.assign(y=data.y + signal))).copies


def test_a_total_and_its_parts_are_found():
    data = blocks(0, 2000, 10, (), correlation=0).eval("total = x0 + x1 + x2 + 0.01 * x9")
    data = data.eval("y = y + 0.3 * x9").drop(columns="x9")
    same(bs.fit_summary(**z_scores(data)).inclusion, bs.fit("y ~ .", data).inclusion)


@pytest.mark.parametrize("rows", [50, 500, 20_000])
@pytest.mark.parametrize("column", ["x10", "x31"])
@pytest.mark.parametrize("digits", [3, 15])
def test_a_flipped_sign_is_named(rows, column, digits):
    given = rounded(z_scores(blocks(0, rows, 60)), digits)
    given["z"][column] *= -1
    with pytest.raises(bs.InputError, match=f"z contradicts.* of '{column}' [a-z ]*flipped"):
        bs.fit_summary(**given)


def test_one_pair_with_opposite_signs_may_be_real():
    with pytest.warns(UserWarning, match="flipped sign, or") as caught:
        post = bs.fit_summary(n=5000, z=[5.12, -5.03], correlation=[[1, 0.9], [0.9, 1]])
    assert post.median_model.terms == ("x0", "x1")
    assert "flipped" in str(post)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("rows", "panel"), [(1000, 100), (1000, 400), (20_000, 150), (20_000, 300)]
)
@pytest.mark.parametrize("digits", [3, 15])
def test_a_panel_that_would_make_up_signals_is_refused(rows, panel, digits):
    given = z_scores(blocks(0, rows, 200))
    given["correlation"] = z_scores(blocks(1, panel, 200))["correlation"]
    with pytest.raises(bs.InputError, match=r"z contradicts correlation.*'x\d+'"):
        bs.fit_summary(**rounded(given, digits))


def test_a_large_panel_is_accepted():
    given = z_scores(blocks(0, 5000, 60))
    given["correlation"] = z_scores(blocks(1, 5000, 60))["correlation"]
    sets = bs.fit_summary(**given, threads=1).credible_sets()
    assert [len({*terms} & {"x10", "x30", "x50"}) for terms in sets["terms"]] == [1, 1, 1]


def test_impossible_matrices_are_named():
    given = z_scores(blocks(0, 500, 60))
    given["correlation"].loc["x41", "x42"] = -0.9
    with pytest.raises(bs.InputError, match="not symmetric: for 'x41' and 'x42'"):
        bs.fit_summary(**given)
    given["correlation"].loc["x42", "x41"] = -0.9
    with pytest.raises(bs.InputError, match=r"not positive semi-definite.*'x4[12]', 'x4[12]'"):
        bs.fit_summary(**given)


def test_false_copies_are_not_merged():
    correlation = [[1, 1, 0.8], [1, 1, -0.8], [0.8, -0.8, 1]]
    with pytest.raises(bs.InputError, match="not positive semi-definite"):
        bs.fit_summary(n=100, z=[1, 1, 1], correlation=correlation)


@pytest.mark.parametrize("z", [[0.0], [4.0], [0.0, 0.0], [-300.0, 1.0]])
def test_the_simplest_statistics(z):
    post = bs.fit_summary(n=10**6, z=z, correlation=np.eye(len(z)), prior=bs.priors.GPrior(100))
    share, n = z[0] ** 2 / (z[0] ** 2 + 10**6 - 2), 10**6
    expected = (n - 2) / 2 * np.log(101) - (n - 1) / 2 * np.log1p(100 * (1 - share))
    assert post.model("x0").log_bayes_factor == pytest.approx(expected, abs=1e-6)


def test_cross_products_that_explain_too_much_are_named():
    given = cross_products(blocks(0, 100, 20, (30,)))
    with pytest.raises(bs.InputError, match=r"xty contradicts xtx.*'x\d+'"):
        bs.fit_summary(**given | {"yty": given["yty"] / 2})


def test_labels_are_matched(hald):
    given = z_scores(hald)
    z, matrix = given["z"], given["correlation"]
    expected = bs.fit_summary(**given).inclusion
    same(bs.fit_summary(n=13, z=z[::-1], correlation=matrix[::-1]).inclusion, expected)
    plain = bs.fit_summary(n=13, z=[*z], correlation=matrix.to_numpy(), names=[*z.index])
    same(plain.inclusion, expected)
    numbered = {"z": z.reset_index(drop=True)[::-1], "correlation": pd.DataFrame(matrix.to_numpy())}
    same(bs.fit_summary(n=13, **numbered).inclusion, expected.set_axis(["x0", "x1", "x2", "x3"]))
    fewer = bs.fit_summary(n=13, z=z[["x4", "x1"]], correlation=matrix)
    same(fewer.inclusion, bs.fit("y ~ x1 + x4", hald).inclusion)
    assert "'x2', 'x3'" in " ".join(str(fewer).split())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": pd.Series([1.0, 2], ["x1", "rs9"])}, "lack 'rs9'"),
        ({"z": [1, 2, 3]}, "each of the 4 columns"),
        ({"z": [1, np.nan, 1, 1]}, "missing or infinite values for 'x2'"),
        ({"z": list("abcd")}, "only numbers"),
        ({"correlation": np.ones((4, 3))}, "square"),
        ({"correlation": 2 * np.eye(4)}, "1 on its diagonal"),
        ({"correlation": np.tril(np.ones((4, 4)))}, "other half"),
        ({"correlation": np.broadcast_to(0.0, (30_000, 30_000))}, "limit is 20,000"),
        ({"names": list("abcd")}, "already labelled"),
        ({"n": 3}, "n must be"),
        ({"yty": 1}, "either xtx"),
        ({"y_mean": 1}, "go with xtx"),
        ({"always": "x9"}, "no column"),
        ({"prior": bs.priors.Independent(1)}, "prior=.* needs the data's rows"),
        ({"family": "binomial"}, "family=.* needs the data's rows"),
        ({"errors": "robust"}, "errors=.* needs the data's rows"),
        ({"weights": np.ones(13)}, "weights=.* needs the data's rows"),
        ({"seeed": 1}, "Did you mean 'seed'"),
    ],
)
def test_refusals(hald, change, message):
    with pytest.raises(bs.InputError, match=f"(?s){message}"):
        bs.fit_summary(**z_scores(hald) | change)


def test_it_is_saved_and_reported_and_says_what_needs_rows(hald, tmp_path):
    post = bs.fit_summary(**cross_products(hald), checkpoint=tmp_path / "checkpoint")
    post.save(tmp_path / "fit")
    post.report(tmp_path / "page.html")
    assert "from cross-products" in (tmp_path / "page.html").read_text("utf-8")
    for each in (post, bs.load(tmp_path / "fit"), pickle.loads(pickle.dumps(post))):
        assert str(each) == str(post)
        for call in (each.predict, each.plot.fitted, lambda own=each: own.choose("log")):
            with pytest.raises(bs.InputError, match="needs the data's rows"):
                call()
        with pytest.raises(bs.InputError, match="x_means and y_mean"):
            each.predict(hald)
