"""Loops over a log, compiled by Numba and kept on disk for later processes."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba import njit
from numba.core.caching import FunctionCache


class _LockedCache(FunctionCache):
    """Without the lock, two processes give two signatures the same file, and one later runs the other's code."""

    def _lock(self) -> FileLock:
        return FileLock(Path(self.cache_path, "kernels.lock"), is_singleton=True)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._lock():
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with self._lock():
            super().save_overload(signature, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    compiled: Any = njit(nogil=True)(function)
    with suppress(RuntimeError):  # No folder can be written to, so each process compiles for itself.
        compiled._cache = _LockedCache(function)
    return compiled
