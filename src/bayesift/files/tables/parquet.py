"""Read Parquet files."""

from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bayesift.design.foreign import from_arrow
from bayesift.errors import InputError
from bayesift.files.tables import limits


def read_parquet(content: bytes) -> pd.DataFrame:
    """Read a Parquet file. A named index that pandas saved becomes a column."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"It does not open as Parquet ({error}). Export it again.") from error
    columns = list(map(_without_decimals, table.columns))
    frame = from_arrow(pa.table(columns, names=table.column_names))
    frame = frame.drop(columns=frame.filter(regex=r"^__index_level_\d+__$").columns)
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        # Of evenly spaced integers, pandas saves only the ends and the step.
        if isinstance(index, dict) and index.get("name") not in (None, *frame.columns):
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == len(frame):  # Other tools may filter the rows and keep the note.
                frame[str(index["name"])] = labels
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _without_decimals(column: Any) -> Any:
    """Decimals as the numbers that their text would give. Long identifiers keep every digit."""
    if not pa.types.is_decimal(column.type):
        return column
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.int64())
    # Arrow's direct cast makes 0.3 into 3 × 0.1, which is greater.
    return column.cast(pa.string()).cast(pa.float64()) if column.type.scale else column
