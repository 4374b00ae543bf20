import numpy as np
import pandas as pd
import pytest
from table_samples import workbook

from bayesift.errors import InputError


def test_long_codes_keep_their_last_digits(read):
    frame = read("firm,mass\n900000000000000001,1e20\n900000000000000002,2\nNA,inf\n")
    assert frame["firm"].tolist() == [900000000000000001, 900000000000000002, pd.NA]
    assert frame["mass"].tolist() == [1e20, 2, np.inf]


def test_types_of_columns(read):
    frame = read("code,flag,gappy,dirty\n1.0,TRUE,true,1\n2.0,False,NA,about 2\n")
    assert frame.dtypes.iloc[:3].tolist() == [np.int64, bool, "boolean"]
    assert frame["flag"].tolist() == [True, False]
    assert frame["dirty"].tolist() == ["1", "about 2"]


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("x;y\n1.234;1\n", ".", 1.234),
        ("x;y\n1.234;1\n", ",", 1234),
        ('x,y\n"1,234",1\n', ".", 1234),
        ('x,y\n"1,234",1\n', ",", 1.234),
        ("x;y\n1.234;0,5\n", None, 1234),
        ("x;y\n1.234;0.123\n", None, 1.234),
        ("x\ty\n1.234\t1\n", None, 1.234),
        ('x,y\n"1,2",0.5\n', ".", "1,2"),
    ],
)
def test_the_decimal_mark_comes_from_the_option_or_other_numbers(read, text, decimal, expected):
    assert read(text, decimal=decimal)["x"].item() == expected


@pytest.mark.parametrize(
    "text",
    [
        "x;month\n1.234;01.2020\n2.500;10.2020\n",
        "x;month\n1.234;11.2020\n2.500;12.2020\n",
        "x;icd\n1.234;038.9\n2.500;401.9\n",
        "x;icd\n1.234;250.00\n987;401.9\n",
        "x\ty\n1.234\t1\n987\t2\n",
        "x y\n1.234 1\n987 2\n",
    ],
)
def test_what_may_be_thousands_is_not_taken_for_decimals(read, text):
    with pytest.raises(InputError, match=r"'1.234' \(row 2, column 'x'\) may have three decimals"):
        read(text)
    assert read(text, decimal=",")["x"].iloc[0] == 1234


@pytest.mark.parametrize(
    "text",
    [
        "x\ty\n1.234\t1\n987.000\t2\n",
        "x\ty\n1.234\t1\n0\t2\n",
        "x\ty\n1.234\t1\n987\t2\n2.5\t3\n",
        "x\ty\n1.234\t0.5\n987\t2\n",
        "x\ty\n1.234\t1.5\n10\t2.25\n",
        "x\ty\n1.234\t3.5\n987\t2.125\n",
        "x;y\n1.234;12.5\n2.500;13.5\n",
        "x,y\n1.234,1\n987,2\n",
    ],
)
def test_english_numbers_of_three_decimals_are_read(read, text):
    assert read(text)["x"].iloc[0] == 1.234


def test_a_number_with_an_exponent_has_no_thousands_mark(read):
    assert read("x;y\n1,234e-05;1\n")["x"].tolist() == [1.234e-05]
    assert read("x;y\n1.234e-05;1\n")["x"].tolist() == [1.234e-05]


@pytest.mark.parametrize("codes", [["1.1", "1.10"], ["038", "38"]])
@pytest.mark.parametrize("formulas", [("y ~ x * C( `an item`, Sum)",), ("y ~ x", "C(`an item`)")])
def test_codes_that_are_the_same_number_do_not_merge(read, codes, formulas):
    rows = [["an item", "x"], *([code, 1] for code in [*codes, "NA", "2"])]
    for content in (workbook(data=rows), "\n".join(f"{code},{x}" for code, x in rows)):
        with pytest.raises(InputError, match=f"'{codes[0]}' and '{codes[1]}'.*--text 'an item'"):
            read(content, formulas=formulas)
        kept = read(content, formulas=formulas, text=("an item",))["an item"]
        assert kept.dropna().tolist() == [*codes, "2"]
        assert read(content, formulas=("y ~ C(x) + `an item`",))["an item"].nunique() == 2
