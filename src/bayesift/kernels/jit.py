"""The ways in which a function is compiled."""

import itertools
import secrets
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.bytecode import FunctionIdentity

from bayesift.kernels.cache import DiskCache
from bayesift.kernels.compiler import Compiler, InlineCompiler, SeparateCompiler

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


def cached(dispatcher: Any) -> Any:
    """Keep a function's machine code on disk."""
    dispatcher._cache = DiskCache(dispatcher.py_func)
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
