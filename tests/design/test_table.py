from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from designs import build

from bayesift.errors import InputError


def arrow_backed(values):
    return pd.arrays.ArrowExtensionArray(values)


KINDS = {
    "dict": lambda d: d.to_dict("list"),
    "polars": pl.from_pandas,
    "enum": lambda d: pl.from_pandas(d).cast({"g": pl.Enum(["p", "q", "r"]), "h": pl.Categorical}),
    "arrow": lambda d: pa.Table.from_pandas(d, preserve_index=False),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow-backed": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "dictionary": lambda d: pa.table(d.astype({"g": "category"})).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "string views": lambda d: d.assign(g=arrow_backed(pa.array(d.g).cast(pa.string_view()))),
    "128 bits": lambda d: pl.from_pandas(d).cast({"k": pl.Int128}),
    "objects": lambda d: d.astype(object),
    "sparse": lambda d: d.astype({"a": pd.SparseDtype(float)}),
    "decimals": lambda d: d.assign(b=d.b.map(Decimal)),
    "unused level": lambda d: d.astype({"g": pd.CategoricalDtype(["o", "p", "q", "r"])}),
    "spaces": lambda d: d.assign(g=d.g.where(d.b > 1.5, " " + d.g + " ").fillna("")),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_design(data, kind):
    data["flag"] = (data.c > 0).astype(object)
    data.loc[103, "a"], data.loc[105, "g"], data.loc[108, "flag"] = np.nan, None, None
    clean = build("y ~ .", data.dropna().astype({"flag": int}))
    other = KINDS[kind](data)
    design = build("y ~ .", other, missing="drop")
    assert design.dropped_rows == {"a": 1, "g": 1, "flag": 1}
    assert design.candidate_names == clean.candidate_names
    np.testing.assert_array_equal(design.reduction.factor, clean.reduction.factor)
    np.testing.assert_array_equal(design.rows(other).candidates(), clean.rows().candidates())


@pytest.mark.parametrize(
    "kind", [dict, pl.DataFrame, pa.table, lambda d: pl.DataFrame(d).cast({"firm": pl.Int128})]
)
def test_long_identifiers_with_a_gap_stay_apart(data, kind):
    firms = [10**17 + k % 3 for k in range(59)]
    table = kind({"y": data.y.tolist(), "firm": [*firms, None]})
    design = build("y ~ C(firm)", table, missing="drop")
    assert design.candidate_names == tuple(f"C(firm)[T.{firm}]" for firm in firms[1:3])


def test_an_ordered_arrow_dictionary_keeps_its_order(data):
    ordered = pd.Categorical(data.g, ["r", "q", "p"], ordered=True)
    design = build("y ~ g", data.assign(g=arrow_backed(pa.array(ordered))))
    assert design.candidate_names == ("g[T.q]", "g[T.p]")


def test_an_unused_column_of_nanoseconds_is_no_obstacle(data):
    table = pa.table(data).append_column("time", pa.array([1] * 60, pa.time64("ns")))
    assert build("y ~ a", table).candidate_names == ("a",)


def test_the_design_keeps_its_own_copy():
    values = np.asfortranarray(np.random.default_rng(0).normal(size=(9, 3)))
    before = values.copy()
    data = pd.DataFrame(values, copy=False)
    rows = build("0 ~ .", data, always=2).rows()
    assert list(data.columns) == [0, 1, 2]
    values[:] = 0
    rows.candidates()[:] = 0
    np.testing.assert_array_equal(rows.candidates()[:, 0], before[:, 1])
    assert not rows.response.flags.writeable


def test_missing_values_are_refused_or_dropped_by_column(data):
    data.loc[[102, 104], "a"], data.loc[[104, 110], "b"], data["c"] = np.nan, np.nan, np.nan
    with pytest.raises(
        InputError, match=r"first at row 102: 'a' \(2 rows\), 'b' \(2 rows\).* 57 rows"
    ):
        build("y ~ a + b", data)
    design = build("y ~ a + b", data, missing="drop")
    assert (design.observations, design.dropped_rows) == (57, {"a": 2, "b": 2})
    assert design.rows().index.equals(data.index.drop([102, 104, 110]))
    assert design.notes[0] == "Dropped 3 rows for missing values in 'a' (2 rows), 'b' (2 rows)."


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_gaps_that_leave_no_rows_are_counted_in_full(data, missing):
    data.loc[:134, "a"], data.loc[110:, "b"] = np.nan, np.nan
    with pytest.raises(InputError, match=r"'b' \(50 rows\), 'a' \(35 rows\).*too few") as caught:
        build("y ~ .", data, missing=missing)
    assert "drop" not in str(caught.value)


@pytest.mark.parametrize(
    "decimal", [pa.decimal128(10, 1), pa.decimal128(38, 18), pa.decimal32(5, 1)]
)
@pytest.mark.parametrize(
    "kind", [pa.table, pl.from_arrow, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_decimals_are_the_numbers_that_they_spell(data, kind, decimal):
    doses = pa.array([Decimal("0.1"), Decimal("0.3"), Decimal("0.5")] * 20, decimal)
    table = kind(pa.table({"y": data.y, "dose": doses}))
    assert build("y ~ I(dose > 0.3)", table).rows().candidates()[:3, 0].tolist() == [0, 0, 1]
    assert len(build("y ~ C(dose)", table).candidate_names) == 2


def test_a_row_of_zero_weight_is_no_observation(data):
    data.loc[data.g == "p", ["b", "a"]] = 0, np.nan
    design = build("y ~ a + g", data, weights="b")
    assert (design.observations, design.dropped_rows) == (40, {"b": 20})
    assert design.candidate_names == ("a", "g[T.r]")


def with_cell(column, value):
    return lambda d: d.assign(**{column: d[column].astype(object).mask(d.index == 107, value)})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (with_cell("a", "n/a"), "'a' is mostly numbers.*'n/a' in row 107"),
        (with_cell("k", "?"), "'k' is mostly numbers"),
        (with_cell("a", np.inf), "'a' is infinite in row 107"),
        (with_cell("a", 1e200), "'a' are too large"),
        (lambda d: d.assign(a=d.a * 1e-200), "'a' are too small"),
        (lambda d: d.astype({"k": str}), "'k' holds numbers stored as text"),
        (lambda d: d.assign(k=d.k.astype(str) + ",5 %"), "'k' holds numbers stored as text"),
        (lambda d: d.assign(a=pd.date_range("2020", periods=60)), "'a' holds datetime"),
        (lambda d: d.assign(a=d.a + 1j), "'a' holds complex"),
        (lambda d: d.assign(a=[[1]] * 60), "'a' holds values that are neither"),
        (lambda d: d.rename(columns={"b": "a"}), "More than one column is named 'a'"),
        (
            lambda d: d.assign(who=[f"n{i}" for i in range(60)]),
            r"identifier.*'\. - who' to leave it out\.$",
        ),
        (lambda d: d.assign(day=pd.date_range("2020", periods=60).astype(str)), "dates as numbers"),
        (
            lambda d: d.assign(who=[f"n{i % 40}" for i in range(60)]),
            "'who' has 40.*identifier.*to use it",
        ),
        (lambda d: d.assign(patient_id=range(60)), "'patient_id'.*identifier"),
        (lambda d: d.assign(y=0.1), "'y' is constant"),
        (lambda d: d.assign(y=d.h), "'y' must be one column of numbers.*binomial"),
        (lambda d: d[:3], "too few rows: 3"),
        (lambda d: d[:0], "too few rows: 0"),
        (lambda d: d.to_numpy(), "not ndarray"),
        (lambda d: {"y": [1, 2], "a": [1]}, "one length"),
    ],
)
def test_bad_data_is_named(data, spoil, message):
    with pytest.raises(InputError, match=message):
        build("y ~ .", spoil(data))


def test_what_is_declared_a_factor_is_one(data):
    data["code"] = data.k.astype(str)
    data["day"] = pd.Timestamp("2020") + pd.to_timedelta(np.arange(60) % 2, "D")
    data["long"] = 2**60 + np.arange(60) % 5
    data["band"] = data.g.map({"p": "<20", "q": "20-40", "r": ">40"})
    data["grade"] = pd.Categorical(np.arange(60) // 20, categories=[2, 0, 1])
    design = build("y ~ C(code) + C(day) + C(long) + band + grade", data)
    assert np.diff(design.starts).tolist() == [3, 1, 4, 2, 2]
    assert design.candidate_names[-2:] == ("grade[T.0]", "grade[T.1]")


def test_a_declared_factor_is_one_in_other_terms_too(data):
    design = build("y ~ C(zip) + a:I(zip == '01')", data.assign(zip="0" + data.k.astype(str)))
    np.testing.assert_array_equal(design.rows().candidates()[:, -1], data.a * (data.k == 1))


def test_a_huge_candidate_factor_is_sent_to_always():
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=9000), "firm": np.arange(9000) // 3}
    with pytest.raises(InputError, match=r"2,999 columns.*always="):
        build("y ~ C(firm)", data)
