"""Finding and grouping 64-bit keys, by open addressing. Keys are hashes already."""

import numpy as np

from stormrec.columns.kernel import Array, inner, kernel

KEY_GROUPS = 64
"""State is partitioned and saved by a key's low bits, so that parallelism can change."""


def key_groups(keys: Array) -> Array:
    return (keys % np.uint64(KEY_GROUPS)).astype(np.uint8)


@inner
def slots_for(count: int) -> int:
    """The size of an index that `count` keys fill by two thirds at most."""
    size = 8
    while size * 2 < count * 3:
        size *= 2
    return size


@inner
def home(slots: Array, key: np.uint64) -> int:
    return int(np.int64(key >> np.uint64(8))) & (len(slots) - 1)  # a task's keys share low bits


@inner
def probe(slots: Array, keys: Array, key: np.uint64) -> int:
    """The slot that holds `key`, or the free one where it belongs. Slots hold a row plus one."""
    slot = home(slots, key)
    while slots[slot] and keys[slots[slot] - 1] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def index_of(keys: Array, room: int) -> Array:
    """An index of `keys` that has room for `room` in all."""
    slots = np.zeros(slots_for(room), np.int32)
    for row in range(len(keys)):
        slots[probe(slots, keys, keys[row])] = row + 1
    return slots


@kernel
def rows_of(wanted: Array, keys: Array) -> Array:
    """The row of each wanted key, or -1."""
    slots, rows = index_of(keys, 2 * len(keys)), np.empty(len(wanted), np.int64)
    for index in range(len(wanted)):
        rows[index] = slots[probe(slots, keys, wanted[index])] - 1
    return rows


def among(keys: Array, others: Array) -> Array:
    """Which of `keys` are in `others`."""
    return rows_of(keys, others) >= 0


@kernel
def distinct(keys: Array) -> tuple[Array, Array]:
    """The row where each distinct key first stands, and for each row which of those it has."""
    slots = np.zeros(slots_for(len(keys)), np.int32)
    found = np.empty(len(keys), np.uint64)
    firsts = np.empty(len(keys), np.int64)
    which = np.empty(len(keys), np.int64)
    count = 0
    for row in range(len(keys)):
        slot = probe(slots, found, keys[row])
        if not slots[slot]:
            found[count], firsts[count] = keys[row], row
            count += 1
            slots[slot] = count
        which[row] = slots[slot] - 1
    return firsts[:count], which


@kernel
def group(keys: Array) -> tuple[Array, Array, Array]:
    """Distinct keys, offsets and rows: key `i` stands at `rows[offsets[i]:offsets[i + 1]]`."""
    firsts, which = distinct(keys)
    offsets = np.zeros(len(firsts) + 2, np.int64)
    for index in which:
        offsets[index + 2] += 1
    for index in range(2, len(offsets)):
        offsets[index] += offsets[index - 1]
    found = np.empty(len(firsts), np.uint64)
    rows = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        found[which[row]] = keys[row]
        rows[offsets[which[row] + 1]] = row
        offsets[which[row] + 1] += 1
    return found, offsets[:-1], rows


def unique(keys: Array) -> Array:
    """The distinct keys, in the order in which they first stand."""
    return keys[distinct(keys)[0]]
