"""Read a table from a file as people save it: delimited text, a workbook, Parquet or Stata."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from bayesift.errors import InputError, hint
from bayesift.files.tables import limits
from bayesift.files.tables.delimited import read_delimited
from bayesift.files.tables.missing import mask_markers
from bayesift.files.tables.options import TableOptions
from bayesift.files.tables.parquet import read_parquet
from bayesift.files.tables.stata import read_stata
from bayesift.files.tables.workbook import read_workbook

__all__ = ["TableOptions", "parse_table", "read_content", "read_table", "reading"]

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_UNPACKERS = {
    b"\x1f\x8b": "gunzip",
    b"BZh91AY&SY": "bunzip2",
    b"\xfd7zXZ": "unxz",
    b"\x28\xb5\x2f\xfd": "unzstd",
}


def read_table(source: str | Path, options: TableOptions | None = None) -> pd.DataFrame:
    """Read the table in a file, whose format is known by its content.

    Parameters
    ----------
    source : str or Path
        A file, or ``"-"`` for standard input.
    options : TableOptions, optional
        Settles what the file leaves open.

    Returns
    -------
    pandas.DataFrame
        Indexed by the file's own line or row numbers, so that messages point into the file.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "trial.csv"
    >>> _ = path.write_text("Trial of 2024\\n\\ndose;drug\\n0,5;None\\n1,5; aspirin\\n")
    >>> read_table(path)
       dose     drug
    4   0.5     None
    5   1.5  aspirin
    """
    with reading(source):
        suffix = Path(source).suffix.lower()
        return parse_table(read_content(source), suffix, options or TableOptions())


@contextmanager
def reading(source: str | Path) -> Iterator[None]:
    """Name the file in any error."""
    name = "standard input" if source == "-" else repr(str(source))
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}. {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {name}. {error}") from error


def read_content(source: str | Path) -> bytes:
    """Of a file, or of standard input."""
    return _standard_input() if source == "-" else _file(Path(source))


def parse_table(content: bytes, suffix: str, options: TableOptions) -> pd.DataFrame:
    """The table in a file's content."""
    frame = _parse(content, suffix, options)
    _check_text(frame, options.text)
    return mask_markers(frame, options)


def _check_text(frame: pd.DataFrame, names: tuple[str, ...]) -> None:
    for name in names:
        if name not in frame:
            raise InputError(
                f"--text names {name!r}, which is no column. {hint(name, [*frame.columns])}"
            )
        if frame[name].dtype.kind in "iuf":
            raise InputError(f"It stores {name!r} as numbers. Leave out --text: C() is enough.")


def _standard_input() -> bytes:
    pieces, size = [], 0
    while piece := sys.stdin.buffer.read(2**24):
        size += len(piece)
        limits.check_bytes(size)
        pieces.append(piece)
    return b"".join(pieces)


def _file(path: Path) -> bytes:
    limits.check_bytes(path.stat().st_size)
    return path.read_bytes()


def _parse(content: bytes, suffix: str, options: TableOptions) -> pd.DataFrame:
    if not content:
        raise InputError("It is empty. Export the data again.")
    if content.startswith((_ZIP, _OLD_EXCEL)):
        return read_workbook(content, options)
    if content.startswith(b"PAR1") and (suffix == ".parquet" or content.endswith(b"PAR1")):
        return read_parquet(content)
    # Files from before Stata 13 have no signature.
    if content.startswith(b"<stata_dta>") or suffix == ".dta":
        return read_stata(content, options)
    for signature, tool in _UNPACKERS.items():
        if content.startswith(signature):
            raise InputError(
                f"It is compressed. Unpack it: {tool} -c FILE | bayesift fit - FORMULA"
            )
    return read_delimited(content, options)
