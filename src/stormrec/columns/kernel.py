"""The one way that this project compiles a function."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_compile = partial(numba.njit, cache=True, nogil=True, error_model="numpy")


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Nothing checks bounds: validate before calling."""
    return cast(Function, _compile(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered and fused, which is what lets them vectorise."""
    return cast(Function, _compile(function, fastmath={"reassoc", "contract"}))
