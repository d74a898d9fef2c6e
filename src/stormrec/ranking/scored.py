"""What every way of ranking gives."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.state.model import Source

_MOST_LEADS = 5


class Reason(NamedTuple):
    leads: Array  # the user's items that led to it, the most similar first
    added: Mapping[str, float]

    @classmethod
    def of(cls, neighbours: Rows, item: np.uint64, added: Mapping[str, float]) -> "Reason":
        """`neighbours` has a row for each of the user's items."""
        at = (neighbours.tails["other"] == item).nonzero()[0]
        at = at[np.argsort(-neighbours.tails["similarity"][at], kind="stable")[:_MOST_LEADS]]
        return cls(neighbours.keys[np.searchsorted(neighbours.offsets, at, "right") - 1], added)

    @classmethod
    def plain(cls, name: str, amount: float) -> "Reason":
        return cls(np.empty(0, np.uint64), {name: amount})


class Scored(NamedTuple):
    """Candidates in no order. User `i` has those from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Array
    items: Array
    scores: Array  # never negative
    explain: Callable[[Array], list[Reason]]  # the given rows, where there is one user

    @classmethod
    def plain(cls, items: Array, scores: Array, name: str) -> "Scored":
        """For one user, and with only one thing to say of each."""

        def explain(rows: Array) -> list[Reason]:
            return [Reason.plain(name, score) for score in scores[rows]]

        return cls(np.array([0, len(items)]), items, scores, explain)


class Scorer(Protocol):
    @property
    def tables(self) -> tuple[str, ...]:
        """The tables that it reads."""

    def score(
        self, source: Source, histories: Rows, at: float, seen: bool = False,
        given: Array | None = None,
    ) -> Scored:  # fmt: skip
        """Score its own candidates, or the `given` ones, which differ from each other.

        Items that a user dislikes are left out, and so are all theirs unless `seen`.
        """


def barred(history: Array, seen: bool) -> Array:
    return history["id"][history["blocked"] > 0] if seen else history["id"].copy()


@kernel
def liked(history: Array) -> Array:
    items, count = np.empty(len(history), np.uint64), 0
    for entry in history:
        items[count] = entry.id
        count += entry.weight > 0 and not entry.blocked
    return items[:count]
