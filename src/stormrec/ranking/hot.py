"""The hottest and the fastest-rising items, read from the top lists."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from stormrec.columns.index import unique
from stormrec.columns.kernel import Array, kernel
from stormrec.counting.activity import RATES, USERS, USERS_1D, USERS_1H, USERS_7D
from stormrec.counting.counter import DecayedCounter
from stormrec.counting.decay import value_at, values_at
from stormrec.counting.keys import combine
from stormrec.counting.tops import TOP_ITEMS, lists_of
from stormrec.ranking.scored import Scored
from stormrec.settings import Settings
from stormrec.state.access import HEADS, Arrays, rows_in
from stormrec.state.model import ONLY, Source

_MOST_SCOPES = 16
_USERS = np.array([USERS_1H, USERS_1D, USERS_7D, USERS])
_WEIGHTS = np.array([4, 2, 1, 0.25])
_QUIET = 50.0  # a half-life that has seen fewer events than this has little say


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
    items = unique(lists.ravel())
    return _by_shares(*scope.read(source, items, at)) if scope.key else by_users(source, items, at)


def by_users(source: Source, items: Array, at: float) -> Scored:
    """Rather than by events, so that one busy user decides nothing."""
    return _by_shares(items, source.run(_users, ("activity",), items, at))


def _by_shares(items: Array, values: Array) -> Scored:
    """By each item's share of the last hour on a busy site, and of longer on a quiet one."""
    return Scored.plain(items, _shares(values), "trending")


@kernel
def _users(table: Arrays, items: Array, at: float) -> Array:
    counters, values = table[HEADS].view(np.float64), np.empty((len(items), len(_USERS)))
    for index, row in enumerate(rows_in(table, items)):
        for place, column in enumerate(_USERS):
            values[index, place] = value_at(counters, row, column, at, RATES[column])
    return values


@kernel
def _shares(values: Array) -> Array:
    shares, weights = np.zeros(len(values)), 0.0
    for column in range(values.shape[1]):
        weights += _WEIGHTS[column]
    for column in range(values.shape[1]):
        total = _QUIET
        for row in range(len(values)):
            total += values[row, column]
        weight = _WEIGHTS[column] / weights / total
        for row in range(len(values)):
            shares[row] += (values[row, column] + 0.1) * weight  # no boost could lift a 0
    return shares
