"""The default way to rank: candidates, their features, and the network's weights."""

from typing import NamedTuple

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.counting.counter import DecayedCounter
from stormrec.counting.decay import TIME, values_at
from stormrec.counting.keys import Subjects, spread
from stormrec.counting.tops import TOP_ITEMS
from stormrec.ranking.candidates import Candidates, propose
from stormrec.ranking.features import DECLARED, GROUPS, describe
from stormrec.ranking.network import HIDDEN, chances_of, first_weights, forward
from stormrec.ranking.scored import Reason, Scored
from stormrec.settings import Settings
from stormrec.state.model import ONLY, Source

_MOST_DECLARED = 48  # values of declared counters that become features
_NO_VALUES = np.empty((0, 0))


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

    def weights(self, source: Source) -> Array:
        stored = source.get("weights", ONLY).tails
        return stored.reshape(-1, self.inputs) if len(stored) else first_weights(self.inputs)

    def describe(
        self, source: Source, histories: Rows, times: Array, seen: bool = False,
        given: Array | None = None,
    ) -> Described:  # fmt: skip
        found = propose(source, histories, times, seen, given)
        activity = source.get("activity", np.concatenate([found.items, found.shortlists.keys]))
        features = describe(
            found.offsets, found.votes, activity.heads, self._declared(source, found, times),
            found.voters.offsets, found.voters.tails, histories.lengths, times,
        )  # fmt: skip
        return Described(found, features)

    def score(
        self, source: Source, histories: Rows, at: float, seen: bool = False,
        given: Array | None = None,
    ) -> Scored:  # fmt: skip
        found, features = self.describe(source, histories, np.full(histories.size, at), seen, given)
        weights = self.weights(source)

        def explain(rows: Array) -> list[Reason]:
            added = self._added(weights, features.reshape(self.inputs, -1))
            return [
                Reason.of(found.shortlists, found.items[row], {g: v[row] for g, v in added.items()})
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

    def _declared(self, source: Source, found: Candidates, times: Array) -> Array:
        """A row for each half-life of each declared counter, under each candidate's key.

        The context is the user's latest: that of the event to come could give its item away.
        """
        if not self._counters:
            return _NO_VALUES
        users = np.arange(len(times)).repeat(np.diff(found.offsets))
        columns = dict(zip(self._fields, found.voters.heads[users, 1:].T.copy(), strict=True))
        columns |= {"user": found.voters.keys[users], "item": found.items}
        subjects = Subjects(columns, source.get("facets", found.items), context_first=False)
        values = []
        for counter in self._counters:
            rows, keys = spread(counter.by, subjects, np.arange(len(users)))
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
