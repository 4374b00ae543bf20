"""Write any table as CSV or LaTeX, in such a way that its text stays text."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from bayesift.archive import FilePath, replacing
from bayesift.errors import InputError, terms_text
from bayesift.present.latex import tabular

# Where a spreadsheet would see a formula begin. In many countries it splits cells at semicolons.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@－＝＋＠])')
_NEGATIVE_NUMBER = re.compile(r"-[0-9]*\.?[0-9]+")


def export(table: "pd.DataFrame | pd.Series[Any]", path: FilePath) -> None:
    """Write a table for a spreadsheet or a paper.

    Parameters
    ----------
    table : DataFrame or Series
        Any table, such as `post.coefficients` or `post.models.head(10)`.
    path : str or path
        A name that ends in ".csv" or ".tex". The file is replaced only once it is complete.

    Examples
    --------
    >>> import bayesift as bs
    >>> path = getfixture("tmp_path") / "inclusion.csv"
    >>> bs.export(bs.fit("y ~ .", bs.datasets.load("hald")).inclusion.round(2), path)
    >>> path.read_text().split()
    ['term,inclusion', 'x1,0.98', 'x2,0.76', 'x3,0.26', 'x4,0.42']
    """
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise InputError(
            f"export takes a table, such as post.coefficients, not a {type(table).__name__}."
        )
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tex"):
        raise InputError(f"Cannot export to {os.fspath(path)!r}: end the name in .csv or .tex.")
    content = csv_bytes(table) if suffix == ".csv" else latex_text(table).encode()
    with replacing(path) as file:
        file.write(content)


def csv_bytes(table: "pd.DataFrame | pd.Series[Any]") -> bytes:
    """`csv_text` for a file. Excel garbles accents unless a byte-order mark names the encoding."""
    text = csv_text(table)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def csv_text(table: "pd.DataFrame | pd.Series[Any]") -> str:
    """Numbers in full precision, and an apostrophe before text that would start a formula.

    The index is written unless it has no name and only counts rows from 0, or ranks models.

    Examples
    --------
    >>> print(csv_text(pd.DataFrame({"name": ["=1+1", "-x"], "value": [-1.5, 2]})))
    name,value
    '=1+1,-1.5
    '-x,2.0
    """
    flat = _flat(table)
    cells = flat.apply(lambda column: column if is_numeric_dtype(column) else column.map(_escaped))
    header = [_escaped(name) for name in flat.columns]
    return cells.to_csv(index=False, header=header, lineterminator="\n")


def latex_text(table: "pd.DataFrame | pd.Series[Any]") -> str:
    r"""A booktabs table with rounded numbers, to `\input` into a paper.

    Examples
    --------
    >>> print(latex_text(pd.DataFrame({"name": ["a_b%"], "value": [-1.23456]})))
    % Needs \usepackage{booktabs}
    \begin{tabular}{lr}
    \toprule
    name & value \\
    \midrule
    a\_b\% & $-1.235$ \\
    \bottomrule
    \end{tabular}
    """
    return tabular(_flat(table))


def _flat(table: "pd.DataFrame | pd.Series[Any]") -> pd.DataFrame:
    """The table with its index as columns, one row of names, and models written as sums."""
    frame = table.to_frame(table.name or "value") if isinstance(table, pd.Series) else table
    frame = frame.set_axis([_heading(name) for name in frame.columns], axis="columns")
    if _index_identifies_rows(frame):
        names = ["" if name is None else str(name) for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    frame = frame.reset_index(drop=True)
    return frame.apply(lambda column: column.map(_written) if column.dtype == object else column)


def _index_identifies_rows(frame: pd.DataFrame) -> bool:
    index = frame.index
    if any(index.names) or not is_integer_dtype(index.dtype):
        return True
    # A model is known by its terms, however its table was filtered or sorted.
    return "terms" not in frame.columns and not index.equals(pd.RangeIndex(len(index)))


def _heading(name: object) -> str:
    return ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _written(value: object) -> object:
    if isinstance(value, tuple):
        return terms_text(tuple(map(str, value)), most=len(value))
    return value


def _escaped(value: Any) -> Any:
    if isinstance(value, str) and not _NEGATIVE_NUMBER.fullmatch(value):
        return _FORMULA.sub("'", value)
    return value
