"""Read Stata files, whose numbers may stand for labels or dates."""

import io
import struct
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
from pandas.io.stata import StataReader

from bayesift.design.frames import label_of
from bayesift.errors import InputError, listing
from bayesift.files.tables import limits
from bayesift.files.tables.missing import mask_markers
from bayesift.files.tables.options import TableOptions
from bayesift.files.tables.values import is_typed

Labels = Mapping[float, str]


class _Reader(StataReader):
    """pandas has no public way to name an encoding, or to tell a variable's format and labels."""

    read: Callable[..., pd.DataFrame]
    _encoding: str
    _format_version: int
    _fmtlist: list[str]
    _lbllist: list[str]

    def __init__(self, content: bytes, encoding: str | None) -> None:
        super().__init__(io.BytesIO(content), convert_dates=False, convert_categoricals=False)
        self._content, self._named_encoding = content, encoding

    def _set_encoding(self) -> None:
        super()._set_encoding()  # type: ignore[misc]
        self._encoding = self._named_encoding or self._encoding

    def _decode(self, s: bytes) -> str:
        # Stata 14 and later write UTF-8, but carry over the text of older files untranslated.
        if self._format_version >= 118:
            with suppress(UnicodeDecodeError):
                return s.partition(b"\0")[0].decode()
        return super()._decode(s)  # type: ignore[misc]

    def formats(self) -> list[str]:
        """Each variable's display format."""
        return self._fmtlist

    def labels(self) -> list[Labels]:
        """Each variable's value labels."""
        # Old files end with their labels, so a line end after them would pass for one more set.
        try:
            sets = self.value_labels()
        except struct.error:
            if not self._content.endswith((b"\n", b"\r", b"\x1a")):
                raise
            sets = vars(self)["_value_label_dict"]
        return [sets.get(name, {}) for name in self._lbllist]


def read_stata(content: bytes, options: TableOptions) -> pd.DataFrame:
    """Read a Stata file. A variable is a factor if every one of its values has a label."""
    try:
        with _Reader(content, options.encoding) as reader:
            frame = reader.read()
            labels = dict(zip(frame.columns, reader.labels(), strict=True))
        limits.check_shape(*frame.shape)
        # Stata's missing text is the empty string. Codes are masked while they are still numbers.
        frame = mask_markers(frame.mask(frame.isin([""])), options)
        formats = dict(zip(frame.columns, reader.formats(), strict=True))
        if dated := _dated_factors(formats, options):
            with _Reader(content, options.encoding) as reader:
                dates = reader.read(convert_dates=True, columns=dated)
            frame[dated] = dates.where(frame[dated].notna())
    except InputError:
        raise
    except (ValueError, struct.error, LookupError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"It does not open as Stata data ({cause}). Export it as CSV.") from error
    labels = {name: own for name, own in labels.items() if own and frame[name].isin(own).any()}
    text = options.text_columns
    for name, own in labels.items():
        frame[name] = _labelled(frame[name], own, name in text, name in options.expected)
    codes = {name: own for name, own in labels.items() if frame[name].dtype.kind in "iuf"}
    for name in options.bare_columns(codes, frame.columns):
        _check_codes(frame[name], codes[name])
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _dated_factors(formats: Mapping[str, str], options: TableOptions) -> list[str]:
    """Dates are numbers, as in Stata, except where they name the levels of a factor."""
    dates = {name: form for name, form in formats.items() if form.startswith(("%t", "%d"))}
    factors = options.factor_columns([name for name in dates if dates[name][:3] != "%ty"], formats)
    return [name for name in dates if name in factors or name in options.text_columns]


def _labelled(
    column: "pd.Series[Any]", labels: Labels, is_text: bool, is_fitted: bool
) -> "pd.Series[Any]":
    """The column as a factor, unless a value lacks a label or a fit knows it by its codes."""
    factor = column.astype("category").cat.as_ordered()  # by its codes, as Stata's ologit takes it
    codes = factor.cat.categories
    usable = {
        code for code in codes if code in labels and (not is_fitted or is_typed(labels[code]))
    }
    if len(usable) < len(codes) and not is_text:
        return column
    names = dict(labels) | {code: label_of(code) for code in codes if code not in labels}
    uses = Counter(names.values())
    return factor.cat.rename_categories(
        [names[code] + f" ({label_of(code)})" * (uses[names[code]] > 1) for code in codes]
    )


def _check_codes(column: "pd.Series[Any]", labels: Labels) -> None:
    """A few labels annotate a measurement, as "89 or older" does. Many suggest a factor."""
    name, values = str(column.name), sorted(column.dropna().unique())
    labelled = [f"{label_of(value)} = {labels[value]}" for value in values if value in labels]
    others = [label_of(value) for value in values if value not in labels]
    doubt = f"{name!r} has labels for {listing(labelled, 4)} but none for {listing(others, 4)}"
    choice = f"Write C({name}) or give --text {name} for levels, or write I({name}) for a slope."
    if len(labelled) > len(others):
        raise InputError(f"{doubt}. {choice}")
    warnings.warn(
        f"{doubt}, so it is used as a number. {choice} Name a missing value's code with --na.",
        stacklevel=2,
    )
