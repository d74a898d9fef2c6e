"""Records of arrays as bytes, for tuples, logs and checkpoints: MessagePack, never pickle."""

import ast
from functools import cache
from typing import Any

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from stormrec.columns.kernel import Array
from stormrec.columns.rows import as_bytes


def pack(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def unpack(data: bytes | memoryview, shape: Any) -> Any:
    """`shape` is the type that was packed, such as `Rows` or `dict[str, Rows]`."""
    return _decoder(shape).decode(data)


@cache
def _decoder(shape: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(shape, dec_hook=_to_array)


def _from_array(array: Array) -> tuple[str, tuple[int, ...], memoryview]:
    return _describe(array.dtype), array.shape, as_bytes(np.ascontiguousarray(array)).data


def _to_array(_: type, parts: tuple[str, list[int], bytes]) -> Array:
    description, shape, data = parts
    # Copied, since numba compiles a kernel again for a read-only array.
    return np.frombuffer(data, np.uint8).copy().view(_dtype(description)).reshape(shape)


@cache
def _describe(dtype: np.dtype) -> str:
    return repr(dtype_to_descr(dtype))


@cache
def _dtype(description: str) -> np.dtype:
    return descr_to_dtype(ast.literal_eval(description))
