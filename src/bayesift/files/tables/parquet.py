"""Read Parquet files."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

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
    fields = [f.with_type(pa.float64()) if pa.types.is_decimal(f.type) else f for f in table.schema]
    frame: pd.DataFrame = table.cast(pa.schema(fields)).to_pandas(ignore_metadata=True)
    frame = frame.drop(columns=frame.filter(regex=r"^__index_level_\d+__$").columns)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
