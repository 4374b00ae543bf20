"""Keep machine code on disk, in files that are named after all that they were compiled from.

So there is no index to go stale, and any versions, processors and users may share a folder.
"""

import contextlib
import sys
import time
import zlib
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba.cpython.hashing  # It defines symbols that loaded machine code may use.
from numba.core import sigutils
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from bayesift.kernels.fingerprint import fingerprint

_GRACE = 7 * 24 * 3600  # seconds for which another version's file for a kernel is left alone


def _folders() -> list[Path]:
    """All are read, and the first that can be is written. An image's cache may be read-only."""
    chosen = numba.config.CACHE_DIR
    own = Path(chosen, "bayesift") if chosen else Path(__file__).parent / "__pycache__"
    return [own, Path(user_cache_dir("numba", False), "bayesift")]


class DiskCache(NullCache):  # type: ignore[misc]
    """One function's. A damaged file, or a full disk, costs only a compilation."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def _name(self, signature: Any, codegen: Any) -> str:
        function, kinds = self._function, sigutils.normalize_signature(signature)
        target = repr((kinds, codegen.magic_tuple(), sys.implementation.cache_tag)).encode()
        name = f"{function.__module__}.{function.__name__.strip('<>')}"
        return f"{name}.{zlib.crc32(target):x}.{fingerprint(function, (kinds, target))}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # The rest of Numba's start-up is needed only to compile.
        name = self._name(signature, context.codegen())
        for folder in _folders():
            with contextlib.suppress(OSError, EOFError, UnpicklingError):
                parts = IndexDataCacheFile(folder, "", None)._load_data(name)
                return CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        name = self._name(signature, compiled.codegen)
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                IndexDataCacheFile(folder, "", None)._save_data(name, compiled._reduce())
                for path in folder.glob(f"{name.rsplit('.', 2)[0]}.*.nbc"):
                    if path.stat().st_mtime < time.time() - _GRACE:
                        path.unlink()
                return
