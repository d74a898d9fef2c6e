"""The one way that this project compiles a function."""

import hashlib
import itertools
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code is named by counters that start anew in each process. Bolts compile side by side
# into one cache, and two different functions under one name would be taken for each other.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Nothing checks bounds: validate before calling."""
    return _compiled(function, set())


def vector_kernel(function: Function) -> Function:
    """For finite numbers. Sums and maxima may be reordered, which is what lets them vectorise."""
    return _compiled(function, {"reassoc", "contract", "nnan", "nsz"})


def inner(function: Function) -> Function:
    """For kernels to call in their loops. It can make no array, and so counts no references."""
    options = {"error_model": "numpy", "fastmath": False, "forceinline": True, "_nrt": False}
    return register_jitable(**options)(function)


def _compiled(function: Function, fastmath: set[str]) -> Function:
    dispatcher = numba.njit(
        function, nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True
    )
    with suppress(RuntimeError):  # there is nowhere to keep a cache
        dispatcher._cache = _SharedCache(function)
    return cast(Function, dispatcher)


class _SharedCache(FunctionCache):
    """numba's own goes stale when a called kernel's file changes, and has no lock."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _digest(function.__module__)

    def save_overload(self, signature: Any, data: Any) -> None:
        from filelock import FileLock

        # Failing to save costs only time. Timing out is an OSError too.
        with suppress(OSError), FileLock(Path(self.cache_path, "kernels.lock"), timeout=5):
            super().save_overload(signature, data)


@cache
def _digest(module: str) -> bytes:
    """Of all that can be compiled into a module's kernels: its text, and that of its imports."""
    path = Path(__file__).parents[2].joinpath(*module.split("."))
    text = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8")
    imported = []
    for parent, names in re.findall(r"^from (stormrec\S*) import (.*)", text, re.MULTILINE):
        folder = Path(__file__).parents[2].joinpath(*parent.split("."))
        inner = [name for name in names.split(", ") if (folder / f"{name}.py").exists()]
        imported += [f"{parent}.{name}" for name in inner] or [parent]
    return hashlib.sha256(b"".join([text.encode(), *map(_digest, imported)])).digest()
