import pytest
from table_samples import CSV, GERMAN, assert_is_the_table

from bayesift.errors import InputError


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


ALIGNED = {
    "spaces": "year  size  sales\n2001     5    1.5\n2002    70    2.5\n2003     9    3.5\n",
    "mixed": "year\tsize  sales\n2001  5\t1.5\n2002\t70\t2.5\n 2003 \t 9 3.5\n",
    "mixed alike": "year size\tsales\n2001 5\t1.5\n2002 70\t2.5\n2003 9\t3.5\n",
    "runs of tabs": "year\tsize\tsales\n2001\t5\t\t1.5\n2002\t70\t2.5\n\t2003\t9\t\t3.5\t\n",
    "spaces in the header": "year size sales\n2001\t5\t1.5\n2002\t70\t2.5\n2003\t9\t3.5\n",
    "tabs in the header": "year\tsize\tsales\n2001 5 1.5\n2002 70 2.5\n2003 9 3.5\n",
    "one stray tab": "year size sales\n2001 5 1.5\n2002 70 2.5\n2003 9\t3.5\n",
    "decimal commas": "year\tsize sales\n2001 5 1,5\n2002\t70\t2,5\n2003 9\t3,5\n",
    "tabs": "year\tsize\tsales\n2001\t5\t1.5\n2002\t70\t2.5\n2003\t9\t3.5\n",
}


@pytest.mark.parametrize("kind", ALIGNED)
@pytest.mark.parametrize(
    "title", ["", "Sales, yearly\n", "Sales data, 2024\n\n", "# Sales; by firm, size, and year\n"]
)
def test_aligned_columns_are_read_as_r_reads_them(read, kind, title):
    expected = {"year": [2001, 2002, 2003], "size": [5, 70, 9], "sales": [1.5, 2.5, 3.5]}
    assert read(title + ALIGNED[kind]).to_dict("list") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "first name\ty\nAnn Lee\t1\nBo Li\t2\n",
            {"first name": ["Ann Lee", "Bo Li"], "y": [1, 2]},
        ),
        ("name\ty\nAnn Lee\t1\t\nBo Li\t2\n", {"name": ["Ann Lee", "Bo Li"], "y": [1, 2]}),
        ("net pay\ty\n1 200\t1\n3 400\t2\n", {"net pay": [1200, 3400], "y": [1, 2]}),
        ("\tx\ty\n0\t5\t\n1\t\t6\n", {"x": [5, 0], "y": [0, 6]}),
        ("name,y\nLot 1,5\nLot 2,6\n", {"name": ["Lot 1", "Lot 2"], "y": [5, 6]}),
        ('note,y\n"a\nb\nc\nd\ne",5\n', {"note": ["a\nb\nc\nd\ne"], "y": [5]}),
        ("g y\na,b 1\nc 2\nd 3\n", {"g": ["a,b", "c", "d"], "y": [1, 2, 3]}),
    ],
)
def test_spaces_and_gaps_within_fields_stay_there(read, text, expected):
    assert read(text).fillna(0).to_dict("list") == expected


def test_lines_above_the_header_row_do_not_choose_the_separator(read):
    assert list(read("a;b\n" * 5 + "x,y\n1,2\n", header_row=6)) == ["x", "y"]
