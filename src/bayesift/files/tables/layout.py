"""Find the table among rows of cells: its header, its body and the clutter around them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesift.design.formula import declared_factors
from bayesift.errors import InputError, listing
from bayesift.files.tables import limits, totals
from bayesift.files.tables.options import TableOptions
from bayesift.files.tables.values import Cells, check_codes, convert, is_number

HEAD_ROWS = 100
_BATCH_CELLS = 2**16


class Row(NamedTuple):
    """The cells of a row, and its number in the file: the line where it starts, in text."""

    number: int
    cells: list[str]

    def filled(self) -> set[int]:
        """The positions of the cells that are not blank."""
        return {position for position, cell in enumerate(self.cells) if cell.strip()}

    def count_numbers(self) -> int:
        """How many of the cells are numbers."""
        return sum(map(is_number, self.cells))

    def quoted(self) -> str:
        """The first few cells, for a message."""
        return listing((cell.strip()[:40] for cell in self.cells if cell.strip()), most=6)


def assemble(
    rows: Iterable[Row],
    options: TableOptions,
    separator: str | None = None,
    is_quoted: bool = False,
) -> pd.DataFrame:
    """Make a data frame of the rows below the header. A workbook has no separator.

    `is_quoted` says whether the first values of the rows stood in quotes.
    """
    first = options.header_row or 1
    blanks: list[Row] = []
    rows = _set_aside_blanks((row for row in rows if row.number >= first), blanks, options)
    head = list(islice(rows, HEAD_ROWS))
    limits.check_shape(len(head), max((len(row.cells) for row in head), default=0))
    if options.header_row is None and head:
        head = head[_find_header(head, options) :]
    if len(head) < 2:
        raise InputError("It needs a row of column names with rows of data below it.")
    header, *body = head
    _check_no_second_header(body, options)
    names = _names(header, body, separator, is_quoted)
    names[0] = names[0] or options.row_labels
    numbers, columns = _gather(chain(body, rows), names, options)
    named = _named_columns(names, columns, numbers)
    # Semicolons come from countries where 1.234 is over a thousand, and commas from the others.
    likely = {";": ",", ",": "."}.get(separator or "", options.likely_decimal)
    frame = convert(named, numbers, options.decimal, likely, options.text_columns)
    for name in declared_factors(options.formulas, named):
        if frame[name].dtype.kind in "iuf":
            check_codes(named[name], frame[name])
    if options.row_labels:
        return frame
    if not options.expected:
        first_named = names.index(next(iter(named)))
        labels = columns[first_named - 1].to_pylist() if first_named else []
        totals.check_no_summary(frame, labels)
        return frame
    # Among new rows, a total spoils no other row's prediction.
    totals.check_labels(frame, 1, options.levels)
    # In a single column, a blank line is all that shows a missing value.
    least = 0 if len(options.expected) == len(named) == 1 else 2
    gaps = [
        row.number
        for row in blanks
        if row.number > header.number
        and len(row.cells) >= least
        and (row.number < numbers[-1] or (options.closing_gaps and row.cells))
    ]
    return frame.reindex(sorted(numbers + gaps)) if gaps else frame


def _set_aside_blanks(
    rows: Iterable[Row], blanks: list[Row], options: TableOptions
) -> Iterator[Row]:
    """The rows that hold something. Among new rows, the others are kept in `blanks`."""
    for row in rows:
        if any(map(str.strip, row.cells)):
            yield row
        elif options.expected:
            blanks.append(row)


def _find_header(head: list[Row], options: TableOptions) -> int:
    """Pass over titles and notes: the header is the first row that spans most of the table."""
    for position, row in enumerate(head if options.expected else ()):
        if options.expected.keys() <= {*map(column_name, row.cells)}:
            return position
    for position, (row, below) in enumerate(pairwise(head) if options.row_labels else ()):
        if below.count_numbers() or not {*below.cells}.isdisjoint(options.markers):
            if len(below.cells) == 2 and row.filled() == {len(row.cells) - 1}:
                return position  # Beside row labels, a single name is a whole header.
            break
    filled = [row.filled() for row in head]
    typical = sorted(map(len, filled[len(head) // 2 :]))[len(head) // 4]
    wide = [at for at, cells in enumerate(filled) if len(cells) > typical / 2]
    position = _best_names(head, wide, options.markers)
    header = head[position]
    if header.count_numbers() == len(filled[position]):
        raise InputError(
            f"Row {header.number} should name the columns but holds {header.quoted()}. "
            f"Add a row of names, or give --header-row {header.number} if these are the names."
        )
    return position


def _best_names(head: list[Row], wide: list[int], markers: tuple[str, ...]) -> int:
    """A title may be wide too. Of the rows of words above the data, take that which fits best."""
    width, numbers = len(head[-1].cells), head[-1].count_numbers()
    misfits = {}
    for at in wide:
        cells, count = head[at].cells, head[at].count_numbers()
        if not count and {*map(str.strip, cells)}.isdisjoint(markers):
            misfits[at] = abs(len(cells) - width)
        if count >= numbers and len(cells) == width:
            break
    return min(misfits, key=misfits.__getitem__, default=wide[0])


def _check_no_second_header(body: list[Row], options: TableOptions) -> None:
    """Refuse units or names below the header, which would turn numeric columns into text."""
    first, *rest = body
    if not rest or first.count_numbers():
        return
    known = options.levels.union(options.missing_markers)
    words = [at for at in first.filled() if first.cells[at].strip() not in known]
    if any(all(is_number("".join(row.cells[at : at + 1])) for row in rest[:3]) for at in words):
        raise InputError(
            f"Row {first.number} holds {first.quoted()} where the rows below hold numbers. "
            f"If it names the columns, give --header-row {first.number}; if not, delete it."
        )


def column_name(cell: str) -> str:
    """The name that a cell of the header gives, however its accents were composed."""
    return unicodedata.normalize("NFC", cell.strip())


def _names(header: Row, body: list[Row], separator: str | None, is_quoted: bool) -> list[str]:
    names = list(map(column_name, header.cells))
    # R's write.table leaves out the name of its row labels. Between commas, the same shape can
    # come from an unquoted decimal comma, so there it stays an error.
    one_more = all(len(row.cells) == len(names) + 1 and row.cells[-1].strip() for row in body)
    if one_more and separator != "," and all(row.cells[0].strip() for row in body):
        if not (is_quoted or _are_row_labels([row.cells[0].strip() for row in body], names)):
            raise InputError(
                f"Row {header.number} has {len(names)} name(s), {header.quoted()}, for "
                f"{len(names) + 1} columns. Put {separator!r} between all the names, and name the "
                "first column too if it holds row labels."
            )
        names.insert(0, "")
    while not names[-1] and separator is not None:
        names.pop()
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"Row {header.number} gives more than one column the name {listing(repeated)}. "
            "Rename them, or give --header-row if the names are in another row."
        )
    return names


def _are_row_labels(cells: list[str], names: list[str]) -> bool:
    """Whether a column counts the rows or is text, and no name could be two run together."""
    counts = ([str(start + at) for at in range(len(cells))] for start in (0, 1))
    is_joined = any(re.search(r"[\s;|,]", name) for name in names)
    return not is_joined and (cells in counts or not any(map(is_number, cells)))


def _gather(
    rows: Iterator[Row], names: list[str], options: TableOptions
) -> tuple[list[int], list[Cells]]:
    """Turn rows into compact columns, a batch at a time, with missing values as nulls."""
    width, copied = len(names), options.copied_columns
    numbers: list[int] = []
    chunks: list[list[Cells]] = [[] for _ in range(width)]
    missing = pa.array(["", *options.markers])
    while batch := list(islice(rows, max(_BATCH_CELLS // width, HEAD_ROWS))):
        numbers.extend(row.number for row in batch)
        limits.check_shape(len(numbers), width)
        flat = pa.array(list(chain.from_iterable(_fit(row, width) for row in batch)), pa.string())
        flat = flat.take(np.arange(len(flat)).reshape(-1, width).ravel(order="F"))
        flat = pc.utf8_trim_whitespace(pc.utf8_trim(flat, "\0"))
        masked = pc.if_else(pc.is_in(flat, missing), None, flat)
        for position, (name, column) in enumerate(zip(names, chunks, strict=True)):
            cells = flat if name in copied else masked
            column.append(cells.slice(position * len(batch), len(batch)))
    return numbers, [pa.chunked_array(column) for column in chunks]


def _fit(row: Row, width: int) -> list[str]:
    """Refuse a ragged row, since there is no telling which of its values have moved."""
    if len(row.cells) == width:
        return row.cells
    if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
        raise InputError(
            f"Line {row.number} has {len(row.cells)} field(s) where the header has {width}: "
            f"{row.quoted()}. Give it one field for each column name and quote any value that "
            "holds the separator, or delete it if it is a note."
        )
    return row.cells[:width]


def _named_columns(names: list[str], columns: list[Cells], numbers: list[int]) -> dict[str, Cells]:
    """Leave out margins, and the nameless column of row labels that R and pandas write first."""
    first_named = next(position for position, name in enumerate(names) if name)
    for position, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name or cells.null_count == len(cells):
            continue
        if position != first_named - 1 or pc.count_distinct(cells).as_py() < len(cells):
            at = pc.index(cells.is_valid(), True).as_py()
            raise InputError(
                f"Column {position + 1} has no name, but row {numbers[at]} holds "
                f"{cells[at].as_py()!r} in it. Name or delete the column, "
                "or give --header-row if the names are in another row."
            )
    return {name: cells for name, cells in zip(names, columns, strict=True) if name}
