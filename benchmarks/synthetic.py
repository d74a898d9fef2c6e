"""A generated log of any length: python benchmarks/synthetic.py EVENTS FILE.parquet

Users and items keep turning over. Each session is one user's run of events, mostly within one
category, and both favour the recent: a few items take most events, and then fade.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

DAY = 86_400
EVENTS_PER_USER, EVENTS_PER_ITEM, EVENTS_PER_SESSION = 10, 100, 4
USER_LIFE, ITEM_LIFE = 1 / 8, 1 / 16  # the longest, as shares of the log
CATEGORIES = 20
ACTIONS = pl.Series(["click"] * 17 + ["cart"] * 2 + ["purchase"])
REGIONS = pl.Series(["north", "south", "east", "west"])


def parts(events: int, days: float = 30, size: int = 500_000) -> Iterator[pl.DataFrame]:
    """The log in time order, `size` events at a time. It ends at the last midnight."""
    random = np.random.default_rng(0)
    begins = (time.time() // DAY - days) * DAY
    for start in range(0, events, size):
        numbers = np.arange(start, min(start + size, events))
        user, item, session = _sessions(numbers, events, random)
        yield pl.DataFrame({"user": user, "item": item, "session": session}).select(
            user=pl.format("u{}", "user"),
            item=pl.format("i{}", "item"),
            timestamp=(begins + numbers * (days * DAY / events)).astype(np.int64),
            action=ACTIONS.gather(random.integers(ACTIONS.len(), size=numbers.size)),
            session=pl.format("s{}", "session"),
            region=REGIONS.gather(user % REGIONS.len()),
        )


def log(events: int) -> pl.DataFrame:
    return pl.concat(parts(events))


def catalogue(events: pl.DataFrame) -> pl.DataFrame:
    number = pl.col("item").str.strip_prefix("i").cast(int)
    return events.select(pl.col("item").unique(maintain_order=True)).with_columns(
        category=pl.format("c{}", number % CATEGORIES), brand=pl.format("b{}", number % 97)
    )


def _sessions(
    numbers: np.ndarray, events: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each event's user, item and session. A session is named by its first event's number."""
    opens = random.random(numbers.size) < 1 / EVENTS_PER_SESSION
    opens[0] = True
    firsts, which = numbers[opens], opens.cumsum() - 1
    users = _recent(firsts // EVENTS_PER_USER, USER_LIFE * events / EVENTS_PER_USER, 2, random)
    category = (users + random.geometric(0.5, users.size))[which] % CATEGORIES
    strays = random.random(numbers.size) < 0.2
    category[strays] = random.integers(CATEGORIES, size=strays.sum())
    per_row = EVENTS_PER_ITEM * CATEGORIES  # a row is one item of each category
    rows = _recent(numbers // per_row, ITEM_LIFE * events / per_row + 5, 2, random)
    return users[which], rows * CATEGORIES + category, firsts[which]


def _recent(
    newest: np.ndarray, alive: float, skew: float, random: np.random.Generator
) -> np.ndarray:
    """One of the `alive` latest for each of `newest`: the young, and multiples of powers of two.

    Rounding to a multiple of 2^k gives Zipf's law: half as many ids are twice as popular.
    """
    ids = newest + (alive * (1 - random.random(newest.size) ** skew)).astype(np.int64)
    bits = np.minimum(random.integers(9, size=ids.size), int(np.log2(alive / 8 + 1)))
    return ids >> bits << bits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("events", type=int)
    parser.add_argument("file", type=Path)
    given = parser.parse_args()
    log(given.events).write_parquet(given.file)
