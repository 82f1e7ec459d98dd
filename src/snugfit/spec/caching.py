"""`cached_property`, without Python 3.11's lock.

That lock is shared by every instance of a class. It makes threads that work on different objects
take turns, and deadlocks a property that waits for a pool whose tasks need the same property.
"""

import sys

if sys.version_info >= (3, 12):
    from functools import cached_property
else:
    import functools
    from collections.abc import Callable
    from contextlib import nullcontext
    from typing import Any, TypeVar

    Value = TypeVar("Value", covariant=True)

    class cached_property(functools.cached_property[Value]):
        def __init__(self, func: Callable[[Any], Value]) -> None:
            super().__init__(func)
            self.lock = nullcontext()


__all__ = ["cached_property"]
