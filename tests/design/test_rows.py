import pickle

import numpy as np
import pandas as pd
import pytest
from designs import build

from bayesift.errors import InputError

FORMULA = "y ~ a * g + bs(b, df=4) + C(k)"


@pytest.fixture
def design(data):
    return build(FORMULA, data, always="h", offset="c", missing="drop")


def test_one_new_row_matches_a_batch_in_any_column_order(design, data):
    fitted = design.rows()
    for new in (data.iloc[[41], ::-1], data.iloc[41].to_dict(), data[41:42].astype({"k": float})):
        rows = design.rows(new)
        np.testing.assert_array_equal(rows.candidates(), fitted.candidates()[41:42])
        assert rows.base().toarray().tolist() == [[1, 1]]
        assert rows.offset.tolist() == [data.c[141]]


def test_chosen_terms_need_only_their_own_columns(design, data):
    columns = [*design.terms[3].columns, 0][::-1]
    rows = design.rows(data[["a", "b", "c", "h"]], terms=[0, 3])
    np.testing.assert_array_equal(rows.candidates(columns), design.rows().candidates()[:, columns])
    assert design.rows(data[["c", "h"]], terms=[]).candidates([]).shape == (60, 0)


def test_blocks_cover_the_complete_rows(design, data):
    data.loc[103, "a"] = np.nan
    rows = design.rows(data, response=True)
    blocks = list(rows.blocks(25))
    assert [len(block) for block in blocks] == [25, 25, 9]
    np.testing.assert_array_equal(np.vstack([b.candidates() for b in blocks]), rows.candidates())
    pd.testing.assert_series_equal(
        pd.concat([block.label(block.response) for block in blocks]),
        data.y.drop(103),
        check_names=False,
    )


def test_an_incomplete_row_never_vanishes(design, data):
    new = data[:3].assign(g=["p", None, "r"]).set_axis(["i", "i", "j"])
    rows = design.rows(new)
    assert (len(rows), rows.complete.tolist()) == (2, [True, False, True])
    expected = pd.DataFrame({"mean": [1, np.nan, 2]}, index=new.index)
    pd.testing.assert_frame_equal(rows.label({"mean": np.array([1.0, 2.0])}), expected)
    with pytest.raises(InputError, match="missing values in row i: 'g'"):
        build(FORMULA, data).rows(new)


@pytest.mark.parametrize("spoil", [lambda d: d[:0], lambda d: d.assign(b=None, g=np.nan)])
def test_there_may_be_no_complete_row(design, data, spoil):
    rows = design.rows(spoil(data), response=True)
    assert rows.candidates().shape == (0, design.starts[-1])
    assert design.reduction.base_leverage(rows.base()).shape == rows.offset.shape == (0,)
    assert rows.label(rows.response).isna().all()


def test_weights_are_read_where_new_rows_have_them(data):
    design = build("y ~ a", data, weights="b")
    np.testing.assert_array_equal(design.rows(data).weights, data.b)
    np.testing.assert_array_equal(design.rows(data[["a"]]).weights, 1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.assign(g="z"), "'g' has the value 'z', a level that the fit never saw"),
        (lambda d: d.assign(g=1), "'g' has the value '1'"),
        (lambda d: d.assign(k=9), "'k' has the value '9'"),
        (lambda d: d.astype({"a": str}), "'a' held numbers in the fit"),
        (lambda d: d.assign(b=np.inf), "'b' is infinite"),
        (lambda d: d.rename(columns={"h": "H"}), "no column 'h'. Did you mean 'H'"),
        (lambda d: d.drop(columns="c"), "no column 'c'"),
    ],
)
def test_bad_new_rows_are_named(design, data, spoil, message):
    with pytest.raises(InputError, match=message):
        design.rows(spoil(data))


def test_a_computed_level_or_a_response_may_be_unseen_too(data):
    design = build("I(y > 0) ~ C(floor(b * 2))", data, binary=True)
    with pytest.raises(InputError, match="never saw"):
        design.rows({"b": [7.0]})
    design = build("h ~ a", data, binary=True, event="u")
    with pytest.raises(InputError, match="never saw"):
        design.rows({"a": [0], "h": ["w"]}, response=True)


def test_a_design_without_rows_has_none_of_their_labels(data):
    names = [f"patient {number}" for number in range(len(data))]
    for index in (pd.CategoricalIndex(names), pd.MultiIndex.from_arrays([names, data.k])):
        design = build("y ~ a + g", data.set_axis(index))
        assert b"patient" in pickle.dumps(design)
        assert b"patient" not in pickle.dumps(design.without_rows())
