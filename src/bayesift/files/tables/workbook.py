"""Take rows of cells from the right sheet of an Excel or OpenDocument workbook."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from itertools import pairwise
from typing import Any

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from bayesift.errors import InputError, hint, listing
from bayesift.files.tables import limits
from bayesift.files.tables.layout import HEAD_ROWS, Row, assemble, column_name
from bayesift.files.tables.options import TableOptions
from bayesift.files.tables.values import is_number, spell_number, unspell_numbers

Grid = list[list[Any]]

_TIMES = (date, time, timedelta)


def read_workbook(content: bytes, options: TableOptions) -> pd.DataFrame:
    """Read the named sheet, or else the only one that holds data."""
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            name = options.sheet
            sheet = _data_sheet(book, options) if name is None else _named(book, name)
            grid = _grid(sheet)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(
            f"It does not open as a workbook ({error}). Save just the table again, "
            "with no password, as .xlsx or CSV. If it is a zip archive, unpack it."
        ) from error
    frame = unspell_numbers(assemble(_rows(sheet, grid), options))
    _check_no_dates(frame, grid, options)
    return frame


def _named(book: CalamineWorkbook, name: str) -> CalamineSheet:
    if name not in book.sheet_names:
        raise InputError(f"It has no sheet {name!r}. {hint(name, book.sheet_names)}")
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _data_sheet(book: CalamineWorkbook, options: TableOptions) -> CalamineSheet:
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for name in shown if (sheet := _named(book, name)).height]
    if not sheets:
        raise InputError("Its sheets are empty or hidden. Name a hidden one with --sheet.")
    sheets = [each for each in sheets if _holds_data(each) or _holds_new(each, options)] or sheets
    if len(sheets) > 1:
        names = listing((sheet.name for sheet in sheets), most=20)
        raise InputError(f"The data may be on any of the sheets {names}. Name one with --sheet.")
    return sheets[0]


def _holds_new(sheet: CalamineSheet, options: TableOptions) -> bool:
    """New rows may be too few to look like data, but have values under the fit's columns."""
    names, levels = {name.casefold() for name in options.expected}, options.levels
    head = [row.cells for row in _head(sheet) if row.filled()]
    return any(
        2 * len(names & {column_name(cell).casefold() for cell in header}) >= max(len(names), 1)
        and not any(is_number(cell) and cell not in names for cell in header)
        and any(is_number(cell) or cell in levels for cell in below)
        for header, below in pairwise(head)
    )


def _holds_data(sheet: CalamineSheet) -> bool:
    """Tell a table from a page of notes: several rows have a number beside another value."""
    head = [[cell for cell in row.cells if cell] for row in _head(sheet)]
    return sum(len(cells) > 1 and any(map(is_number, cells)) for cells in head) >= 3


def _head(sheet: CalamineSheet) -> Iterator[Row]:
    return _rows(sheet, sheet.to_python(nrows=HEAD_ROWS))


def _grid(sheet: CalamineSheet) -> Grid:
    """The values of the used range. A merged cell's value is in every row that it spans.

    It is not copied across, where it would make names of a title, nor into rows that hold nothing
    of their own, where it would repeat an observation.
    """
    grid, (above, left) = sheet.to_python(), sheet.start or (0, 0)
    with suppress(MergedCellsNotSupported):
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            if (
                0 <= (top := top - above) < len(grid)
                and 0 <= (column := column - left) < sheet.width
            ):
                for row in grid[top + 1 : bottom - above + 1]:
                    if any(cell != "" for cell in row):
                        row[column] = grid[top][column]
    return grid


def _rows(sheet: CalamineSheet, grid: Grid) -> Iterator[Row]:
    """The rows of the used range, which may start far from the sheet's corner."""
    above, left = sheet.start or (0, 0)
    for number, cells in enumerate(grid, start=above + 1):
        texts = [spell_number(cell) if isinstance(cell, float) else str(cell) for cell in cells]
        yield Row(number, [""] * left + texts)


def _check_no_dates(frame: pd.DataFrame, grid: Grid, options: TableOptions) -> None:
    """Dates and durations have become text by now, and would pass for the levels of a factor."""
    dates = {str(cell) for row in grid for cell in row if isinstance(cell, _TIMES)}
    text = frame.select_dtypes(exclude="number").drop(columns=[*options.text], errors="ignore")
    found = {name: column[column.isin(dates)] for name, column in text.items()}
    dated = {str(name) for name in found if len(found[name])}
    for name in options.bare_columns(dated, frame.columns):
        raise InputError(
            f"Column {name!r} holds dates or durations, such as {found[name].iloc[0]!r} in row "
            f"{found[name].index[0]}. Convert it to numbers (for dates, days since a start), wrap "
            "it in C() to make each value a level, or leave it out."
        )
