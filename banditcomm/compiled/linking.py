"""Compile a body only as part of the kernel that calls it.

Numba optimises every function, with all its callees, and generates machine code for it. A body never
runs alone, so in a call tree six deep that is the same work six times: most of a first run's wait. This
pipeline stops at LLVM's intermediate form, and the kernel at the top optimises everything once. It
overrides private methods, which is why setup.cfg caps Numba's version.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """There is no machine code in which to record a Python environment, and bodies use none."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class LinkOnly(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
