"""A pandas index as JSON and arrays, and back. Users' saved results hold this layout."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.archive import Arrays


def store_index(index: "pd.Index[Any]", arrays: Arrays, key: str) -> dict[str, Any]:
    """Describe the rows' labels. Python objects that JSON lacks are kept as their text."""
    meta: dict[str, Any] = {"name": _scalar(index.name), "dtype": str(index.dtype)}
    if isinstance(index, pd.RangeIndex):
        return meta | {"range": [index.start, index.stop, index.step]}
    if isinstance(index, pd.MultiIndex):
        levels = map(index.get_level_values, range(index.nlevels))
        return {
            "levels": [store_index(each, arrays, f"{key}_{k}") for k, each in enumerate(levels)]
        }
    if isinstance(index, pd.CategoricalIndex):
        arrays[f"{key}_codes"] = index.codes
        categories = store_index(index.categories, arrays, key)
        return meta | {"categories": categories, "ordered": bool(index.ordered)}
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        return store_index(index.tz_convert(None), arrays, key) | {"zone": str(index.tz)}
    if isinstance(index.dtype, np.dtype) and index.dtype.kind != "O":
        arrays[key] = index.to_numpy()
        return meta
    if isinstance(index, pd.IntervalIndex):
        meta["dtype"] = "object"
    return meta | {"values": [_scalar(value) for value in index.tolist()]}


def load_index(
    meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], key: str
) -> "pd.Index[Any]":
    """Undo `store_index`."""
    if "levels" in meta:
        levels = [load_index(each, arrays, f"{key}_{k}") for k, each in enumerate(meta["levels"])]
        return pd.MultiIndex.from_arrays(levels)
    index: Any
    if "range" in meta:
        index = pd.RangeIndex(*meta["range"])
    elif "categories" in meta:
        kind = pd.CategoricalDtype(load_index(meta["categories"], arrays, key), meta["ordered"])
        index = pd.Categorical.from_codes(arrays[f"{key}_codes"], dtype=kind)
    elif "zone" in meta:
        index = pd.DatetimeIndex(arrays[key], tz="UTC")
        with suppress(LookupError, ValueError):  # A zone unknown here leaves the same instants.
            index = index.tz_convert(meta["zone"])
    elif "values" in meta:
        index = pd.Index(meta["values"], dtype=object)
        # The names of types change with pandas, and labels are not worth refusing a file for.
        with suppress(NotImplementedError, TypeError, ValueError):
            index = pd.Index(meta["values"], dtype=meta["dtype"])
    else:
        index = pd.Index(arrays[key])
    named: pd.Index[Any] = pd.Index(index, dtype=index.dtype, name=meta["name"])
    return named


def _scalar(value: Any) -> Any:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else str(value)
