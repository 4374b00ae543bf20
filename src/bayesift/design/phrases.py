"""The wording that the design layer's messages share."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from bayesift.arrays import Bools
from bayesift.errors import InputError, hint


def unknown_column(name: str, known: Collection[str]) -> InputError:
    """The error for a name that the data lacks."""
    return InputError(f"The data has no column {name!r}. {hint(name, known)}")


def count_rows(count: int) -> str:
    """A number of rows."""
    return "1 row" if count == 1 else f"{count:,} rows"


def which_rows(index: "pd.Index[Any]", chosen: Bools) -> str:
    """Point to some rows, by the caller's label for the first."""
    count, first = int(chosen.sum()), index[int(chosen.argmax())]
    return f"row {first}" if count == 1 else f"{count:,} rows, first at row {first}"


def first_row(index: "pd.Index[Any]", chosen: Bools) -> str:
    """The same, for a sentence that quotes the first row's value."""
    count, first = int(chosen.sum()), index[int(chosen.argmax())]
    return f"row {first}" + f" (the first of {count:,} at fault)" * (count > 1)


def by_column(counts: dict[str, int], most: int = 8) -> str:
    """Numbers of rows, by column."""
    phrases = [f"{name!r} ({count_rows(count)})" for name, count in list(counts.items())[:most]]
    rest = f" and {len(counts) - most:,} more columns" if len(counts) > most else ""
    return ", ".join(phrases) + rest
