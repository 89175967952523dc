"""Makes freshly compiled code give the very numbers that it will give when it is loaded from the cache.

Numba gives each kernel its own copy of every function that it calls, optimised again, so the copies may add
up a sum in different orders. They share one name, and the first to be loaded would serve all callers. Here
each kernel keeps its copies private.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core import codegen, compiler


class SelfContained(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class _Library(codegen.JITCodeLibrary):
    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # sets aside a version for callers, who still merge the copies
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_specific()
