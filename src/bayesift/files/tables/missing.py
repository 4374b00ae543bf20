"""Apply the user's own markers of missing values to columns that already have their types."""

import numpy as np
import pandas as pd

from bayesift.files.tables.options import MISSING_MARKERS, TableOptions


def mask_markers(frame: pd.DataFrame, options: TableOptions) -> pd.DataFrame:
    """A code such as -99 is matched by value: a file may spell it -99.00, or store a number."""
    if options.missing_markers == MISSING_MARKERS:
        return frame  # A format that stores types has missing values of its own, and "NA" is text.
    markers = options.markers
    codes = pd.to_numeric(pd.Series(markers, dtype=object), errors="coerce").dropna().to_numpy()
    masked, copied = frame.copy(deep=False), options.copied_columns
    for name, column in frame.items():
        if name in copied:
            continue
        if column.dtype.kind in "iuf":
            # In single precision, a code with a fraction was rounded.
            marked = column.isin(codes.astype(np.float32) if column.dtype == np.float32 else codes)
        else:
            marked = column.astype(str).isin(markers)
        if marked.any():
            masked[name] = column.mask(marked)
    return masked
