"""The one way that this project compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Nothing checks bounds: validate before calling."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
