import numpy as np
import pandas as pd
import pytest
from table_samples import saved

from bayesift.errors import InputError


def test_stata_labels_make_a_factor_only_if_complete(read):
    data = pd.DataFrame({"race": [2, 1, 2], "age": [30, 40, 99], "town": ["a", "", "b"]})
    labels = {"race": {1: "white", 2: "black"}, "age": {99: "99 or more"}}
    frame = read(saved(data.to_stata, write_index=False, value_labels=labels), "old.DTA")
    assert frame["race"].tolist() == ["black", "white", "black"]
    assert frame["age"].tolist() == [30, 40, 99]
    assert frame["town"].isna().tolist() == [False, True, False]


def stata(labels, **columns):
    return saved(pd.DataFrame(columns).to_stata, write_index=False, value_labels=labels)


@pytest.mark.parametrize("marker", ["-9", "refused"])
def test_a_labelled_stata_code_can_be_named_as_missing(read, marker):
    content = stata({"k": {-9: "refused", 1: "low", 2: "high"}}, k=[2, -9, 1])
    column = read(content, "a.dta", missing_markers=(marker,))["k"]
    assert column.dropna().to_dict() == {1: "high", 3: "low"}


def test_stata_codes_that_share_a_label_stay_apart(read):
    content = stata({"k": {1: "low", 2: "other", 3: "other"}}, k=[3, 1, 2])
    assert read(content, "a.dta")["k"].tolist() == ["other (3)", "low", "other (2)"]


@pytest.mark.parametrize(
    ("labels", "levels", "expected"),
    [
        (("poor", "good"), (), [1, 3]),
        (("poor", "good"), ("1", "2", "3"), [1, 3]),
        (("poor", "good"), ("poor", "good"), ["poor", "good"]),
        (("3", "5"), ("3", "5"), ["3", "5"]),
    ],
)
def test_new_stata_rows_are_read_as_the_fit_knows_them(read, labels, levels, expected):
    content = stata({"k": dict(zip((1, 3), labels, strict=True))}, k=[1, 3])
    assert read(content, "a.dta", expected={"k": levels})["k"].tolist() == expected


def test_a_stata_year_is_a_number_unless_the_fit_knew_it_as_a_date(read):
    data = pd.DataFrame({"year": pd.to_datetime(["1999", "2020"])})
    content = saved(data.to_stata, write_index=False, convert_dates={"year": "ty"}, version=118)
    assert read(content)["year"].tolist() == [1999, 2020]
    dates = read(content, expected={"year": tuple(map(str, data["year"]))})
    assert dates["year"].tolist() == data["year"].tolist()
    gap = saved(data.reindex([0, 1, 2]).to_stata, convert_dates={"year": "ty"}, version=118)
    assert read(gap)["year"].dtype == np.float64


def test_a_stray_code_among_labelled_ones_needs_a_decision(read):
    content = stata(
        {"k": {1: "red", 2: "green", 3: "blue"}}, y=[0.5] * 4, x=[1] * 4, k=[1, 2, 3, 4]
    )
    for formulas in [("y ~ .",), ("y ~ x", "k")]:
        with pytest.raises(InputError, match=r"'3 = blue' but none for '4'.*C\(k\).*I\(k\)"):
            read(content, "a.dta", formulas=formulas)
    for formula in ["y ~ x", "y ~ . - k", "y ~ . + C(k)", "y ~ I(k)"]:
        assert read(content, "a.dta", formulas=(formula,))["k"].tolist() == [1, 2, 3, 4]
    levels = ["red", "green", "blue", "4"]
    assert read(content, "a.dta", formulas=("y ~ .",), text=("k",))["k"].tolist() == levels
    assert read(content, "a.dta", expected={"k": tuple(levels)})["k"].tolist() == levels


def test_a_measurement_with_a_labelled_code_is_a_number_and_says_so(read):
    content = stata({"age": {99: "99 or more"}}, y=[0.5] * 3, age=[30, 40, 99])
    with pytest.warns(UserWarning, match="'99 = 99 or more'.*used as a number.*--na"):
        assert read(content, "a.dta", formulas=("y ~ .",))["age"].tolist() == [30, 40, 99]


@pytest.mark.parametrize(
    ("version", "stored"), [(114, "cp1251"), (117, "cp1251"), (118, "cp1251"), (118, "utf-8")]
)
def test_the_encoding_reaches_names_text_and_labels(read, version, stored):
    words = {"Q": "доза", "W": "Омск", "Z": "мало"}
    name, town, label = blanks = [key * len(word.encode(stored)) for key, word in words.items()]
    data, labels = pd.DataFrame({name: [1], "town": [town]}), {name: {1: label}}
    content = saved(data.to_stata, write_index=False, value_labels=labels, version=version)
    for blank, word in zip(blanks, words.values(), strict=True):
        content = content.replace(blank.encode(), word.encode(stored))
    frame = read(content, "a.dta", encoding="cp1251")
    assert frame.to_dict("list") == {"доза": ["мало"], "town": ["Омск"]}


@pytest.mark.parametrize("end", [b"\r\n", b"\n", b"\r\n\r\n\x1a"])
def test_a_line_end_after_the_data_is_ignored(read, end):
    assert read(stata({}, k=[2, 1]) + end, "a.dta")["k"].tolist() == [2, 1]
    content = stata({"k": {1: "low", 2: "high"}}, k=[2, 1])
    assert read(content + end, "a.dta")["k"].tolist() == ["high", "low"]
    with pytest.raises(InputError, match="does not open as Stata"):
        read(content[:-30], "a.dta")


def formatted(form, values):
    content = stata({}, t=np.array(values, float), y=np.arange(len(values), dtype=np.int32))
    assert content.count(b"%10.0g") == 1
    return content.replace(b"%10.0g", form.encode().ljust(6, b"\0"))


@pytest.mark.parametrize("form", ["%td", "%tq", "%tm", "%tw", "%tc", "%ty", "%d"])
def test_dates_are_numbers_however_wild(read, form):
    assert read(formatted(form, [0, 241, 1e300]), "a.dta")["t"].tolist() == [0, 241, 1e300]


def test_dates_name_the_levels_of_a_factor(read):
    content, dates = formatted("%tq", [0, 241]), ["1960-01-01 00:00:00", "2020-04-01 00:00:00"]
    for options in ({"formulas": ("y ~ C(t)",)}, {"expected": {"t": tuple(dates)}}):
        assert [*map(str, read(content, "a.dta", **options)["t"])] == dates
    both = read(content, "a.dta", formulas=("y ~ I(t > 200)", "C(t)"))
    assert both["t"].tolist() == [0, 241]
