"""Compile a body only as part of the kernel that calls it.

Numba optimises every function, with all its callees, and generates machine code for it. A body never
runs alone, so in a call tree six deep that is the same work six times: most of a first run's wait. This
pipeline stops at LLVM's intermediate form, and the kernel at the top optimises everything once.

That takes private parts of Numba, so it is used only with the releases on which the tests have passed.
Any other release compiles in Numba's ordinary way, which makes only the first run slower.
"""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numba

NEWEST_TESTED = (0, 68)


def pipeline() -> type | None:
    """The compiler for bodies. None, where it might not work, selects Numba's own."""
    if numba.version_info.short <= NEWEST_TESTED:
        with suppress(ImportError, AttributeError):
            return _link_only_compiler()
    return None


def _link_only_compiler() -> type:
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class LinkOnlyLibrary(JITCodeLibrary):
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        @property
        def codegen(self) -> Any:
            """There is no machine code in which to record a Python environment, and bodies use none."""
            return SimpleNamespace(set_env=lambda name, environment: None)

    class LinkOnlyCompiler(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
            return super().compile_extra(function)

    for overridden in "_optimize_final_module", "_finalize_final_module", "codegen":
        getattr(JITCodeLibrary, overridden)  # raises if Numba has renamed it
    return LinkOnlyCompiler


LinkOnly = pipeline()
