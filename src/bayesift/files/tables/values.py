"""Give each column of text cells its type: numbers in either convention, booleans or text."""

import re
import shlex
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesift.arrays import Floats, Ints
from bayesift.errors import InputError

# An Arrow array of strings, with nulls for missing values. pyarrow ships no types.
Cells: TypeAlias = Any

_GAPS = " \u00a0\u202f'’"


def _pattern(mark: str, thousands: str) -> str:
    """A number may have thousands marks or an exponent, but not both: 1.234e-05 has one reading."""
    grouped = rf"[1-9][0-9]{{0,2}}([{thousands}{_GAPS}][0-9]{{3}})+([{mark}][0-9]*)?"
    plain = rf"([0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    return rf"^[-+−]?({grouped}|{plain})$"


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_ANY_NUMBER = "|".join(_NUMBER.values())
_TWO_READINGS = r"^[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_OTHER = {".": ",", ",": "."}


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return re.match(_ANY_NUMBER, cell.strip()) is not None


def is_typed(level: str) -> bool:
    """Whether a factor's level is spelt as those are that come from numbers or booleans."""
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?", level):
        return level == repr(float(level)).removesuffix(".0")
    return level in ("True", "False")


def spell_number(number: float) -> str:
    """Write a number exactly, and so that its point cannot be taken to mark thousands."""
    text = repr(number).removesuffix(".0")
    return text + "e0" if re.match(_TWO_READINGS, text) else text


def unspell_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Take what `spell_number` added off the numbers that ended up in names or among text."""
    spelt = re.compile(_TWO_READINGS.replace("^", "^(").replace("$", ")e0$"))
    return frame.replace(spelt, r"\1", regex=True).rename(columns=partial(spelt.sub, r"\1"))


def check_codes(cells: Cells, column: "pd.Series[Any]") -> None:
    """Refuse a factor in which two codes, such as 1.1 and 1.10, were read as one number."""
    codes = pd.DataFrame({"text": cells.to_pylist(), "number": column}).dropna().drop_duplicates()
    if len(merged := codes[codes.duplicated("number", keep=False)].sort_values("number")):
        raise InputError(
            f"Column {column.name!r} holds {merged['text'].iloc[0]!r} and "
            f"{merged['text'].iloc[1]!r}, which are the same number. If they are one level, spell "
            f"them alike; if two, give --text {shlex.quote(str(column.name))}."
        )


def convert(
    columns: dict[str, Cells],
    rows: list[int],
    decimal: str | None,
    likely: str | None,
    text: set[str],
) -> pd.DataFrame:
    """Type the columns. One that holds any other text stays text, for the fit to judge.

    `decimal` is the mark if it is known, and `likely` the one that the kind of file suggests. The
    frame's `attrs["decimal"]` tells which was used.
    """
    plain = {name: None if name in text else _plain_numbers(columns[name]) for name in columns}
    spelled = {
        name: cells
        for name, cells in columns.items()
        if plain[name] is None and name not in text and _all_match(cells, _ANY_NUMBER)
    }
    if decimal is None:
        numeric = {name: columns[name] for name in columns if plain[name] is not None}
        decimal = _find_decimal(numeric, spelled, rows, likely)
    typed: dict[str, Any] = {}
    for name, cells in columns.items():
        numbers = plain[name]
        if name in spelled or (decimal == "," and numbers is not None):
            numbers = _local_numbers(cells, decimal)
        if numbers is None:
            typed[name] = _text(cells) if name in text else _labels(cells)
        else:
            typed[name] = _whole_if_possible(numbers, cells)
    frame = pd.DataFrame(typed).set_axis(np.array(rows))
    frame.attrs["decimal"] = decimal
    return frame


def _all_match(cells: Cells, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())


def _any_match(cells: Cells, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _plain_numbers(cells: Cells) -> Floats | None:
    try:
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _local_numbers(cells: Cells, mark: str) -> Floats | None:
    """Read the cells that follow the convention of `mark`; the others must be plain already."""
    plain = pc.replace_substring_regex(cells, f"[{_OTHER[mark]}{_GAPS}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, mark, "."), "−", "-")
    return _plain_numbers(pc.if_else(pc.match_substring_regex(cells, _NUMBER[mark]), plain, cells))


def _find_decimal(
    plain: dict[str, Cells], spelled: dict[str, Cells], rows: list[int], likely: str | None
) -> str:
    """The decimal mark, as shown by the numbers that have only one reading."""

    def example(among: dict[str, Cells], pattern: str, unless: str | None = None) -> str | None:
        for name, cells in among.items():
            found = pc.match_substring_regex(cells, pattern)
            if unless:
                found = pc.and_not(found, pc.match_substring_regex(cells, unless))
            if (at := pc.index(found, True).as_py()) >= 0:
                return f"{cells[at].as_py()!r} (row {rows[at]}, column {name!r})"
        return None

    remedy, doubtful = "Say which is the decimal mark with --decimal . or --decimal ,", None
    if spelled or likely == ",":
        shown = {name: cells for name, cells in plain.items() if not _holds_codes(cells)} | spelled
        point, comma = (example(shown, _NUMBER[mark], _NUMBER[_OTHER[mark]]) for mark in ".,")
        if point and comma:
            raise InputError(f"{point} has a decimal point, but {comma} has a comma. {remedy}")
        if comma:
            return ","
        doubtful = None if point else example(shown, "[.,]" if likely == "," else ",")
    if not doubtful and likely != ".":
        doubtful = example(_seemingly_grouped(plain), r"\.")
    if doubtful:
        raise InputError(f"{doubtful} may have three decimals or a thousands mark. {remedy}")
    return "."


def _holds_codes(cells: Cells) -> bool:
    """A point in a padded code or in a month, as in 038.9 or 10.2020, is no decimal mark."""
    return _any_match(cells, r"^0[0-9]+\.") or _all_match(cells, r"^[01]?[0-9]\.(19|20)[0-9]{2}$")


def _seemingly_grouped(columns: dict[str, Cells]) -> dict[str, Cells]:
    """Columns like 987, 1.234: whoever writes three decimals would have written 987.000."""
    found = {}
    for name, cells in columns.items():
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            continue
        if _proves_point(cells):
            return {}
        if _any_match(cells, r"^[-+]?[0-9]{2,3}$") and _all_match(cells, _NUMBER[","]):
            found[name] = cells
    return found


def _proves_point(cells: Cells) -> bool:
    """401.9 may be a diagnosis, but no column of codes holds 0.5, 12.5, or 1.234 beside 401.9."""
    if _any_match(cells, r"^[-+]?0?\."):
        return True
    if _any_match(cells, r"^[-+]?([0-9]{1,2}|[0-9]{4,})\.([0-9]{1,2}|[0-9]{4,})$"):
        return not _holds_codes(cells)
    return _any_match(cells, _TWO_READINGS) and not _all_match(cells, _NUMBER[","])


def _whole_if_possible(numbers: Floats, cells: Cells) -> "Floats | Ints | pd.Series[int]":
    """Keep codes whole, so that the levels of C(code) are named 1 and 2, not 1.0 and 2.0."""
    if (np.abs(numbers) >= 2**53).any():
        # As floats, long codes that differ in their last digits would become one level.
        with suppress(pa.ArrowInvalid):
            return pd.Series(cells.cast(pa.int64()).to_pylist(), dtype="Int64")
        return numbers
    whole = np.all(numbers == np.rint(numbers))
    return numbers.astype(np.int64) if whole else numbers


def _labels(cells: Cells) -> "pd.Series[Any]":
    if _all_match(cells, "(?i)^(true|false)$"):
        truths = cells.cast(pa.bool_()).to_pandas()
        return pd.Series(truths, dtype="boolean" if cells.null_count else "bool")
    return _text(cells)


def _text(cells: Cells) -> "pd.Series[Any]":
    # macOS stores an accent apart from its letter, which would make two levels of one.
    return pd.Series(cells.to_pandas()).str.normalize("NFC")
