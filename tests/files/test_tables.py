import bz2
import gzip
import io
import lzma
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bayesift.errors import InputError
from bayesift.files.tables import TableOptions, limits, read_table

TABLE = pd.DataFrame(
    {
        "dose": [1, 20, 3, 4],
        "Größe": [0.5, 1234.5, -2.25, 1.234],
        "drug": ["None", "é, b", "None", "a"],
    }
)
CSV = 'dose,Größe,drug\n1,0.5,None\n20,1234.5,"é, b"\n3,-2.25,None\n4,1.234,a\n'
GERMAN = "dose;Größe;drug\n1;0,5;None\n20;1.234,5;é, b\n3;-2,25;None\n4;1,234;a\n"
ROWS = [list(TABLE), *TABLE.to_numpy().tolist()]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, TableOptions(**options))

    return read


def assert_is_the_table(frame):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), TABLE, check_exact=True)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def saved(write, **options):
    file = io.BytesIO()
    write(file, **options)
    return file.getvalue()


ORDINARY = {
    "clean": CSV,
    "byte-order mark": CSV.encode("utf-8-sig"),
    "Excel's Unicode text": TABLE.to_csv(sep="\t", index=False).encode("utf-16"),
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "quoted decimal commas": TABLE.to_csv(decimal=",", index=False),
    "semicolons with points": TABLE.to_csv(sep=";", index=False),
    "spaces and decimal commas": TABLE.to_csv(sep=" ", decimal=",", index=False),
    "thousands": CSV.replace("1234.5", '"1,234.5"'),
    "French thousands": GERMAN.replace("1.234,5", "1\u202f234,5").replace("-", "−"),
    "titles": "Trial 7,,\n# Exported today\n,,\n" + CSV,
    "separator line": "sep=;\n" + GERMAN,
    "blank rows": CSV.replace("\n3", "\n\n  \n,,\n3") + ",,\n\n",
    "stray spaces": CSV.replace(",", " , ").replace("é ,  b", "é, b").replace("\n", " \n"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separate accents": CSV.replace("ö", "o\u0308").replace("é", "e\u0301"),
    "row labels from pandas": TABLE.to_csv(),
    "R's write.table": TABLE.to_csv(sep=" ", index_label=False),
    "workbook": workbook(data=ROWS),
    "workbook with margins": workbook(data=[[], ["Trial 7"], *([None, *row] for row in ROWS)]),
    "workbook with notes": workbook(notes=[["About"], ["Version", 2]], data=ROWS),
    "numbers stored as text": workbook(data=[[f" {cell}" for cell in row] for row in ROWS]),
    "Parquet": saved(TABLE.set_axis([9, 3, 5, 1]).to_parquet),
    "Stata": saved(TABLE.to_stata, write_index=False, version=118),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_file_reads_like_a_clean_one(read, kind):
    assert_is_the_table(read(ORDINARY[kind]).astype({"dose": np.int64}))


@pytest.mark.parametrize("kind", ["decimal commas", "workbook", "Parquet", "Stata"])
def test_standard_input_takes_every_format(monkeypatch, kind):
    content = GERMAN.encode() if kind == "decimal commas" else ORDINARY[kind]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_is_the_table(read_table("-").astype({"dose": np.int64}))


def test_windows_text_is_read_and_other_encodings_can_be_named(read):
    with pytest.warns(UserWarning, match="--encoding"):
        assert_is_the_table(read(GERMAN.encode("cp1252")))
    assert list(read("доза,y\n1,2\n".encode("cp1251"), encoding="CP1251")) == ["доза", "y"]
    for wrong, cause in (("utf-8", "text in utf-8"), ("utf-9", "'utf-9' is unknown")):
        with pytest.raises(InputError, match=cause):
            read(GERMAN.encode("cp1252"), encoding=wrong)


@pytest.mark.parametrize("name", ["macintosh", "latin1", "Shift-JIS", "utf-8-sig", "UTF-16LE"])
def test_an_encoding_may_go_by_any_of_its_names(read, name):
    assert list(read("x°,y\n1,2\n".encode(name), encoding=name)) == ["x°", "y"]


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_text_that_belies_its_byte_order_mark_is_refused(read, encoding):
    mixed = "city,y\nKöln,1\n".encode("utf-8-sig") + "Köln,2\n".encode("cp1252")
    for content, marked in ((mixed, "utf-8"), (CSV.encode("utf-16")[:-1], "utf-16le")):
        with pytest.raises(InputError, match=f"text in {marked}"):
            read(content, encoding=encoding)


def test_rows_keep_their_line_numbers(read):
    assert list(read('Title\n\nx,note\n1,"two\nlines"\n\n2,b\n').index) == [4, 7]


def test_missing_markers(read):
    text = "x,region\n1,NA\n.,None\n,-\n-99,EU\n"
    assert read(text).isna().to_numpy().T.tolist() == [[0, 1, 1, 0], [1, 0, 0, 0]]
    named = read(text, missing_markers=("-99", "."))
    assert named.isna().to_numpy().T.tolist() == [[0, 1, 1, 1], [0, 0, 0, 0]]


def test_a_named_marker_is_missing_however_the_file_stores_it(read):
    data = pd.DataFrame(
        {
            "age": [30, -99, 50],
            "dose": np.array([-99, 1.5, -9.99], np.float32),
            "town": ["NA", "a", "refused"],
            "arm": pd.Categorical(["refused", "b", "c"]),
        }
    )
    gaps = [[0, 1, 0], [1, 0, 1], [0, 0, 1], [1, 0, 0]]
    for content in (
        data.to_csv(index=False, float_format="%.2f"),
        saved(data.to_parquet),
        saved(data.to_stata, write_index=False, version=118),
    ):
        frame = read(content, missing_markers=("-99", "-9.99", "refused"))
        assert frame.isna().to_numpy().T.tolist() == gaps
    assert read(saved(data.to_parquet)).notna().all(axis=None)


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


@pytest.mark.parametrize("number", [1.234, 3.323e-05, -1.234e20])
def test_a_workbooks_true_numbers_ignore_the_decimal_mark(read, number):
    frame = read(workbook(data=[["x", "y"], [number, "0,5"]]), decimal=",")
    assert frame.iloc[0].tolist() == [number, 0.5]
    assert frame.attrs["decimal"] == ","


def test_a_number_with_an_exponent_has_no_thousands_mark(read):
    assert read("x;y\n1,234e-05;1\n")["x"].tolist() == [1.234e-05]
    assert read("x;y\n1.234e-05;1\n")["x"].tolist() == [1.234e-05]


def test_a_workbooks_numbers_keep_their_spelling_in_names_and_among_text(read):
    frame = read(workbook(data=[["dose", 2.125], [1.125, 1], ["high", 2]]))
    assert frame.to_dict("list") == {"dose": ["1.125", "high"], "2.125": [1, 2]}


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


def test_text_must_name_a_column_that_has_a_spelling(read):
    with pytest.raises(InputError, match="Did you mean 'dose'"):
        read(CSV, text=("Dose",))
    with pytest.raises(InputError, match="stores 'dose' as numbers"):
        read(ORDINARY["Parquet"], text=("dose",))


def test_a_sheet_of_few_new_rows_is_known_by_the_fits_columns(read):
    new, expected = [["dose"], [7]], {"dose": ()}
    with pytest.raises(InputError, match="sheets 'data', 'new'"):
        read(workbook(data=ROWS, new=new), expected=expected)
    with pytest.raises(InputError, match="sheets 'data', 'new'"):
        read(workbook(data=ROWS, new=[["Dose"], [7]]), expected=expected)
    with pytest.raises(InputError, match="sheets 'data', 'new'"):
        read(workbook(data=ROWS, new=[["a\u0302ge"], [7]]), expected={"âge": ()})
    notes = {"units": [["dose"], ["mg"]], "codebook": [["dose", "mg", 2], ["y", "kg", 1]]}
    assert read(workbook(**notes, new=new), expected=expected)["dose"].tolist() == [7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1;2\n1.234;1\n", r"'1.234' \(row 3, column 'x'\).*--decimal"),
        ('x,y\n"1,234",1\n', r"'1,234' \(row 2, column 'x'\).*--decimal"),
        ("x;y\n1.5;2\n1;2,5\n", r"'1.5' \(row 2.*'2,5' \(row 3.*--decimal"),
        ("x,y\n1,2,5\n2,3,5\n", "Line 2 has 3 field.*header has 2"),
        (CSV + "5,a\n", "Line 6 has 2 field.*'5', 'a'"),
        (CSV + '5,1,"a\n6,1,b\n', "Line 6 cannot be split.*Close its quote"),
        (CSV.replace("\n", "\nmg,cm,\n", 1), "Row 2 holds 'mg', 'cm'.*delete"),
        ("Exported,today\n" + CSV, "Row 2 holds 'dose'.*--header-row 2"),
        (CSV + "28,1233.984,Total\n", "Row 6 is labelled 'Total'"),
        ("1,2\n3,4\n", "Row 1 should name the columns.*'1', '2'"),
        ("x,x ,y\n1,2,3\n", "more than one column the name 'x'"),
        ("x,,y\n1,2,3\n", "Column 2 has no name, but row 2 holds '2'"),
        (",x,y\n1,2,3\n1,4,5\n", "Column 1 has no name"),
        ("x,y\n", "rows of data"),
        ("\n \n", "rows of data"),
        ("", "empty"),
        (gzip.compress(CSV.encode()), "compressed.*gunzip"),
        (bz2.compress(CSV.encode()), "compressed.*bunzip2"),
        (lzma.compress(CSV.encode()), "compressed.*unxz"),
        (pa.compress(CSV.encode(), "zstd", asbytes=True), "compressed.*unzstd"),
        (bytes(range(256)), "not a workbook, Parquet, Stata, or text"),
        (workbook(first=ROWS, second=ROWS), "'first', 'second'.*--sheet"),
        (workbook(), "sheets are empty"),
        (ORDINARY["workbook"][:-100], "does not open as a workbook"),
        (ORDINARY["Parquet"][:50] + b"PAR1", "does not open as Parquet"),
        (ORDINARY["Stata"][:300], "does not open as Stata"),
    ],
    ids=lambda value: value if isinstance(value, str) else "binary",
)
def test_a_doubtful_or_broken_file_gets_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"Cannot read .*{message}"):
        read(content)


def test_options_settle_the_layout(read):
    assert_is_the_table(read("Exported,today\n" + CSV, header_row=2))
    assert_is_the_table(read(TABLE.to_csv(sep=":", index=False), separator=":"))
    book = workbook(first=[["x"], [1]], second=ROWS, third=ROWS[:-1])
    assert_is_the_table(read(book, sheet="second"))
    with pytest.raises(InputError, match="Did you mean 'second'"):
        read(book, sheet="secnd")


@pytest.mark.parametrize("option", [{"decimal": ";"}, {"separator": "ab"}, {"header_row": 0}])
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option)).replace("_", "-")):
        TableOptions(**option)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv.*No such file"):
        read_table(tmp_path / "absent.csv")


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


def test_parquet_decimals_are_numbers_and_a_named_index_is_a_column(read):
    data = pd.DataFrame({"price": [Decimal("1.50")]}, index=pd.Index(["a"], name="shop"))
    frame = read(saved(data.to_parquet))
    assert frame.to_dict("list") == {"price": [1.5], "shop": ["a"]}
    assert frame["price"].dtype == float


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(38, 0)], ids=str)
def test_long_parquet_codes_keep_their_last_digits(read, kind):
    firms = [10**17 + 1, 10**17 + 2]
    table = pa.table({"firm": pa.array([*firms, None], kind), "t": pa.array([1] * 3, "time64[ns]")})
    assert read(saved(lambda file: pq.write_table(table, file)))["firm"].tolist() == [*firms, pd.NA]


def test_a_named_parquet_index_of_consecutive_years_is_a_column(read):
    data = pd.DataFrame({"y": [0.5, 1.5]}, index=pd.RangeIndex(1999, 2001, name="year"))
    assert read(saved(data.to_parquet)).to_dict("list") == {"y": [0.5, 1.5], "year": [1999, 2000]}


def test_a_table_longer_than_a_batch_is_read_exactly(read):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 200)).round(2)).add_prefix("x")
    np.testing.assert_array_equal(read(data.to_csv(index=False)), data)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    path = tmp_path / "huge.csv"
    with path.open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 4 GiB"):
        read_table(path)


@pytest.mark.parametrize("kind", ["clean", "workbook", "Parquet", "Stata"])
@pytest.mark.parametrize("limit", ["MOST_COLUMNS", "MOST_CELLS"])
def test_a_table_past_the_limits_of_shape_is_refused(read, monkeypatch, kind, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="limit"):
        read(ORDINARY[kind])


def test_a_workbook_is_measured_unpacked(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", len(ORDINARY["workbook"]))
    with pytest.raises(InputError, match="limit"):
        read(ORDINARY["workbook"])


def test_a_table_far_from_the_sheets_corner(read):
    book = openpyxl.Workbook()
    book.active["XFD1048575"], book.active["XFD1048576"] = "x", 2.5
    assert read(saved(book.save)).to_dict() == {"x": {1_048_576: 2.5}}


def measurements(centre=50):
    values = np.random.default_rng(0).normal(centre, 5, (40, 2))
    return pd.DataFrame(values, [f"p{k}" for k in range(40)], ["y", "x"])


@pytest.mark.parametrize("first_name", ["id", ""])
@pytest.mark.parametrize(
    ("closing", "row"),
    [
        (",{y},{x}", 42),
        (",{y},", 42),
        ("Summe,{y},{x}", 42),
        ("Summe,{y},50.1", 42),
        ("Total,{y},{x}\nSD,5,5", 42),
        ("Total,{y},{x}\nSource: survey,,", 42),
        ("Mittel,50,50\nSD,5,5\nSumme,{y},{x}", 44),
    ],
)
def test_totals_are_known_by_their_arithmetic(read, first_name, closing, row):
    data = measurements()  # As in a spreadsheet, the sums are of digits that are not saved.
    text = data.round(1).to_csv(index_label=first_name) + closing.format(**data.sum().round(1))
    gap_in_labels = not first_name and closing.startswith(",")
    cause = "Column 1 has no name" if gap_in_labels else f"Row {row} holds the sums"
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("first_name", ["id", ""])
@pytest.mark.parametrize(
    ("closing", "cause"),
    [
        ({"M": "mean", "SD": "std"}, "Row 42 holds the means.*row 43 their standard"),
        ({"N": "count", "Streuung": "std", "Mittel": "mean"}, "Row 44 holds the means.*row 43"),
        ({"Mean": "mean"}, "Row 42 is labelled 'Mean'"),
        ({"Mean:": "mean", "Min": "min", "Max": "max"}, "Row 42 is labelled 'Mean:'"),
        ({"Average": "mean", "Median": "median"}, "Row 42 is labelled 'Average'"),
        ({"Average": "mean", "Min": "min", "Max": "max"}, "Row 42 is labelled 'Average'"),
        ({"50%": "median", "75%": "mean", "max": "max"}, "Row 42 is labelled '50%'"),
    ],
)
def test_closing_means_are_known_by_their_label_or_beside_sds(read, first_name, closing, cause):
    data = measurements()
    summary = data.agg([*closing.values()]).set_axis([*closing])
    with pytest.raises(InputError, match=cause):
        read(pd.concat([data, summary]).round(1).to_csv(index_label=first_name))


def test_totals_of_both_signs_in_a_workbook(read):
    data = measurements(centre=0)
    rows = [list(data), *data.to_numpy().tolist(), data.sum().tolist()]
    with pytest.raises(InputError, match="Row 42 holds the sums of the rows above it in 'y', 'x'"):
        read(workbook(data=rows))


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1, 2, 3], "b": [2, 3, 5]},
        {"a": [0, 1, 0, 0, 0, 1], "b": [0, 0, 1, 0, 0, 1]},
        {"a": [-1, 1, -1, 1, 0, 0], "b": [-1.5, -1.5, 1.5, 1.5, 0, 0]},
        {"a": [3, 1, 4, 1, 5, 9], "cumulative": [3, 4, 8, 9, 14, 23]},
        {"a": [3, 1, 4, 1, 5, 9], "doubling": [1, 1, 2, 4, 8, 16]},
        {"dose": [2**i for i in range(14)], "dilution": [5 * 2**i for i in range(14)]},
        {"a": [3, 1, 4, 1, 5, 900], "b": [1, 2, 3, 4, 5, 700]},
        {"a": [0, 1, 1, 0, 1, 1, 4], "b": [2, 0, 0, 1, 0, 0, 0]},
        {"a": [-1, 1, -1, 1, 0, 1], "b": [-1, -1, 1, 1, 0, 1]},
        {"a": [3, 1, 4, 1, 5], "rating": ["good", "poor", "good", "average", "good"]},
        {"a": [3, 1, 4, 1, 5], "resection": ["partial", "none", "partial", "total", "partial"]},
        {"a": [1] + [0, 2] * 40 + [1, 1], "b": [1] + [2, 0] * 40 + [1, 1]},
        {"a": [np.inf, -np.inf, 1, 2, 3, np.inf], "b": [1, 2, 3, 4, 5, 6]},
    ],
    ids=[
        "few rows",
        "0 and 1",
        "centred",
        "cumulative",
        "doubling",
        "dilutions",
        "outlier",
        "counts",
        "centre point",
        "rating",
        "level named total",
        "mean and SD of 1",
        "infinite",
    ],
)
def test_real_rows_are_not_taken_for_totals(read, columns):
    assert read(pd.DataFrame(columns).to_csv(index=False)).to_dict("list") == columns
