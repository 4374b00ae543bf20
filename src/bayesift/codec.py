"""Turn nested dataclasses into the flat named arrays that files hold, and back."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")


def to_arrays(value: Any, path: str = "") -> dict[str, NDArray[Any]]:
    """Each array or number under its path, such as "history.best.log_weights".

    Fields may be dataclasses, lists, mappings from names without dots, and None. Files hold the
    fields' names, so those must not change.
    """
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        return {} if value is None else {path[:-1]: np.asarray(value)}
    parts = (to_arrays(part, f"{path}{name}.") for name, part in value.items())
    return {key: array for part in parts for key, array in part.items()}


def from_arrays(kind: type[Value], arrays: Mapping[str, NDArray[Any]]) -> Value:
    """Undo `to_arrays`, by the fields' annotations. An empty or None field gets its default."""
    tree: dict[str, Any] = {}
    for path, array in arrays.items():
        branch, (*parents, name) = tree, path.split(".")
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array
    value: Value = _build(kind, tree)
    return value


def _build(kind: Any, tree: Any) -> Any:
    if isinstance(kind, UnionType):
        kind = get_args(kind)[0]
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _build(hints[name], part) for name, part in tree.items()})
    if get_origin(kind) is list:
        return [_build(get_args(kind)[0], tree[str(place)]) for place in range(len(tree))]
    return tree.item() if kind in (bool, int, float, str) else tree
