"""The one shape of what stages send, tables hold, checkpoints save and serving reads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.texts import Texts, take_runs

BYTE = np.dtype(np.uint8)
_NO_TAILS = np.empty(0, BYTE)


class Rows(NamedTuple):
    """Each row has a key, a head of fixed width, and a tail: any number of entries.

    A row with a head of zeros and no entries is blank, which is the same as absent.
    Rows are shared between stages, so nobody changes them once they are handed on.
    """

    keys: Array  # uint64; decides which task gets the row
    heads: Array
    offsets: Array  # int64, from 0; row `i` has `tails[offsets[i]:offsets[i + 1]]`
    tails: Array

    @classmethod
    def of_heads(cls, keys: Array, heads: Array) -> "Rows":
        return cls(keys, heads, np.zeros(len(keys) + 1, np.int64), _NO_TAILS)

    @classmethod
    def of_tails(cls, keys: Array, tails: Array, offsets: Array) -> "Rows":
        return cls(keys, np.zeros(len(keys), BYTE), offsets, tails)

    @classmethod
    def blank(cls, keys: Array, head: np.dtype, tail: np.dtype) -> "Rows":
        count = len(keys)
        return cls(keys, np.zeros(count, head), np.zeros(count + 1, np.int64), np.empty(0, tail))

    @classmethod
    def concat(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        keys, heads, offsets, tails = zip(*parts, strict=True)
        ends = np.concatenate([[0], *map(np.diff, offsets)]).cumsum()
        return cls(np.concatenate(keys), _join(heads), ends, _join(tails))

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def tail(self, row: int) -> Array:
        return self.tails[self.offsets[row] : self.offsets[row + 1]]

    def to_objects(self) -> list[dict[str, Any]]:
        """For tails that are JSON objects. A blank row gives an empty one."""
        texts = Texts(self.tails, self.offsets).to_bytes()
        return [msgspec.json.decode(text or b"{}") for text in texts]

    def cut(self, start: int, stop: int) -> "Rows":
        offsets = self.offsets[start : stop + 1]
        tails = self.tails[offsets[0] : offsets[-1]]
        return Rows(self.keys[start:stop], self.heads[start:stop], offsets - offsets[0], tails)

    def parts(self, entries: int) -> list["Rows"]:
        """Cut between rows, into parts of about so many entries and rows together."""
        if len(self.tails) + self.size <= entries:
            return [self]
        sizes = self.offsets + np.arange(self.size + 1)
        cuts = np.unique([*sizes.searchsorted(np.arange(0, sizes[-1], entries)), self.size])
        return [self.cut(start, stop) for start, stop in pairwise(cuts.tolist())]

    def take(self, rows: Array) -> "Rows":
        tails, offsets = take_runs(as_bytes(self.tails), self.tails.itemsize, self.offsets, rows)
        heads = self.heads.take(rows, axis=0)
        return Rows(self.keys[rows], heads, offsets, np.frombuffer(tails, self.tails.dtype))

    def where(self, wanted: Array) -> "Rows":
        rows = wanted.nonzero()[0]
        return self if len(rows) == len(wanted) else self.take(rows)

    def with_entries(self, wanted: Array) -> "Rows":
        """The same rows, with only the entries that `wanted` marks."""
        entries = wanted.nonzero()[0]
        return Rows(self.keys, self.heads, entries.searchsorted(self.offsets), self.tails[entries])


def as_bytes(array: Array) -> Array:
    """A flat view of a contiguous array, so that one compiled kernel serves every dtype."""
    return np.frombuffer(array, BYTE)


def _join(arrays: Sequence[Array]) -> Array:
    # NumPy would copy structured arrays field by field, several times slower.
    joined = np.concatenate([as_bytes(array) for array in arrays])
    return joined.view(arrays[0].dtype).reshape(-1, *arrays[0].shape[1:])
