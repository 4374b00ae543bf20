"""Split delimited text into rows of cells."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pandas as pd
from bs4 import UnicodeDammit

from bayesift.errors import InputError
from bayesift.files.tables import limits
from bayesift.files.tables.layout import HEAD_ROWS, Row, assemble
from bayesift.files.tables.options import TableOptions
from bayesift.files.tables.values import is_number

# In a tie the first wins, since commas also occur inside the numbers of the other kinds.
_SEPARATORS = "\t;|,"
_WESTERN = "windows-1252"


def read_delimited(content: bytes, options: TableOptions) -> pd.DataFrame:
    """Read CSV, TSV and their relatives."""
    text = _decode(content, options.encoding)
    separator = options.separator or _find_separator(text, options)
    if separator != " ":  # Runs of spaces are one separator.
        limits.check_shape(text.count(separator), 1)  # Parsing up to the limit would take minutes.
    return assemble(_rows(text, separator), options, separator)


def _decode(content: bytes, encoding: str | None) -> str:
    wanted = [codecs.lookup(encoding).name] if encoding else ["utf-8", _WESTERN]
    decoded = UnicodeDammit(content, user_encodings=wanted)
    text, used = decoded.unicode_markup, decoded.original_encoding
    marked = decoded.detector.sniffed_encoding
    is_named = used == marked if marked else used in wanted
    if text is None or decoded.contains_replacement_characters or not is_named:
        raise InputError(
            f"It is not a workbook, Parquet, Stata, or text in {marked or encoding or 'UTF-8'}. "
            "Save it as CSV in UTF-8, or name its encoding, as in --encoding shift_jis."
        )
    if used == _WESTERN and not encoding:
        warnings.warn(
            "The file is not UTF-8, so it was read as Western Windows text. "
            "If names look wrong, give its encoding, as in --encoding cp1251.",
            stacklevel=2,
        )
    return text


def _lines(text: str) -> Iterator[str]:
    # io.StringIO would copy the text at four bytes a character.
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")


def _find_separator(text: str, options: TableOptions) -> str:
    """The separator that cuts the most of the first lines into equally many fields."""
    head = list(islice(_lines(text), HEAD_ROWS))
    if len(options.expected) == 1 and any(line.strip(' "\n') in options.expected for line in head):
        # There is one column, whose values may hold commas and spaces, or follow R's row labels.
        return " " if any(re.match(r'"[^"]*" +\S', line) for line in head) else "\t"
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in head]

    def agreeing_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreeing_lines)
    if best == "," and _commas_are_decimal(unquoted):
        return " "
    return best if agreeing_lines(best) else " "


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether spaces part the values, and commas are only ever inside numbers."""
    split = [line.split() for line in lines if "," in line]
    return all(
        len(words) > 1 and all(is_number(word) and word[-1] != "," for word in words if "," in word)
        for words in split
    )


def _rows(text: str, separator: str) -> Iterator[Row]:
    # Only strict parsing notices an unclosed quote, but it also objects to a space after a quote.
    text = re.sub(rf'" +(?=[\r\n]|\Z|(?! ){re.escape(separator)})', '"', text)
    lines = _lines(text)
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield Row(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {number} cannot be split at {separator!r}: {error}. "
            'Close its quote, and write a quote inside a quoted text as "".'
        ) from error
