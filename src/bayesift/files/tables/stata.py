"""Read Stata files, whose numbers may stand for labels."""

import io
import struct
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayesift.errors import InputError
from bayesift.files.tables import limits
from bayesift.files.tables.missing import mask_markers
from bayesift.files.tables.options import TableOptions
from bayesift.files.tables.values import is_typed


def read_stata(content: bytes, options: TableOptions) -> pd.DataFrame:
    """Read a Stata file. A variable is a factor if every one of its values has a label."""
    reader: Any = pd.read_stata(io.BytesIO(content), convert_categoricals=False, iterator=True)
    try:
        with reader:
            frame, label_sets = reader.read(), reader.value_labels()
    except (ValueError, struct.error, LookupError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"It does not open as Stata data ({cause}). Export it as CSV.") from error
    limits.check_shape(*frame.shape)
    # Stata's missing text is the empty string. Codes are masked while they are still numbers.
    frame = mask_markers(frame.mask(frame.isin([""])), options)
    text = options.text_columns
    # pandas has no public way to tell a variable's format, or which labels are its own.
    for name, form, label_set in zip(frame, reader._fmtlist, reader._lbllist, strict=True):
        if form.startswith("%ty") and name not in text:
            frame[name] = [getattr(date, "year", None) for date in frame[name]]
        elif label_set in label_sets:
            as_numbers = name in options.expected and name not in text
            frame[name] = _labelled(frame[name], label_sets[label_set], as_numbers)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _labelled(
    column: "pd.Series[Any]", labels: Mapping[int, str], as_numbers: bool
) -> "pd.Series[Any]":
    """The column as a factor, unless a value lacks a label or a fit knows it by its codes."""
    factor = column.astype("category")
    codes = factor.cat.categories
    if not all(code in labels for code in codes):
        return column
    if as_numbers and not all(is_typed(labels[code]) for code in codes):
        return column
    uses = Counter(labels.values())
    return factor.cat.rename_categories(
        [labels[code] + f" ({int(code)})" * (uses[labels[code]] > 1) for code in codes]
    )
