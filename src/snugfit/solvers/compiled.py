"""Compile inner loops with Numba, and cache them on disk.

Importing this module imports Numba, so a module that holds kernels is itself imported late.
Numba checks its cache against a kernel's own file only: a kernel calls no kernel of another file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

from snugfit.spec.progress import report

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets them be vectorised. Infinity and NaN keep their rules.
_VECTORISED = {"reassoc", "contract"}

_kernels: set[object] = set()


def kernel(function: Function) -> Function:
    """Compile `function` on first use, to run without the GIL and divide by zero as NumPy does."""
    compiled = njit(nogil=True, fastmath=_VECTORISED, error_model="numpy")(function)
    # With nowhere to write a cache, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    _kernels.add(compiled)
    return cast(Function, compiled)


class _Announcer(event.Listener):
    """Numba raises this event only when the cache has no answer."""

    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"] in _kernels:
            report("Compiling the solver (first use only)")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
