"""Arrow's and polars' columns as pandas', where the usual conversion loses digits or fails."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_EXACT = 2**53  # A float cannot tell larger whole numbers apart.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def from_arrow(table: Any) -> pd.DataFrame:
    """An Arrow table as a frame."""
    kept: dict[Any, Any] = {pa.time64("ns"): pd.ArrowDtype(pa.time64("ns"))}  # Python has no ns.
    kept |= {each.type: _NULLABLE[each.type] for each in table.columns if _would_round(each)}
    return table.to_pandas(types_mapper=kept.get)


def _would_round(column: Any) -> bool:
    """Integers with a gap become floats, in which long identifiers would merge."""
    if column.type not in _NULLABLE or not column.null_count:
        return False
    return any(abs(end or 0) > _EXACT for end in pc.min_max(column).as_py().values())


def replace_arrow_columns(frame: pd.DataFrame) -> None:
    """Convert, in place, the Arrow-backed columns that pandas cannot sort, or sorts wrongly."""
    kinds = {j: getattr(dtype, "pyarrow_dtype", None) for j, dtype in enumerate(frame.dtypes)}
    for position, kind in ((j, kind) for j, kind in kinds.items() if kind is not None):
        if kind == pa.string_view() or pa.types.is_decimal(kind) or getattr(kind, "ordered", False):
            frame.isetitem(position, pa.array(frame.iloc[:, position]).to_pandas().array)


def from_polars(column: Any) -> Any:
    """The values of a polars column."""
    kind = type(column.dtype).__name__
    if kind == "Enum":
        return pd.Categorical(column.to_list(), column.dtype.categories.to_list(), ordered=True)
    if kind == "Categorical":
        return pd.Categorical(column.to_list())
    if kind in ("Int128", "UInt128"):
        return pd.Series(column.to_list(), dtype=object)
    if kind in ("Int64", "UInt64") and column.null_count():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    return column.to_list() if column.dtype.is_nested() else column.to_numpy()
