"""Lists of the hottest items, kept without scans.

Counters of one half-life all decay alike, so their order changes only when one is added to.
A counter's level, `log2(value) + time / half_life`, gives that order once and for all.
"""

import numpy as np

from stormrec.columns.index import group
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.counting.counter import DecayedCounter
from stormrec.counting.decay import TIME
from stormrec.counting.keys import scopes_of
from stormrec.settings.counters import INTEREST, TOP_HALF_LIVES
from stormrec.settings.fields import seconds
from stormrec.state.model import PLACE
from stormrec.state.table import Table

TOP_ITEMS = f"tops/{INTEREST}"
"""The table of the overall lists, in its only row."""
LISTS = len(TOP_HALF_LIVES)
_RATES = np.array([1 / seconds(half_life) for half_life in TOP_HALF_LIVES])
_NOTHING = -30  # the log2 of a value that has decayed to nothing


def levels_of(counter: DecayedCounter, changed: Rows) -> Rows:
    """From changed counters: rows by scope, with a level for each list and the item as tail."""
    columns = np.array([1 + counter.half_lives.index(half_life) for half_life in TOP_HALF_LIVES])
    levels = _levels(changed.heads, columns, _RATES)
    return changed._replace(keys=scopes_of(changed.keys, changed.tails), heads=levels)


def promote(table: Table, levels: Rows, size: int) -> None:
    scopes, offsets, rows = group(levels.keys)
    old = table.get(scopes)
    new = _promote(old.offsets, old.tails, offsets, rows, levels.tails, levels.heads, size)
    table.put(Rows.of_tails(scopes, *new))


def drop_faded(table: Table, now: float) -> None:
    """Drop the scopes in which even the hottest item, by the longest half-life, has faded."""
    for rows in table.scan():
        hottest = rows.tails["level"][rows.offsets[1:] - rows.lengths // LISTS]
        table.delete(rows.keys[hottest - now * _RATES[-1] < _NOTHING])


def lists_of(tops: Rows, row: int) -> Array:
    """A scope's items, hottest first, in a row for each of `TOP_HALF_LIVES`."""
    return tops.tail(row)["id"].reshape(LISTS, -1)


@kernel
def _levels(counters: Array, columns: Array, rates: Array) -> Array:
    levels = np.empty((len(counters), len(columns)))
    for row in range(len(counters)):
        for index, column in enumerate(columns):
            levels[row, index] = np.log2(counters[row, column]) + counters[row, TIME] * rates[index]
    return levels


@kernel
def _hotter(item: np.uint64, level: float, place: np.void) -> bool:
    return level > place["level"] or (level == place["level"] and item < place["id"])


@kernel
def _offer(places: Array, count: int, item: np.uint64, level: float) -> int:
    if count == len(places) and not _hotter(item, level, places[count - 1]):
        return count
    at = 0
    while at < count and places[at].id != item:
        at += 1
    if at == count:
        count = min(count + 1, len(places))
        at = count - 1
    while at and _hotter(item, level, places[at - 1]):
        places[at] = places[at - 1]
        at -= 1
    places[at].id, places[at].level = item, level
    return count


@kernel
def _promote(
    old_offsets: Array, old: Array, offsets: Array, rows: Array, items: Array, levels: Array,
    size: int,
) -> tuple[Array, Array]:  # fmt: skip
    new = np.empty(len(old) + LISTS * len(rows), PLACE)
    new_offsets = np.zeros(len(offsets), np.int64)
    end = 0
    for scope in range(len(offsets) - 1):
        length = (old_offsets[scope + 1] - old_offsets[scope]) // LISTS
        room = min(size, length + offsets[scope + 1] - offsets[scope])
        for which in range(LISTS):
            places, count = new[end : end + room], min(length, room)
            for at in range(count):
                places[at] = old[old_offsets[scope] + which * length + at]
            for row in rows[offsets[scope] : offsets[scope + 1]]:
                count = _offer(places, count, items[row], levels[row, which])
            end += count
        new_offsets[scope + 1] = end
    return new[:end], new_offsets
