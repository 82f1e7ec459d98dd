"""Compile inner loops with Numba, and cache them on disk.

Importing this module imports Numba, so a module that holds kernels is itself imported late.
Numba checks its cache against a kernel's own file only: a kernel calls no kernel of another file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import config, event
from numba.core.caching import FunctionCache

from snugfit.spec.progress import report

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets them be vectorised. Infinity and NaN keep their rules.
_VECTORISED = {"reassoc", "contract"}

_kernels: set[object] = set()


class _OptionalCache(FunctionCache):
    """Numba's cache on disk, except that a damaged or unwritable one only costs a compilation."""

    def load_overload(self, *given: Any) -> Any:
        try:
            return super().load_overload(*given)
        except Exception:  # Unpickling a damaged file can raise nearly anything.
            with suppress(OSError):
                self.flush()  # An empty index lets the new compilation be saved.
            return None

    def save_overload(self, *given: Any) -> None:
        # Saving first reads the index, which is still damaged if it could not be replaced.
        with suppress(Exception):
            super().save_overload(*given)


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` on first use, to run without the GIL and divide by zero as NumPy does."""
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)  # Compiled arithmetic never warns.
    compiled: Any = njit(nogil=True, fastmath=_VECTORISED, error_model="numpy", **options)(function)
    # This is `enable_caching` with our class. It raises if no folder can hold a cache.
    with suppress(RuntimeError, OSError):
        compiled._cache = _OptionalCache(function)
    _kernels.add(compiled)
    return cast(Function, compiled)


def inner_kernel(function: Function) -> Function:
    """Compile a short kernel that others call in a loop, and that makes and returns no array.

    It does not count references to its arguments, which would take longer than its own work.
    """
    return kernel(function, _nrt=False)


class _Announcer(event.Listener):
    """Reports each compilation as progress. Numba raises its event only on a cache miss."""

    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"] in _kernels:
            report("Compiling the solver (first use only)")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
