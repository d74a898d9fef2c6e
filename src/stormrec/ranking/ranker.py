"""The default way to rank: candidates, their features, and the network's weights."""

from typing import NamedTuple

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.counting.counter import DecayedCounter
from stormrec.counting.decay import TIME, values_at
from stormrec.counting.keys import ITEM, USER, Subjects, spread
from stormrec.counting.tops import TOP_ITEMS
from stormrec.ranking import candidates
from stormrec.ranking.candidates import Candidates, propose
from stormrec.ranking.features import DECLARED, GROUPS, describe
from stormrec.ranking.network import HIDDEN, chances_of, first_weights, forward, weights_in
from stormrec.ranking.scored import Reason, Scored
from stormrec.settings import Settings
from stormrec.settings.counters import EVENT_FIELDS
from stormrec.state.model import Source

_MOST_DECLARED = 48  # values of declared counters that become features
NO_ITEMS, NO_VALUES = np.empty(0, np.uint64), np.empty((0, 0))


class Described(NamedTuple):
    candidates: Candidates
    features: Array


class Ranker:
    def __init__(self, settings: Settings) -> None:
        self._fields = settings.context_fields
        self._counters: list[DecayedCounter] = []
        self._groups, self.inputs = dict(GROUPS), DECLARED
        for counter in _declared_counters(settings):
            if (stop := self.inputs + len(counter.rates)) <= DECLARED + _MOST_DECLARED:
                self._groups[f"counter {counter.name}"] = list(range(self.inputs, stop))
                self._counters.append(counter)
                self.inputs = stop
        declared = ["facets", *(c.table for c in self._counters)] if self._counters else []
        self.describing_tables = ("shortlists", "activity", TOP_ITEMS, *declared)
        self.tables = (*self.describing_tables, "weights")
        self.first_weights = first_weights(self.inputs)

    @property
    def has_declared(self) -> bool:
        return bool(self._counters)

    def describe(
        self, source: Source, histories: Rows, times: Array, seen: bool = False,
        given: Array | None = None,
    ) -> Described:  # fmt: skip
        arguments = *histories[2:], times, seen, NO_ITEMS if given is None else given
        found = Candidates(*source.run(propose, candidates.TABLES, *arguments, given is not None))
        declared = self._declared(source, histories, found, times)
        features = source.run(describe, ("activity",), *found, declared, histories.offsets, times)
        return Described(found, features)

    def score(
        self, source: Source, histories: Rows, at: float, seen: bool = False,
        given: Array | None = None,
    ) -> Scored:  # fmt: skip
        found, features = self.describe(source, histories, np.full(histories.size, at), seen, given)
        weights = source.run(weights_in, ("weights",), self.first_weights)

        def explain(rows: Array) -> list[Reason]:
            added = self._added(weights, features.reshape(self.inputs, -1))
            lists = source.get("shortlists", found.voters["id"].copy())
            return [
                Reason.of(lists, found.items[row], {g: v[row] for g, v in added.items()})
                for row in rows
            ]

        chances = chances_of(weights, features, found.offsets)
        return Scored(found.offsets, found.items, chances, explain)

    def _added(self, weights: Array, x: Array) -> dict[str, Array]:
        """What each group adds to the log of a score, over what the average candidate has."""
        logits, added = forward(weights, x)[HIDDEN], {}
        for group, rows in self._groups.items():
            without = x.copy()
            without[rows] = x[rows].mean(axis=1, keepdims=True)
            added[group] = logits - forward(weights, without)[HIDDEN]
        return added

    def _declared(self, source: Source, histories: Rows, found: Candidates, times: Array) -> Array:
        """A row for each half-life of each declared counter, under each candidate's key.

        The context is the user's latest: that of the event to come could give its item away.
        """
        if not self._counters:
            return NO_VALUES
        users = np.arange(len(times)).repeat(np.diff(found.offsets))
        keyed_by = np.zeros((len(EVENT_FIELDS) + len(self._fields), len(users)), np.uint64)
        keyed_by[USER], keyed_by[ITEM] = histories.keys[users], found.items
        keyed_by[len(EVENT_FIELDS) :] = histories.heads[users, 1:].T
        subjects = Subjects(keyed_by, *source.get("facets", found.items)[2:], context_first=False)
        values = []
        for counter in self._counters:
            rows, keys = spread(counter.places, np.arange(len(users)), *subjects)
            counters = source.get(counter.table, keys).heads
            counters[:, TIME] -= times[users[rows]]  # so that 0 is each user's own time
            for column in values_at(counters, 0.0, counter.rates).T:
                values.append(np.bincount(rows, column, len(users)))
        return np.array(values, np.float64)


def _declared_counters(settings: Settings) -> list[DecayedCounter]:
    """Those that have a key before the event to come is known."""
    scoped = [name for name, within in settings.top_lists.items() if set(within) - {"category"}]
    counters = [DecayedCounter(name, settings) for name in [*sorted(settings.counters), *scoped]]
    return [counter for counter in counters if not {"action", "session"} & set(counter.by)]
