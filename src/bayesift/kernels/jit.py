"""The ways in which a function is compiled, and the disk cache behind them."""

import contextlib
import itertools
import secrets
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import sigutils
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import FunctionCache, IndexDataCacheFile

from bayesift.kernels.compiler import Compiler, InlineCompiler, SeparateCompiler
from bayesift.kernels.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# "contract" allows fused multiply-adds. The rest of fastmath would break -inf.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "pipeline_class": Compiler,
}

# Counting references to the arrays in a tuple costs more than a small routine itself.
INNER_OPTIONS = OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}

# Numba numbers its symbols from 1 in each process. Two closures of one function, cached by two
# processes, could then share a symbol, and one would run in place of the other.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))

# Another version of the program may share the folder, so its files are left for so many seconds.
_GRACE = 7 * 24 * 3600


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    """A file for each signature, named after all that it was compiled from, with no index."""

    def load(self, name: str) -> object:
        with contextlib.suppress(OSError, EOFError, UnpicklingError):
            return self._load_data(name)
        return None

    def save(self, name: str, data: object) -> None:
        Path(self._cache_path).mkdir(exist_ok=True)
        self._save_data(name, data)
        for path in Path(self._cache_path).glob(f"{name.rsplit('.', 2)[0]}.*.nbc"):
            if path.stat().st_mtime < time.time() - _GRACE:
                path.unlink()


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        chosen = numba.config.CACHE_DIR  # Copies of the package share it, wherever they lie.
        is_chosen = chosen and Path(self.cache_path).is_relative_to(chosen)
        self._cache_file = _Files(Path(chosen, "bayesift") if is_chosen else self.cache_path, "", 0)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        function, kinds = self._py_func, sigutils.normalize_signature(signature)
        target = repr((kinds, codegen.magic_tuple(), sys.implementation.cache_tag)).encode()
        name = f"{function.__module__}.{function.__name__.strip('<>')}"
        return f"{name}.{zlib.crc32(target):x}.{fingerprint(function, (kinds, target))}.nbc"

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only a compilation.
            super().save_overload(signature, compiled)


def cached(dispatcher: Any) -> Any:
    """Keep a function's machine code on disk."""
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cast(Function, cached(numba.njit(**OPTIONS)(function)))


def for_all_constants(dispatcher: Any) -> Any:
    """Keep Numba from compiling a function again for each constant that it is passed."""
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: resolve(
        tuple(map(numba.types.unliteral, kinds)), named
    )
    return dispatcher


def routine(function: Function, compiler: type = Compiler) -> Function:
    """Compile a function that only compiled code calls. It cannot allocate arrays."""
    dispatcher = numba.njit(**INNER_OPTIONS | {"pipeline_class": compiler})(function)
    return cast(Function, for_all_constants(dispatcher))


def separate(function: Function) -> Function:
    """Compile a routine that is never copied into its callers, since it is large or seldom run."""
    return routine(function, SeparateCompiler)


def inlined(function: Function) -> Function:
    """Compile a routine into each caller, where constant arguments unroll its loops."""
    return routine(function, InlineCompiler)
