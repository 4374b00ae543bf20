"""Typeset a flat table."""

import math
import unicodedata
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayesift.present.document import number_text, printable, probability_text

_PAGE_ROWS = 45
_MOST_DECIMALS = 5
_PROBABILITIES = ("inclusion", "prior_inclusion", "positive")
_WRAPPED_FROM = 40  # characters
_WRAPPED = r"p{0.4\linewidth}"

_SPECIAL = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "-": "-{}",  # Two would join into a dash.
    "[": "{[}",  # At the start of a row, these two would be options of the line break before it.
    "*": "{*}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "−": "$-$",
}
# pdfLaTeX stops at a Greek letter in text. The letters left out have no command.
_GREEK = {
    letter: f"$\\{name.title() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_ESCAPES = str.maketrans(_SPECIAL | _GREEK)


def tabular(table: pd.DataFrame) -> str:
    """A `tabular`, or a `longtable` if the rows would run off the page. The index is left out."""
    is_long = len(table) > _PAGE_ROWS
    environment = "longtable" if is_long else "tabular"
    columns = [column for _, column in table.items()]
    rows = zip(*map(_cells, columns), strict=True)
    lines = [
        rf"% Needs \usepackage{{booktabs{',longtable' * is_long}}}",
        rf"\begin{{{environment}}}{{{''.join(map(_alignment, columns))}}}",
        r"\toprule",
        " & ".join(map(_cell, table.columns)) + r" \\",
        r"\midrule" + r"\endhead" * is_long,
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _alignment(column: "pd.Series[Any]") -> str:
    if pd.api.types.is_numeric_dtype(column.dtype):
        return "r"
    return _WRAPPED if any(len(str(value)) > _WRAPPED_FROM for value in column) else "l"


def _cells(column: "pd.Series[Any]") -> list[str]:
    """Numbers get the same decimals, so that they line up, unless their sizes differ too much."""
    if not pd.api.types.is_float_dtype(column.dtype):
        return [_cell(value) for value in column]
    values = column.to_numpy(float, na_value=np.nan)
    if column.name in _PROBABILITIES and ((values >= 0) & (values <= 1)).all():
        return ["$1.000$" if p == 1 else f"${probability_text(p)}$" for p in values]
    powers = np.floor(np.log10(np.abs(values[np.isfinite(values) & (values != 0)])))
    if not len(powers):
        return [_cell(value) for value in values]
    # Four digits of the largest, and two of the smallest.
    decimals = int(max(3 - powers.max(), 1 - powers.min(), 0))
    if decimals > _MOST_DECIMALS or powers.max() + decimals > 8:
        return [_cell(value) for value in values]
    return [f"${x + 0.0:.{decimals}f}$" if math.isfinite(x) else _cell(x) for x in values]


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return printable(str(value)).translate(_ESCAPES)
    return f"${value}$" if isinstance(value, Integral) else f"${_number(float(value))}$"


def _number(number: float) -> str:
    if math.isinf(number):
        return r"\infty" if number > 0 else r"-\infty"
    digits, _, exponent = number_text(number).replace(",", "{,}").partition("e")
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits
