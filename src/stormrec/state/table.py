"""A map from keys to rows, in flat arrays."""

from collections.abc import Callable, Iterator

import numpy as np

from stormrec.columns.index import find, index_of, key_groups, probe
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import BYTE, Rows, as_bytes, copy_bytes

START, LENGTH, ROOM = range(3)  # where a row's tail lies in the arena, in bytes


class Table:
    """Stages `get` rows, compute new ones and `put` them. Putting a blank row deletes it."""

    def __init__(self, head: np.dtype = BYTE, tail: np.dtype | None = None) -> None:
        self.head, self.tail = head, tail or BYTE
        self.durable = False
        """Whether to remember which rows `save` has yet to give."""
        self.changes: list[Rows] | None = None
        """Set to a list to collect what is put, for mirrors and for Redis."""
        self._no_tails = None if tail else np.empty(0, BYTE)
        self._count = 0  # rows in use, blank ones too
        self._keys = np.zeros(0, np.uint64)
        self._heads = np.zeros((0, head.itemsize), BYTE)
        self._spans = np.zeros((0, 3 if tail else 0), np.int64)
        self._unsaved = np.zeros(0, np.bool_)
        self._slots = np.zeros(8, np.int32)
        self._arena = np.zeros(0, BYTE)
        self._used = 0  # bytes of the arena, abandoned ones too

    @property
    def nbytes(self) -> int:
        arrays = self._keys, self._heads, self._spans, self._unsaved, self._slots, self._arena
        return sum(array.nbytes for array in arrays)

    @property
    def is_new(self) -> bool:
        """A quick way to know that there is nothing to find."""
        return not self._count

    def keys(self) -> Array:
        """The keys of all rows that are not blank, in no particular order."""
        return self._keys[: self._count][_filled(self._heads, self._spans, self._count)]

    def scan(self, rows_at_once: int = 4096) -> Iterator[Rows]:
        """All rows, a part at a time. The table may change between parts."""
        keys = self.keys()
        for start in range(0, len(keys), rows_at_once):
            yield self.get(keys[start : start + rows_at_once])

    def get(self, keys: Array) -> Rows:
        """A copy of each key's row, blank where there is none."""
        # Made here, since an array that a kernel returns costs three times as much.
        data, offsets = (
            np.zeros(len(keys) * self.head.itemsize, BYTE),
            np.zeros(len(keys) + 1, np.int64),
        )
        if self._no_tails is not None:
            _get_heads(self._slots, self._keys, self._heads, keys, data)
            tails = self._no_tails
        else:
            found = _get(
                self._slots, self._keys, self._heads, self._spans, self._arena,
                self.tail.itemsize, keys, data, offsets,
            )  # fmt: skip
            tails = np.frombuffer(found, self.tail)
        heads = np.ndarray(len(keys), self.head, data)
        return tuple.__new__(Rows, (keys, heads, offsets, tails))  # skips a call in Python

    def put(self, rows: Rows) -> None:
        """Replace whole rows. Where a key repeats, its last row stays."""
        if rows.size:
            self._write(rows, self.durable)
            if self.changes is not None:
                self.changes.append(rows)

    def delete(self, keys: Array) -> None:
        self.put(Rows.blank(keys, self.head, self.tail))

    def delete_where(self, doomed: Callable[[Rows], Array]) -> Array:
        """Scan for the rows that `doomed` marks. Returns their keys."""
        keys = np.concatenate([self._keys[:0], *(rows.keys[doomed(rows)] for rows in self.scan())])
        self.delete(keys)
        return keys

    def unsaved(self) -> Array:
        """The keys of the rows that have changed since the last `save`."""
        return self._keys[: self._count][self._unsaved[: self._count]]

    def save(self, whole: Array) -> Rows:
        """What changed since the last call, and all of the key groups that `whole` marks.

        Rows come in the order of their key groups.
        """
        return self.get(self._keys[self._rows_to_save(whole)])

    def load(self, rows: Rows) -> None:
        """Take back what `save` gave, in the order in which it gave it."""
        self._write(rows, False)

    def _rows_to_save(self, whole: Array) -> Array:
        wanted = self._unsaved[: self._count]
        if whole.any():
            wanted = wanted | whole[key_groups(self._keys[: self._count])]
        rows = wanted.nonzero()[0]
        self._unsaved[rows] = False
        return rows[key_groups(self._keys[rows]).argsort(kind="stable")]

    def _write(self, rows: Rows, unsaved: bool) -> None:
        found = self._claim(rows.keys, unsaved)
        self._reserve(rows.tails.nbytes * 3 // 2)
        self._used = _put(
            self._heads, self._spans, self._arena, self._used, found,
            as_bytes(rows.heads), rows.offsets, as_bytes(rows.tails), self.tail.itemsize,
        )  # fmt: skip

    def _claim(self, keys: Array, unsaved: bool) -> Array:
        """The row of each key, made if need be."""
        if (self._count + len(keys)) * 3 > len(self._slots) * 2:
            self._drop_blank_rows()
            # Room to spare, or a table that turns over near the limit is indexed again and again.
            room = (self._count + len(keys)) * 9 // 8
            self._slots = index_of(self._keys[: self._count], room)
        if self._count + len(keys) > len(self._keys):
            for column in (self._keys, self._heads, self._spans, self._unsaved):
                _resize(column, (self._count + len(keys)) * 17 // 16)
        rows, self._count = _claim(
            self._slots, self._keys, self._unsaved, self._count, keys, unsaved
        )
        return rows

    def _drop_blank_rows(self) -> None:
        # An unsaved blank row stays: the next checkpoint has to tell of its deletion.
        kept = _filled(self._heads, self._spans, self._count) | self._unsaved[: self._count]
        count = int(kept.sum())
        if count < self._count:
            for column in (self._keys, self._heads, self._spans, self._unsaved):
                column[:count] = column[: self._count][kept]
                column[count : self._count] = 0
            self._count = count

    def _reserve(self, nbytes: int) -> None:
        """Make sure of `nbytes` at the end of the arena."""
        if self._used + nbytes <= len(self._arena):
            return
        spans = self._spans[: self._count]
        if spans[:, ROOM].sum() * 8 < self._used * 7:
            self._used = _close_gaps(spans, spans[:, START].argsort(), self._arena)
        size = (self._used + nbytes) * 9 // 8 // 64 * 64 + 64
        if size > len(self._arena):
            _resize(self._arena, size)


def _resize(array: Array, length: int) -> None:
    # In place, so that growing never needs the memory twice. No view outlives a method.
    array.resize((length, *array.shape[1:]), refcheck=False)


@kernel
def _claim(
    slots: Array, keys: Array, marks: Array, count: int, wanted: Array, unsaved: bool
) -> tuple[Array, int]:
    rows = np.empty(len(wanted), np.int64)
    for index in range(len(wanted)):
        slot = probe(slots, keys, wanted[index])
        if not slots[slot]:
            keys[count] = wanted[index]
            count += 1
            slots[slot] = count
        rows[index] = slots[slot] - 1
        if unsaved:
            marks[rows[index]] = True
    return rows, count


@kernel
def _filled(heads: Array, spans: Array, count: int) -> Array:
    filled = np.zeros(count, np.bool_)
    for row in range(count):
        filled[row] = spans.shape[1] > 0 and spans[row, LENGTH] > 0
        for column in range(heads.shape[1]):
            if heads[row, column]:
                filled[row] = True
                break
    return filled


@kernel
def _copy_heads(heads: Array, rows: Array, into: Array) -> None:
    size = heads.shape[1]
    for index, row in enumerate(rows):
        if row >= 0 and size == 8:  # by far the most read, and a constant size needs no call
            copy_bytes(into, index * 8, heads, row * 8, 8)
        elif row >= 0:
            copy_bytes(into, index * size, heads, row * size, size)


@kernel
def _get_heads(slots: Array, keys: Array, heads: Array, wanted: Array, into: Array) -> None:
    _copy_heads(heads, find(slots, keys, wanted), into)


@kernel
def _get(
    slots: Array, keys: Array, heads: Array, spans: Array, arena: Array, width: int, wanted: Array,
    new_heads: Array, offsets: Array,
) -> Array:  # fmt: skip
    """Fills `new_heads` and `offsets`, and returns the tails."""
    rows = find(slots, keys, wanted)
    _copy_heads(heads, rows, new_heads)
    for index, row in enumerate(rows):
        offsets[index + 1] = offsets[index] + (spans[row, LENGTH] // width if row >= 0 else 0)
    tails = np.empty(offsets[-1] * width, np.uint8)
    for index, row in enumerate(rows):
        if row >= 0:
            copy_bytes(tails, offsets[index] * width, arena, spans[row, START], spans[row, LENGTH])
    return tails


@kernel
def _put(
    heads: Array, spans: Array, arena: Array, used: int, rows: Array,
    new_heads: Array, offsets: Array, tails: Array, width: int,
) -> int:  # fmt: skip
    size = heads.shape[1]
    for index, row in enumerate(rows):
        copy_bytes(heads, row * size, new_heads, index * size, size)
        if not spans.shape[1]:
            continue
        length = (offsets[index + 1] - offsets[index]) * width
        if length > spans[row, ROOM] or length == 0:
            # A row that has grown once is likely to grow again.
            room = length * 3 // 2 if spans[row, ROOM] else length
            spans[row, START], spans[row, ROOM] = used, room
            used += room
        spans[row, LENGTH] = length
        copy_bytes(arena, spans[row, START], tails, offsets[index] * width, length)
    return used


@kernel
def _close_gaps(spans: Array, rows_by_start: Array, arena: Array) -> int:
    used = 0
    for row in rows_by_start:
        copy_bytes(arena, used, arena, spans[row, START], spans[row, LENGTH])
        spans[row, START] = used
        used += spans[row, ROOM]
    return used
