"""One declared counter: which events it takes, under which keys, and how parts of it merge."""

import numpy as np

from stormrec.columns.index import among, distinct
from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.columns.texts import Texts
from stormrec.counting.decay import TIME, add_all, faded, read_and_add, values_at
from stormrec.counting.keys import Subjects, extend, in_key_order, spread
from stormrec.settings import Settings
from stormrec.settings.fields import seconds
from stormrec.state.model import Source
from stormrec.state.table import Table


class DecayedCounter:
    def __init__(self, name: str, settings: Settings) -> None:
        declared = settings.all_counters[name]
        self.name, self.table = name, f"counters/{name}"
        self.by = in_key_order(declared.by)
        self.half_lives = declared.half_lives
        self.rates = np.array([1 / seconds(half_life) for half_life in self.half_lives])
        self.has_top_lists = name in settings.top_lists
        self._actions = Texts.of(declared.actions).keys() if declared.actions else None
        self._sums, self._declared = declared.sum is not None, name in settings.counters

    def _takes(self, events: Array, subjects: Subjects) -> Array:
        if self.has_top_lists:
            return events["weight"] > 0
        if self._actions is not None:
            return among(subjects.columns["action"], self._actions)
        return np.ones(len(events), np.bool_)

    def _amounts(self, events: Array, rows: Array) -> Array:
        return events["value"][rows, None] if self._sums else np.ones((len(rows), 1))

    def increments(self, events: Array, subjects: Subjects) -> Rows | None:
        """What a batch adds to each key, as counters of that batch alone.

        With top lists, each row's tail is its item.
        """
        rows, keys = spread(self.by, subjects, self._takes(events, subjects).nonzero()[0])
        if not len(rows):
            return None
        firsts, which = distinct(keys)
        counters = np.zeros((len(firsts), 1 + len(self.rates) + ("user" in self.by)))
        add_all(counters, which, events["time"][rows], self._amounts(events, rows), self.rates)
        if "user" in self.by:
            counters[:, -1] = _marks(subjects.columns["user"][rows[firsts]])
        if self.has_top_lists:
            items = subjects.columns["item"][rows[firsts]]
            return Rows(keys[firsts], counters, np.arange(len(items) + 1), items)
        return Rows.of_heads(keys[firsts], counters)

    def merge(self, table: Table, increments: Rows) -> Rows:
        """Add to the table. Returns the counters that changed, with the tails they came with."""
        firsts, which = distinct(increments.keys)
        changed = increments if len(firsts) == increments.size else increments.take(firsts)
        counters, parts = table.get(changed.keys).heads, increments.heads
        amounts = parts[:, 1 : 1 + len(self.rates)].copy()
        add_all(counters, which, parts[:, TIME].copy(), amounts, self.rates)
        if "user" in self.by:
            counters[:, -1] = changed.heads[:, -1]
        table.put(Rows.of_heads(changed.keys, counters))
        return changed._replace(heads=counters)

    def read_and_add(self, table: Table, events: Array, subjects: Subjects) -> Array:
        """Each event's values just before it: summed if it has several keys, NaN if it has none."""
        rows, keys = spread(self.by, subjects, np.arange(len(events)))
        firsts, which = distinct(keys)
        counters, before = table.get(keys[firsts]), np.full((len(self.rates), len(events)), np.nan)
        times, amounts = events["time"][rows], self._amounts(events, rows)
        taken = self._takes(events, subjects)[rows]
        read_and_add(counters.heads, which, times, amounts, taken, self.rates, rows, before)
        table.put(counters)
        return before.T

    def read(self, source: Source, keys: Array, at: float) -> Array:
        """A row for each key, and a column for each half-life."""
        return values_at(source.get(self.table, keys).heads, at, self.rates)

    def keys_within(self, scope: int, items: Array) -> Array:
        return extend(np.full(1, scope, np.uint64), items)

    def drop_faded(self, table: Table, now: float) -> None:
        if self.rates.all():  # an `inf` half-life keeps every key
            table.delete_where(lambda rows: faded(rows.heads, now, self.rates))

    def drop_idle(self, table: Table, interest: Table, idle_since: float) -> None:
        """The counters that come with no settings go when their item does, `inf` or not."""

        def idle(rows: Rows) -> Array:
            latest = np.maximum(rows.heads[:, TIME], interest.get(rows.keys).heads[:, TIME])
            return latest < idle_since

        if not self._declared:
            table.delete_where(idle)

    def drop_users(self, table: Table, users: Array) -> None:
        if "user" in self.by:
            table.delete_where(lambda rows: np.isin(rows.heads[:, -1], _marks(users)))


def counters_of(settings: Settings) -> dict[str, DecayedCounter]:
    return {name: DecayedCounter(name, settings) for name in settings.all_counters}


def _marks(users: Array) -> Array:
    """As much of each user's key as a float holds exactly: composite keys cannot be undone."""
    return (users >> np.uint64(11)).astype(np.float64)
