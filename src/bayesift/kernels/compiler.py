"""Numba's compiler, changed to optimise a kernel and all that it calls once, as one program.

Numba optimises each function and makes machine code of it, and does both again for every caller up
the call tree. Here a function is only translated to LLVM's language until its address is needed.
"""

import contextlib
import gc
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, ir, lowering
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering, NopythonRewrites


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """One function's code, with its wrapper if Python calls it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.modules: list[Any] = []
        self.defined: set[str] = set()

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and not function.linkage:
                self.defined.add(function.name)
                function.attributes.add("nounwind")
                function.attributes.alignstack = 64  # Or spilled vectors straddle cache lines.
            if function.name.startswith("_ZN7cpython"):  # A wrapper is long, and runs once a call.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        self.modules.append(binding.parse_assembly(str(module)))

    def finalize(self) -> None:
        """Callers link the modules, so there is nothing to prepare for them."""

    def get_pointer_to_function(self, name: str) -> int:
        if name not in self.defined:
            return 0
        self.build()
        return int(super().get_pointer_to_function(name))

    def _get_module_for_linking(self) -> Any:
        self.build()  # For a caller that Numba's own compiler compiles.
        return super()._get_module_for_linking()

    def build(self) -> None:
        """Link all that the function calls, optimise it, and make machine code."""
        if self._finalized:
            return
        program, libraries, built = self._final_module, [self], list[Any]()
        for library in libraries:
            for module in library.modules:
                program.link_in(module, preserve=True)
            for callee in library._linking_libraries:
                group = built if callee._finalized else libraries
                if callee not in group:
                    group.append(callee)
        for library in built:  # They come last, since the linker drops what is not yet called.
            program.link_in(library._get_module_for_linking(), preserve=True)
        for function in program.functions:
            if not function.is_declaration and function.name not in self.defined:
                function.linkage = "internal"
        program.verify()
        passes, builder = self._codegen._module_pass_manager()
        passes.run(program, builder)
        self._finalize_final_module()


class _Lower(lowering.Lower):  # type: ignore[misc]
    """Keeps the arguments, and what is named once at a routine's start, out of memory.

    Numba gives each a slot on the stack. LLVM splits every load of a tuple from there into a load
    for each of its fields, which for large tuples is half of its work.
    """

    def init(self) -> None:
        super().init()
        assignments = {at: list(block.find_insts(ir.Assign)) for at, block in self.blocks.items()}
        counts = Counter(each.target.name for block in assignments.values() for each in block)
        self._borrowed = {
            each.target.name
            for each in assignments[self.firstblk]
            if counts[each.target.name] == 1
            and (isinstance(each.value, ir.Arg) or not self.context.enable_nrt)
        }
        self._singly_assigned_vars |= self._borrowed

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        super().storevar(value, name, argidx)
        if name in self._borrowed:  # The caller keeps it alive.
            self.decref(self.typeof(name), value)

    def delvar(self, name: str) -> None:
        if name not in self._borrowed:
            super().delvar(name)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "bayesift_lowering", _Lower


class _Notice:
    """Says once that the process is compiling, when that has taken two seconds in all."""

    seconds_left = 2.0

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        timer, start = threading.Timer(self.seconds_left, self._say), time.monotonic()
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            self.seconds_left -= time.monotonic() - start

    def _say(self) -> None:
        self.seconds_left = threading.TIMEOUT_MAX
        logging.getLogger("bayesift").warning(
            "bayesift is compiling for this processor, which takes some seconds and is then "
            "cached. `bayesift compile` does it all ahead of use."
        )


_notice = _Notice()


@contextlib.contextmanager
def _as_one_program(generator: Any) -> Iterator[None]:
    """Defer Numba's own functions too. Its lock keeps other threads from compiling meanwhile."""

    def set_env(name: str, environment: object) -> None:
        if generator._engine.is_symbol_defined(name):
            type(generator).set_env(generator, name, environment)

    with contextlib.ExitStack() as undo:
        if generator._library_class is not _Library:
            generator._library_class, generator.set_env = _Library, set_env
            undo.callback(delattr, generator, "_library_class")
            undo.callback(delattr, generator, "set_env")
            undo.enter_context(_notice.counting())
            if gc.isenabled():  # It would go through the growing code again and again.
                gc.disable()
                undo.callback(gc.enable)
        yield


class Compiler(compiler.CompilerBase):  # type: ignore[misc]
    """Leaves it to LLVM whether the function is copied into its callers."""

    state: Any

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, label)
            for step, label in pipeline.passes
            if step is not NopythonRewrites  # It fuses arithmetic on whole arrays.
        ]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        with _as_one_program(self.state.targetctx.codegen()):
            result = super().compile_extra(function)
            self.finish(result.library, result.fndesc.mangled_name)
            # Numba would keep its intermediate code, and Python take seconds over it at exit.
            result = result._replace(type_annotation=None, call_helper=None, metadata={})
            result.fndesc.typemap = result.fndesc.calltypes = self.state = None
            gc.collect(0)
        for environment in result._find_referenced_environments():  # `print` needs its own.
            result.codegen.set_env(environment.env_name, environment)
        return result

    def finish(self, library: Any, name: str) -> None:
        """What this kind of function needs after its translation."""


class EntryCompiler(Compiler):
    """For a function that is called by its address."""

    def finish(self, library: Any, name: str) -> None:
        library.build()


class InlineCompiler(Compiler):
    """Numba's own option would pass to the callees, and compile each once more."""

    def finish(self, library: Any, name: str) -> None:
        library.modules[0].get_function(name).add_function_attribute("alwaysinline")


class SeparateCompiler(Compiler):
    """For a function that is never copied into its callers."""

    def finish(self, library: Any, name: str) -> None:
        library.modules[0].get_function(name).add_function_attribute("noinline")
