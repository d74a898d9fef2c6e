"""The hottest and the fastest-rising items, read from the top lists."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from stormrec.columns.index import distinct
from stormrec.columns.kernel import Array
from stormrec.counting import activity
from stormrec.counting.counter import DecayedCounter
from stormrec.counting.decay import values_at
from stormrec.counting.keys import combine
from stormrec.counting.tops import TOP_ITEMS, lists_of
from stormrec.ranking.scored import Scored
from stormrec.settings import Settings
from stormrec.state.model import ONLY, Source

_MOST_SCOPES = 16
_USERS = [activity.USERS_1H, activity.USERS_1D, activity.USERS_7D, activity.USERS]
_WEIGHTS = np.array([4, 2, 1, 0.25])
_QUIET = 50  # a half-life that has seen fewer events than this has little say


class Scope(NamedTuple):
    counter: DecayedCounter
    key: int

    def lists(self, source: Source) -> Array:
        """A row of items for each of `TOP_HALF_LIVES`."""
        return lists_of(source.get(f"tops/{self.counter.name}", np.array([self.key], np.uint64)), 0)

    def read(self, source: Source, items: Array, at: float) -> tuple[Array, Array]:
        """The items whose counters have not expired since they were listed, and their values."""
        counters = source.get(self.counter.table, self.counter.keys_within(self.key, items)).heads
        live = counters[:, -1] > 0
        return items[live], values_at(counters[live], at, self.counter.rates)


class Hot:
    def __init__(self, settings: Settings) -> None:
        self.counters = {
            within: DecayedCounter(name, settings) for name, within in settings.top_lists.items()
        }

    def scopes(self, values: Mapping[str, Sequence[int]]) -> Iterator[Scope]:
        """Those that some fields' values are in: the narrowest first, and overall last."""
        for within in sorted(self.counters, key=len, reverse=True):
            for keys in islice(product(*(values.get(field, ()) for field in within)), _MOST_SCOPES):
                yield Scope(self.counters[within], reduce(combine, keys, 0))


def popular(source: Source, scope: Scope, at: float) -> Scored:
    lists = scope.lists(source) if scope.key else lists_of(source.get(TOP_ITEMS, ONLY), 0)
    items = lists.ravel()[distinct(lists.ravel())[0]]
    return _by_shares(*scope.read(source, items, at)) if scope.key else by_users(source, items, at)


def by_users(source: Source, items: Array, at: float) -> Scored:
    """Rather than by events, so that one busy user decides nothing."""
    rows = source.get("activity", items).heads
    return _by_shares(items, values_at(rows, at, activity.RATES)[:, _USERS])


def _by_shares(items: Array, values: Array) -> Scored:
    """By each item's share of the last hour on a busy site, and of longer on a quiet one."""
    shares = (values + 0.1) / (values.sum(axis=0) + _QUIET)  # never 0, which no boost could lift
    weights = _WEIGHTS[: values.shape[1]]
    return Scored.plain(items, (shares * weights).sum(axis=1) / weights.sum(), "trending")
