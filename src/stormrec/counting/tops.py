"""Lists of the hottest items, kept without scans.

Counters of one half-life all decay alike, so their order changes only when one is added to.
A counter's level, `log2(value) + time / half_life`, gives that order once and for all.
"""

import numpy as np

from stormrec.columns.index import among, group
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.counting.activity import USERS_1D, USERS_1H, USERS_7D
from stormrec.counting.counter import DecayedCounter
from stormrec.counting.decay import TIME
from stormrec.counting.keys import scopes_of
from stormrec.settings.counters import TOP_HALF_LIVES
from stormrec.settings.fields import seconds
from stormrec.state.model import ONLY, PLACE
from stormrec.state.table import Table

TOP_ITEMS = "tops/users"
"""The table of the ranker's lists. They count each user once, so no one user can fill them."""
LISTS = len(TOP_HALF_LIVES)
_RATES = np.array([1 / seconds(half_life) for half_life in TOP_HALF_LIVES])
_USERS = 1 + np.array([USERS_1H, USERS_1D, USERS_7D])
_NOTHING = -30  # the log2 of a value that has decayed to nothing


def levels_of(counter: DecayedCounter, changed: Rows) -> Rows:
    """From changed counters: rows by scope, with a level for each list and the item as tail."""
    columns = np.array([1 + counter.half_lives.index(half_life) for half_life in TOP_HALF_LIVES])
    levels = _levels(changed.heads, columns, _RATES)
    return changed._replace(keys=scopes_of(changed.keys, changed.tails), heads=levels)


def levels_of_users(changed: Rows) -> Rows:
    """The same for `TOP_ITEMS`, from changed rows of activity."""
    levels = _levels(changed.heads, _USERS, _RATES)
    return Rows(np.zeros_like(changed.keys), levels, np.arange(changed.size + 1), changed.keys)


def promote(table: Table, levels: Rows, size: int) -> None:
    scopes, offsets, rows = group(levels.keys)
    old = table.get(scopes)
    new = _promote(old.offsets, old.tails, offsets, rows, levels.tails, levels.heads, size)
    table.put(Rows.of_tails(scopes, *new))


def drop_faded(table: Table, now: float) -> None:
    """Drop the scopes in which even the hottest item, by the longest half-life, has faded."""

    def faded(rows: Rows) -> Array:
        hottest = rows.tails["level"][rows.offsets[1:] - rows.lengths // LISTS]
        return hottest - now * _RATES[-1] < _NOTHING

    table.delete_where(faded)


def remove(table: Table, items: Array) -> None:
    """Take items out of the overall lists."""
    lists = table.get(ONLY).tails.reshape(LISTS, -1)
    kept = [places[~among(places["id"].copy(), items)] for places in lists]
    places = np.concatenate([places[: min(map(len, kept))] for places in kept])
    table.put(Rows.of_tails(ONLY, places, np.array([0, len(places)])))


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
    else:  # a counter that expired and began again would otherwise break the order
        level = max(level, places[at].level)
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
        shortest = room
        for which in range(LISTS):
            places, count = new[end + which * room :][:room], min(length, room)
            for at in range(count):
                places[at] = old[old_offsets[scope] + which * length + at]
            for row in rows[offsets[scope] : offsets[scope + 1]]:
                count = _offer(places, count, items[row], levels[row, which])
            shortest = min(shortest, count)
        for which in range(1, LISTS if shortest < room else 0):
            for at in range(shortest):
                new[end + which * shortest + at] = new[end + which * room + at]
        end += LISTS * shortest
        new_offsets[scope + 1] = end
    return new[:end], new_offsets
