"""Optimises each kernel that Python calls once, as a whole program.

Left alone, Numba optimises every function and turns it into machine code, and then does so again within
each caller, which is slow. The copies also share one name, though they may add up a sum in different orders,
so that results would depend on which was loaded first. Here a function that compiled code calls is only a
part: it stays as it was written until it is linked, privately, into a whole.
"""

from typing import Any, ClassVar, Self

import llvmlite.binding as llvm
from numba.core import codegen, compiler
from numba.core.environment import lookup_environment

# Basic blocks. A larger part gains nothing from being inlined, and would be optimised again in each caller.
LARGE = 70


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Part(_Library):
    def finalize(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Self:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """A part has no machine code, so it is left to each whole to point at the part's environment."""


class _Whole(_Library):
    def finalize(self) -> None:
        module = self._final_module
        own = [function.name for function in module.functions if not function.is_declaration]
        self._link_callees()
        for function in module.functions:
            if not function.is_declaration and function.name not in own:
                function.linkage = llvm.Linkage.internal
                if sum(1 for _ in function.blocks) > LARGE:
                    function.add_function_attribute("noinline")
        for variable in module.global_variables:
            if lookup_environment(variable.name):  # dropped if unused, or loading would import its module
                variable.linkage = llvm.Linkage.linkonce_odr
        passes, builder = self._codegen._module_pass_manager()
        passes.run(module, builder)
        self._finalize_final_module()
        for variable in module.global_variables:
            if environment := lookup_environment(variable.name):
                self._codegen.set_env(variable.name, environment)
        # Nothing links to a whole, so the cache needs only its names beside the machine code.
        self._shared_module = llvm.parse_assembly("".join(f'@"{name}" = global i8 0\n' for name in own))

    def _link_callees(self) -> None:
        callees = list(dict.fromkeys(self._linking_libraries))
        for callee in callees:
            if isinstance(callee, _Part):
                callees += [each for each in dict.fromkeys(callee._linking_libraries) if each not in callees]
                self._final_module.link_in(callee._final_module, preserve=True)
        for callee in callees:
            if not isinstance(callee, _Part):  # Numba's own come last: only what is called so far is taken
                self._final_module.link_in(callee._get_module_for_linking(), preserve=True)


class _Compiler(compiler.Compiler):
    library: ClassVar[type[_Library]]

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class AsPart(_Compiler):
    library = _Part


class AsWhole(_Compiler):
    library = _Whole
