"""`fit_arrays`, against `fit` on the same numbers in a table."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bayesift as bs
from bayesift.design import compression, implicit, projection
from bayesift.methods import Sample
from bayesift.priors import GPrior
from bayesift.spaces import Subsets

FORMS = {
    "int8": lambda x: x.astype(np.int8),
    "float32": lambda x: np.asfortranarray(x, np.float32),
    "csr": lambda x: sparse.csr_matrix(x.astype(np.int8)),
    "coo": sparse.coo_array,
}


def counts(seed, rows, columns):
    rng = np.random.default_rng(seed)
    x = rng.binomial(2, 0.3, size=(rows, columns)).astype(float)
    return x, x[:, 3] - x[:, 5] + rng.normal(size=rows)


def table(x, **more):
    return pd.DataFrame(x).add_prefix("x").assign(**more)


@pytest.fixture
def never_stored(monkeypatch):
    """Small matrices take the route of large ones, and may not be expanded."""
    monkeypatch.setattr(projection, "MOST_STORED", 0)
    monkeypatch.setattr(compression, "_MOST_PACKED", 0)
    monkeypatch.setattr(implicit, "PIECE_CELLS", 100)


def assert_same(post, expected, new, new_table):
    pd.testing.assert_series_equal(post.inclusion, expected.inclusion, atol=1e-7)
    pd.testing.assert_frame_equal(post.coefficients, expected.coefficients, atol=1e-5)
    assert (post.copies, post.errors) == (expected.copies, expected.errors)
    np.testing.assert_allclose(post.predict(new), expected.predict(new_table), atol=1e-6)
    np.testing.assert_allclose(post.predict(new_table), expected.predict(new_table), atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_implicit", [False, True])
def test_every_form_gives_the_tables_posterior(form, is_implicit, request):
    x, y = counts(0, 60, 10)
    x[:, 7], x[:, 8] = 2 - x[:, 3], 1
    expected = bs.fit("y ~ .", table(x, y=y))
    if is_implicit:
        request.getfixturevalue("never_stored")
    post = bs.fit_arrays(FORMS[form](x), y)
    assert_same(post, expected, FORMS[form](x[:4]), table(x[:4]))
    assert post.copies == {"x3": ("x7",)}
    assert post.recommended_model.terms == expected.recommended_model.terms


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "ordinal", "multinomial"])
def test_families_and_options(family, never_stored):
    x, y = counts(1, 150, 7)
    y = {"gaussian": y, "binomial": y > 0}.get(family, np.digitize(y, [-0.5, 0.8]))
    repeats, options = 1 + np.arange(150) % 2, {"family": family, "always": ["C(x0)", "x2"]}
    post = bs.fit_arrays(sparse.csc_array(x), y, frequencies=repeats, **options)
    expected = bs.fit("y ~ .", table(x, y=y, n=repeats), frequencies="n", **options)
    pd.testing.assert_series_equal(post.inclusion, expected.inclusion, atol=1e-7)
    np.testing.assert_allclose(post.predict(x[:4]), expected.predict(table(x[:4])), atol=0.01)
    assert "x3" in str(post)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_wide_sparse_data_are_sampled_saved_and_pickled(family, never_stored, tmp_path):
    x, y = counts(2, 120, 400)
    y = y > 0 if family == "binomial" else y
    options = {"family": family, "prior": GPrior(), "method": Sample(0.01)}
    post = bs.fit_arrays(sparse.csr_array(x), y, checkpoint=tmp_path / "run", **options)
    expected = bs.fit("y ~ .", table(x, y=y), **options)
    np.testing.assert_allclose(post.inclusion, expected.inclusion, atol=0.03)
    post.save(tmp_path / "post.bayesift")
    for again in (bs.load(tmp_path / "post.bayesift"), pickle.loads(pickle.dumps(post))):
        assert str(again) == str(post)
        np.testing.assert_allclose(again.predict(x[:3]), post.predict(x[:3]))
    x[0, 300] += 1
    with pytest.raises(bs.InputError, match="the data differ"):
        bs.fit_arrays(sparse.csr_array(x), y, checkpoint=tmp_path / "run", **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"family": "poisson", "always": "x0", "prior": GPrior(5)},
        {"cluster": np.arange(80) // 4},
    ],
)
def test_robust_errors_leave_a_wide_matrix_packed(options, never_stored, tmp_path):
    x, y = counts(3, 80, 100)
    y = np.rint(np.exp(y / 2))
    options = options | {"errors": "robust", "space": Subsets(max_size=1)}
    columns = {name: options[name] for name in options if name == "cluster"}
    expected = bs.fit("y ~ .", table(x, y=y, **columns), **options | {n: n for n in columns})
    post = bs.fit_arrays(sparse.csr_array(x), y, **options)
    assert isinstance(post._problem.errors.correction.factor, implicit.Implicit)
    post.save(tmp_path / "robust.bsf")
    for each in post, bs.load(tmp_path / "robust.bsf"), pickle.loads(pickle.dumps(post)):
        assert_same(each, expected, x[:4], table(x[:4]))


def test_cox_refuses_to_expand_a_large_matrix(never_stored, monkeypatch):
    monkeypatch.setattr(implicit, "_MOST_EXPANDED", 100)
    x, y = counts(3, 40, 20)
    with pytest.raises(bs.InputError, match="a Cox or conditional logistic fit needs"):
        bs.fit_arrays(sparse.csr_array(x), np.c_[np.exp(y), y > -1])


def test_a_sparse_matrix_is_never_dense():
    rng = np.random.default_rng(3)
    x = sparse.random_array((2000, 8000), density=0.01, rng=rng, format="csc")
    y = 12 * x[:, [9]].toarray()[:, 0] + rng.normal(size=2000)
    tracemalloc.start()
    post = bs.fit_arrays(x, y, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert post.median_model.terms == ("x9",)
    assert peak < 0.8 * 8 * 2000 * 8000


@pytest.mark.parametrize("order", ["C", "F"])
def test_genotypes_take_two_bits_each(order, tmp_path):
    x, y = counts(9, 7001, 12)
    y[5] = np.nan
    for rows in (slice(None), slice(6, None)):
        post = bs.fit_arrays(x[rows].astype(np.int8, order), y[rows], missing="drop")
        post.save(tmp_path / "post.bayesift")
        expected = bs.fit("y ~ .", table(x, y=y)[rows], missing="drop")
        assert_same(bs.load(tmp_path / "post.bayesift"), expected, x[:3], table(x[:3]))
    assert post._problem.design.table.packed.codes.nbytes < x.size / 4


def test_the_result_keeps_its_own_copy():
    x, y = counts(4, 40, 6)
    post = bs.fit_arrays(x, y, names=[*"abcyef"], offset="0 * a + 1")
    before = post.predict()
    x[:] = 0
    assert post.predict().equals(before)
    assert post.median_model.terms == ("y", "f")


def test_missing_values():
    x, y = counts(5, 50, 6)
    x[3, 4] = np.nan
    with pytest.raises(bs.InputError, match="x4"):
        bs.fit_arrays(sparse.csr_array(x), y)
    for form in (np.float32, sparse.csr_array):
        post = bs.fit_arrays(form(x), y, missing="drop")
        expected = bs.fit("y ~ .", table(x, y=y), missing="drop")
        assert_same(post, expected, form(x[:5]), table(x[:5]))


def test_imputation_and_a_treatment():
    x, y = counts(5, 80, 6)
    post = bs.fit_arrays(sparse.csr_array(x), y, treatment="x3")
    pd.testing.assert_frame_equal(
        post.effect, bs.fit("y ~ .", table(x, y=y), treatment="x3").effect
    )
    x[3, 4] = np.nan
    post = bs.fit_arrays(x, y, missing="impute")
    assert_same(post, bs.fit("y ~ .", table(x, y=y), missing="impute"), x[:5], table(x[:5]))


def test_survival_times_with_their_status(never_stored):
    x, y = counts(8, 90, 6)
    time, status = np.exp(y), np.arange(90) % 4 > 0
    post = bs.fit_arrays(x.astype(np.int8), np.c_[time, status])
    expected = bs.fit("Surv(time, status) ~ .", table(x, time=time, status=status))
    assert_same(post, expected, x[:5], table(x[:5]))


def test_what_an_always_term_requires_joins_it():
    x, y = counts(6, 50, 6)
    post = bs.fit_arrays(x, y, always="x4", space=Subsets(requires={"x4": "x2", "x5": "x1"}))
    assert list(post.inclusion.index) == ["x0", "x1", "x3", "x5"]


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (np.ones(5), np.ones(5), {}, "rows and columns"),
        (np.ones((5, 0)), np.ones(5), {}, "no columns"),
        (np.full((5, 2), "a"), np.ones(5), {}, "real numbers"),
        (np.eye(5), np.ones(4), {}, "each of the 5 rows"),
        (np.eye(5), np.arange(5), {"weights": [1, 2]}, "weights must have one value"),
        (np.eye(5), np.arange(5), {"names": ["a"]}, "each of the 5 columns"),
        (np.eye(5), np.arange(5), {"names": [*"abcda"]}, "named 'a'"),
        (np.eye(5), np.ones((5, 2)), {"family": "binomial"}, "successes with trials="),
        (np.diag([1, 1, 1, 1, np.inf]), np.arange(5), {}, "'x4' is infinite"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.fit_arrays(x, y, **options)


def test_new_rows_need_every_column():
    x, y = counts(7, 30, 6)
    with pytest.raises(bs.InputError, match="5 columns, but the fit had 6"):
        bs.fit_arrays(x, y).predict(x[:, :5])
