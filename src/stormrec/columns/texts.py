"""A column of strings that kernels can read, and the 64-bit keys that stand for them."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from stormrec.columns.kernel import Array, inner, kernel
from stormrec.columns.memory import copy_bytes


class Texts(NamedTuple):
    """String `i` is the UTF-8 in `data[offsets[i]:offsets[i + 1]]`. Empty means missing."""

    data: Array  # uint8
    offsets: Array  # int64, from 0, one longer than the column

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Texts":
        return cls.of_bytes([string.encode() for string in strings])

    @classmethod
    def of_bytes(cls, strings: Sequence[bytes]) -> "Texts":
        offsets = np.fromiter(accumulate(map(len, strings), initial=0), np.int64, len(strings) + 1)
        # A bytearray, since numba compiles a kernel again for a read-only array.
        return cls(np.frombuffer(bytearray().join(strings), np.uint8), offsets)

    @classmethod
    def missing(cls, count: int) -> "Texts":
        return cls(np.empty(0, np.uint8), np.zeros(count + 1, np.int64))

    def to_bytes(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def to_list(self) -> list[str]:
        data = self.data.tobytes()
        return [data[start:stop].decode() for start, stop in pairwise(self.offsets.tolist())]

    def cut(self, start: int, stop: int) -> "Texts":
        offsets = self.offsets[start : stop + 1]
        first = offsets[0]
        return Texts(self.data[first : offsets[-1]], offsets - first if first else offsets)

    def take(self, rows: Array) -> "Texts":
        return Texts(*take_runs(self.data, 1, self.offsets, rows))

    def keys(self) -> Array:
        """Each string's key; 0 where it is missing."""
        if not len(self.data):
            return np.zeros(len(self.offsets) - 1, np.uint64)
        return _keys(self.data, self.offsets)


def key_of(text: str) -> int:
    return _key_of_bytes(text.encode())


@kernel
def take_runs(data: Array, width: int, offsets: Array, rows: Array) -> tuple[Array, Array]:
    """The given rows of a ragged array whose entries are `width` bytes, and their new offsets."""
    ends = np.zeros(len(rows) + 1, np.int64)
    for index, row in enumerate(rows):
        ends[index + 1] = ends[index] + offsets[row + 1] - offsets[row]
    taken = np.empty(ends[-1] * width, np.uint8)
    for index, row in enumerate(rows):
        count = (ends[index + 1] - ends[index]) * width
        copy_bytes(taken, ends[index] * width, data, offsets[row] * width, count)
    return taken, ends


@inner
def scramble(key: Any) -> Any:
    """SplitMix64's finaliser, for a key or an array: every bit depends on all of the key's."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inner
def key_between(data: Array | bytes, start: int, stop: int) -> np.uint64:
    """FNV-1a, scrambled. Stored data is keyed by it, so it can never change."""
    if start == stop:
        return np.uint64(0)
    key = np.uint64(0xCBF29CE484222325)
    for index in range(start, stop):
        key = (key ^ np.uint64(data[index])) * np.uint64(0x100000001B3)
    return scramble(key)


@kernel
def _key_of_bytes(data: bytes) -> int:
    return key_between(data, 0, len(data))  # type: ignore[return-value]


@kernel
def _keys(data: Array, offsets: Array) -> Array:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(keys)):
        keys[row] = key_between(data, offsets[row], offsets[row + 1])
    return keys
