"""For each item, a sum for every item paired with it: the numerators of the similarity."""

import math

import numpy as np

from stormrec.columns.index import find, key_groups
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.state.table import LENGTH, ROOM, START, Table

PAIR = np.dtype([("other", np.uint64), ("together", np.float64)])
_WIDTH = PAIR.itemsize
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
        rows = self._claim(increments.keys, self.durable)
        sums = self._update(rows, increments, adding=True)
        return Rows(increments.keys, self._notes[rows, _COUNT], increments.offsets, sums)

    def get(self, keys: Array) -> Rows:
        rows = find(self._slots, self._keys, keys)
        return self._gather(keys, rows, np.ones(len(keys), np.bool_), False)

    def put(self, rows: Rows) -> None:
        claimed = self._claim(rows.keys, self.durable)
        self._clear(claimed)
        self._update(claimed, rows, adding=False)
        self._notes[claimed, _REPLACED] = self.durable

    def save(self, whole: Array) -> Rows:
        rows = self._rows_to_save(whole)
        keys, replaced = self._keys[rows], self._notes[rows, _REPLACED] > 0
        self._notes[rows, _REPLACED] = False
        saved = self._gather(keys, rows, whole[key_groups(keys)] | replaced, True)
        return saved._replace(heads=replaced)

    def load(self, rows: Rows) -> None:
        claimed = self._claim(rows.keys, False)
        self._clear(claimed[rows.heads])
        self._update(claimed, rows, adding=False)

    @property
    def _notes(self) -> Array:
        return self._heads.view(np.int64)

    def _clear(self, rows: Array) -> None:
        self._notes[rows, _COUNT], self._spans[rows] = 0, 0

    def _gather(self, keys: Array, rows: Array, whole: Array, saving: bool) -> Rows:
        pairs = np.frombuffer(self._arena, PAIR)
        return Rows.of_tails(keys, *_gather(self._notes, self._spans, pairs, rows, whole, saving))

    def _update(self, rows: Array, new: Rows, adding: bool) -> Array:
        others, amounts = new.tails["other"].copy(), new.tails["together"].astype(np.float64)
        sums, done = np.empty(len(others), PAIR), 0
        while done < len(amounts):
            done, self._used, wanted = _update(
                self._notes, self._spans, np.frombuffer(self._arena, PAIR), self._used,
                rows, new.offsets, others, amounts, adding, sums, done,
            )  # fmt: skip
            self._reserve(wanted)
        return sums


@kernel
def _place(pairs: Array, start: int, room: int, other: np.uint64) -> int:
    # Low bits of the key, mixed with the size: rows of unlike sizes then scatter their keys
    # in unlike orders, and copying one into another cannot pile them up.
    mixed = (other * np.uint64(2 * room + 1)) & np.uint64(0xFFFFFFFF)
    place = start + int(np.int64((mixed * np.uint64(room)) >> np.uint64(32)))
    while pairs[place].other != 0 and pairs[place].other != other:
        place = place + 1 if place + 1 < start + room else start
    return place


@kernel
def _move(spans: Array, pairs: Array, row: int, start: int, room: int) -> None:
    for place in range(start, start + room):
        pairs[place].other, pairs[place].together = 0, 0.0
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
    for index, row in enumerate(rows):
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
        most += notes[row, _COUNT] if row >= 0 else 0
    found = np.empty(most, PAIR)
    offsets = np.zeros(len(rows) + 1, np.int64)
    count = 0
    for index, row in enumerate(rows):
        if row >= 0:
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
