"""A digest of all that a function's machine code depends on, to name its file in the cache.

Numba watches only a function's own file, and would miss a change in a callee or in a constant from
another. The digest is of the code and values in memory, not of their files, so it ignores comments
and is still right if an upgrade replaces the files while this process runs.
"""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.typing.templates import builtin_registry

# These are known by name and version.
_LIBRARIES = {"llvmlite", "numba", "numpy", "scipy", *sys.stdlib_module_names}

# The files that extend Numba register code that no function names, such as a vector's operators.
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("[!.]*.py")))
_COMPILER = hashlib.sha256(b"".join(text for text in _SOURCES if b"\nfrom numba" in text))
_COMPILER.update(repr((numba.__version__, np.__version__, numba.config.BOUNDSCHECK)).encode())


def fingerprint(function: Any, signature: object) -> str:
    """The digest of a function, its argument types, and all that they lead to."""
    digest, seen = _COMPILER.copy(), dict[int, tuple[int, object]]()
    pending = [function, signature]
    while pending:
        item = pending.pop()
        if callable(item) and id(item) in seen:
            digest.update(b"again %d" % seen[id(item)][0])
        else:
            if callable(item):
                seen[id(item)] = len(seen), item
            label, parts = _take_apart(item)
            digest.update(f"{type(item).__name__} {label} {len(parts)};".encode())
            pending += parts
    return digest.hexdigest()[:24]


def _take_apart(item: Any) -> tuple[object, list[Any]]:
    """What an object says of itself, and the objects that it holds."""
    if isinstance(item, numba.types.Type):
        held = [getattr(item, name, None) for name in ("instance_class", "types", "target")]
        return item, held
    if hasattr(item, "py_func"):
        return "", [item.py_func, item.targetoptions, item._compiler.pipeline_class]
    if hasattr(item, "_defn"):  # An intrinsic.
        return "", [item._defn]
    if isinstance(item, FunctionType | type) and item.__module__.split(".")[0] in _LIBRARIES:
        return (item.__module__, item.__qualname__), []
    if isinstance(item, FunctionType):
        named = _look_up(item.__globals__, sorted(set(_names(item.__code__))))
        cells = [cell.cell_contents for cell in item.__closure__ or ()]
        held = [item.__code__, item.__defaults__, cells, *named, *_overloads(item)]
        return (item.__module__, item.__qualname__), held
    if isinstance(item, type):
        held = [getattr(item, name, None) for name in ("_fields", "_field_defaults", "signature")]
        return (item.__module__, item.__qualname__), held
    if isinstance(item, CodeType):
        return (item.co_code, item.co_names, item.co_varnames), list(item.co_consts)
    if isinstance(item, np.ndarray):
        return (item.dtype, item.shape, hashlib.sha256(item.tobytes()).digest()), []
    if isinstance(item, tuple | list | dict):
        return getattr(item, "_fields", ""), list(item.items() if isinstance(item, dict) else item)
    if isinstance(item, set | frozenset):
        return sorted(map(repr, item)), []
    return item.__name__ if isinstance(item, ModuleType) else repr(item), []


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _look_up(space: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """The globals with these names, and the attributes of those that are modules."""
    for place, name in enumerate(names):
        if name in space:
            yield (value := space[name])
            if isinstance(value, ModuleType) and value.__name__.split(".")[0] not in _LIBRARIES:
                yield from _look_up(vars(value), names[:place] + names[place + 1 :])


def _overloads(function: Any) -> list[Any]:
    """What `numba.extending.overload` has compiled code call in a function's place."""
    kinds = [kind for each, kind in builtin_registry.globals if each is function]
    return [getattr(each, "_overload_func", None) for kind in kinds for each in kind.templates]
