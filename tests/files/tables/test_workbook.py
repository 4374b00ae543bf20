from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from table_samples import ROWS, saved, workbook

from bayesift.errors import InputError


@pytest.mark.parametrize("number", [1.234, 3.323e-05, -1.234e20])
def test_a_workbooks_true_numbers_ignore_the_decimal_mark(read, number):
    frame = read(workbook(data=[["x", "y"], [number, "0,5"]]), decimal=",")
    assert frame.iloc[0].tolist() == [number, 0.5]
    assert frame.attrs["decimal"] == ","


def test_a_workbooks_numbers_keep_their_spelling_in_names_and_among_text(read):
    frame = read(workbook(data=[["dose", 2.125], [1.125, 1], ["high", 2]]))
    assert frame.to_dict("list") == {"dose": ["1.125", "high"], "2.125": [1, 2]}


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


def test_a_table_far_from_the_sheets_corner(read):
    book = openpyxl.Workbook()
    book.active["XFD1048575"], book.active["XFD1048576"] = "x", 2.5
    assert read(saved(book.save)).to_dict() == {"x": {1_048_576: 2.5}}


def merged(rows, *ranges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in ranges:
        book.active.merge_cells(cells)
    return saved(book.save)


def test_a_merged_label_fills_its_rows_and_a_merged_title_stays_one(read):
    rows = [["Trial"], ["arm", "x", "y"], ["a", 1, 2], [None, 3, 4], ["b", 5, 6], [None, None, 8]]
    content = merged(
        [[], *([None, *row] for row in rows)], "B2:D2", "B4:B5", "B6:B900", "C6:C7", "A1:A9"
    )
    assert read(content).to_dict("list") == {"arm": [*"aabb"], "x": [1, 3, 5, 5], "y": [2, 4, 6, 8]}


def test_rows_that_are_merged_throughout_count_once(read):
    content = merged([["x", "y"], [], [1, 2], [], [3, 4]], "A1:A2", "B1:B2", "A3:A4", "B3:B4")
    assert read(content).to_dict("list") == {"x": [1, 3], "y": [2, 4]}


TIMES = {
    "dates": [date(2024, 1, 1), date(2024, 2, 1)],
    "moments": [datetime(2024, 1, 1), datetime(2024, 1, 1, 9, 30)],
    "times": [time(9, 30), time(10)],
    "durations": [timedelta(hours=2), timedelta(hours=30)],
    "among text": ["unknown", date(2024, 2, 1)],
}


@pytest.mark.parametrize("kind", TIMES)
def test_dates_and_durations_become_levels_only_on_request(read, kind):
    content = workbook(data=[["y", "x", "t"], *([1.5, 2, each] for each in TIMES[kind] * 2)])
    for formulas in [("y ~ .",), ("y ~ x:t",), ("y ~ x", "t")]:
        with pytest.raises(InputError, match=r"'t' holds dates or durations.*row.*C\(\)"):
            read(content, formulas=formulas)
    for formulas in [("y ~ x",), ("y ~ . - t",), ("y ~ . + C(t)",), ("y ~ .", "C(t)")]:
        assert read(content, formulas=formulas)["t"].nunique() == 2
    assert read(content, formulas=("y ~ .",), text=("t",))["t"].nunique() == 2
