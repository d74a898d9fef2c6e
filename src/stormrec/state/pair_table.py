"""For each item, a sum for every item paired with it: the numerators of the similarity."""

import math

import numpy as np

from stormrec.columns.kernel import Array, inner, kernel
from stormrec.columns.memory import prefetch
from stormrec.columns.rows import Rows
from stormrec.state.access import LENGTH, ROOM, START, rows_in
from stormrec.state.table import Table

PAIR = np.dtype([("other", np.uint64), ("together", np.float64)])
_WIDTH = PAIR.itemsize
_ENTRIES_AHEAD = 16
_COUNT, _REPLACED = 0, 1  # a row's notes: its places in use, and whether it was put since `save`


class PairTable(Table):
    """Rows are too long to copy for each change, so each is a hash table changed in place.

    Sums are never negative, which frees their sign to mark the pairs that changed since the last
    `save`. A saved row's head says whether it replaces the row, or only updates some pairs.
    """

    def __init__(self) -> None:
        super().__init__(np.dtype((np.int64, (2,))), PAIR)

    def add(self, increments: Rows) -> Rows:
        """Add to the sums of distinct keys. Returns the new sums, with each row's size as head."""
        rows = self.claim(increments.keys)
        sums = self._update(rows, increments, adding=True)
        return Rows(increments.keys, self.heads[rows, _COUNT], increments.offsets, sums)

    def get(self, keys: Array) -> Rows:
        return self._gather(keys, rows_in(self.arrays, keys), np.ones(len(keys), np.bool_), False)

    def put(self, rows: Rows) -> None:
        claimed = self.claim(rows.keys)
        _clear(self.heads, self._spans, self._pairs, claimed, rows.lengths)
        self._update(claimed, rows, adding=False)
        self.heads[claimed, _REPLACED] = self.durable

    def load(self, rows: Rows) -> None:
        claimed, replaced = self._claim(rows.keys, False), rows.heads
        _clear(self.heads, self._spans, self._pairs, claimed[replaced], rows.lengths[replaced])
        self._update(claimed, rows, adding=False)

    def _to_save(self, keys: Array, whole: bool) -> Rows:
        rows = rows_in(self.arrays, keys)
        replaced = self.heads[rows, _REPLACED] > 0
        self.heads[rows, _REPLACED] = False
        return self._gather(keys, rows, replaced | whole, True)._replace(heads=replaced)

    @property
    def _pairs(self) -> Array:
        return np.frombuffer(self._arena, PAIR)

    def _gather(self, keys: Array, rows: Array, whole: Array, saving: bool) -> Rows:
        found = _gather(self.heads, self._spans, self._pairs, rows, whole, saving)
        return Rows.of_tails(keys, *found)

    def _update(self, rows: Array, new: Rows, adding: bool) -> Array:
        others, amounts = new.tails["other"].copy(), new.tails["together"].astype(np.float64)
        sums, done = np.empty(len(others), PAIR), 0
        while done < len(amounts):
            done, self._used, wanted = _update(
                self.heads, self._spans, self._pairs, self._used,
                rows, new.offsets, others, amounts, adding, sums, done,
            )  # fmt: skip
            self._reserve(wanted)
        return sums


@inner
def _home(start: int, room: int, other: np.uint64) -> int:
    # Low bits of the key, mixed with the size: rows of unlike sizes then scatter their keys
    # in unlike orders, and copying one into another cannot pile them up.
    mixed = (other * np.uint64(2 * room + 1)) & np.uint64(0xFFFFFFFF)
    return start + int(np.int64((mixed * np.uint64(room)) >> np.uint64(32)))


@inner
def _place(pairs: Array, start: int, room: int, other: np.uint64) -> int:
    place = _home(start, room, other)
    while pairs[place].other != 0 and pairs[place].other != other:
        place = place + 1 if place + 1 < start + room else start
    return place


@inner
def _empty(pairs: Array, start: int, room: int) -> None:
    for place in range(start, start + room):
        pairs[place].other, pairs[place].together = 0, 0.0


@kernel
def _clear(notes: Array, spans: Array, pairs: Array, rows: Array, coming: Array) -> None:
    """A row keeps its room, unless that is far more than the pairs that are `coming` need."""
    for index, row in enumerate(rows):
        notes[row, _COUNT] = 0
        if spans[row, ROOM] > 4 * coming[index] * _WIDTH:
            spans[row, START] = spans[row, LENGTH] = spans[row, ROOM] = 0
        _empty(pairs, spans[row, START] // _WIDTH, spans[row, ROOM] // _WIDTH)


@inner
def _move(spans: Array, pairs: Array, row: int, start: int, room: int) -> None:
    _empty(pairs, start, room)
    old = spans[row, START] // _WIDTH
    for place in range(old, old + spans[row, ROOM] // _WIDTH):
        if pairs[place].other != 0:
            pairs[_place(pairs, start, room, pairs[place].other)] = pairs[place]
    spans[row, START] = start * _WIDTH
    spans[row, LENGTH] = spans[row, ROOM] = room * _WIDTH


@kernel
def _update(
    notes: Array, spans: Array, pairs: Array, used: int, rows: Array, offsets: Array,
    others: Array, amounts: Array, adding: bool, sums: Array, done: int,
) -> tuple[int, int, int]:  # fmt: skip
    """Go on from entry `done`. Stops early, with the bytes it wants, when the arena is full."""
    ahead = 0  # the rows before this one have been prefetched
    for index, row in enumerate(rows):
        while ahead < len(rows) and offsets[ahead] < offsets[index + 1] + _ENTRIES_AHEAD:
            start, room = spans[rows[ahead], START] // _WIDTH, spans[rows[ahead], ROOM] // _WIDTH
            for entry in range(max(done, offsets[ahead]), offsets[ahead + 1]):
                prefetch(pairs, _home(start, room, others[entry]))
            ahead += 1
        start, room = spans[row, START] // _WIDTH, spans[row, ROOM] // _WIDTH
        for entry in range(max(done, offsets[index]), offsets[index + 1]):
            if (notes[row, _COUNT] + 1) * 5 > room * 4:
                room = max(room * 3 // 2, (offsets[index + 1] - offsets[index]) * 3 // 2) + 2
                start = used // _WIDTH
                if start + room > len(pairs):
                    return entry, used, room * _WIDTH
                _move(spans, pairs, row, start, room)
                used += room * _WIDTH
            pair = pairs[_place(pairs, start, room, others[entry])]
            if pair.other == 0:
                pair.other = others[entry]
                notes[row, _COUNT] += 1
            total = max(abs(pair.together) + amounts[entry], 0.0) if adding else amounts[entry]
            pair.together = -total if adding else total
            sums[entry].other, sums[entry].together = others[entry], total
    return len(amounts), used, 0


@kernel
def _gather(
    notes: Array, spans: Array, pairs: Array, rows: Array, whole: Array, saving: bool
) -> tuple[Array, Array]:
    most = 1
    for row in rows:
        most += notes[row, _COUNT]
    found = np.empty(most, PAIR)
    offsets = np.zeros(len(rows) + 1, np.int64)
    count = 0
    for index, row in enumerate(rows):
        start = spans[row, START] // _WIDTH
        for place in range(start, start + spans[row, ROOM] // _WIDTH):
            # Written whether wanted or not: a branch here would be mispredicted often.
            together = pairs[place].together
            found[count].other, found[count].together = pairs[place].other, abs(together)
            count += together != 0 if whole[index] else math.copysign(1.0, together) < 0
            if saving:
                pairs[place].together = abs(together)
        offsets[index + 1] = count
    return found[:count], offsets
