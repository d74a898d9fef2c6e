"""A catalogue, and shoppers who browse it. The same arguments give the same shop."""

import time
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import polars as pl

from stormrec.demo.goods import BRANDS, EDITIONS, PRODUCTS, REGIONS

_STEPS_IN_A_SESSION = 4  # on average
_EVENTS_AT_ONCE = 20_000

# What may happen at each step of a session, in order. The first is of an item that is passed over.
_FUNNEL = pl.Series(["impression", "impression", "click", "view", "cart", "purchase"])
_PURCHASE = len(_FUNNEL) - 1


class Shop:
    """Each shopper has a region and a favourite category, and looks at related items in turn."""

    def __init__(self, seed: int = 0, users: int = 2000, items: int = 480) -> None:
        self._seed, self._users = seed, users
        random = np.random.default_rng(seed)
        self._shelf = max(-(-items // len(PRODUCTS)), 1)  # items in a category
        self.catalogue = _catalogue(self._shelf, random).head(items)
        """Columns: item, title, category, brand, price. Related items stand near each other."""
        self._favourites = random.integers(0, len(PRODUCTS), users)
        self._regions = pl.Series(random.choice(list(REGIONS), users, p=list(REGIONS.values())))
        self._by_popularity = random.permutation(self._shelf)
        self._appeal = random.uniform(0.15, 0.6, items)

    def events(self, size: int, end: float | None = None, days: float = 14) -> pl.DataFrame:
        """A log in time order, over the `days` before `end`, which defaults to now.

        Columns: user, item, action, timestamp, value (a purchase's price), session, region.
        """
        end = time.time() if end is None else end
        events = self._sessions(size, 0, days * 86_400)
        return events.with_columns(pl.col("timestamp") - pl.col("timestamp").max() + int(end))

    def stream(self, size: int = 1000) -> Iterator[pl.DataFrame]:
        """Endless live traffic, `size` events at a time. With no timestamp, they happen now."""
        for part in count(1):
            events = self._sessions(max(_EVENTS_AT_ONCE // size, 1) * size, part, 3600)
            yield from events.drop("timestamp").iter_slices(size)

    def _sessions(self, size: int, part: int, seconds: float) -> pl.DataFrame:
        random = np.random.default_rng([self._seed, part])
        steps = max(size // 2, min(size, 500))  # enough: a step makes 2.5 events on average
        begins = random.random(steps) < 1 / _STEPS_IN_A_SESSION
        begins[:1] = True
        session, firsts = begins.cumsum() - 1, begins.nonzero()[0]
        users = (self._users * random.random(len(firsts)) ** 1.5).astype(np.int64)
        seen, passed = self._browse(users, session, firsts, random)
        pauses = random.integers(20, 90, steps).cumsum()
        times = (random.random(len(firsts)) * seconds).astype(np.int64) - pauses[firsts]

        clicked, intent = random.random(steps) < self._appeal[seen], random.random(steps)
        always = np.ones(steps, np.bool_)
        happens = [
            always,
            clicked,
            clicked,
            ~clicked | (intent < 0.5),
            intent < 0.16,
            intent < 0.06,
        ]
        step, action = (rows[:size] for rows in np.column_stack(happens).nonzero())
        items, owners = np.where(action == 0, passed[step], seen[step]), session[step]
        prices = self.catalogue["price"].to_numpy()[items]
        return pl.DataFrame(
            {
                "user": "u" + pl.Series(users[owners] + 1).cast(pl.String),
                "item": self.catalogue["item"].gather(items),
                "action": _FUNNEL.gather(action),
                "timestamp": times[owners] + pauses[step] + 3 * action,
                "value": np.where(action == _PURCHASE, prices, 1.0),
                "session": f"s{part}-" + pl.Series(owners).cast(pl.String),
                "region": self._regions.gather(users[owners]),
            }
        ).sort("timestamp", maintain_order=True)

    def _browse(
        self,
        users: np.ndarray,
        session: np.ndarray,
        firsts: np.ndarray,
        random: np.random.Generator,
    ) -> np.ndarray:
        """Two rows: the item looked at in each step, and one nearby that was only shown."""
        loyal, others = (
            random.random(len(users)) < 0.7,
            random.integers(0, len(PRODUCTS), len(users)),
        )
        category = np.where(loyal, self._favourites[users], others)
        entry = self._by_popularity[(self._shelf * random.random(len(users)) ** 3).astype(np.int64)]
        walk = random.choice(
            [-2, -1, 1, 2, 6], len(session), p=[0.1, 0.1, 0.45, 0.2, 0.15]
        ).cumsum()
        place = (entry - walk[firsts])[session] + walk
        places = np.stack([place, place + random.integers(1, 12, len(session))]) % self._shelf
        return (category[session] * self._shelf + places) % self.catalogue.height


def _catalogue(shelf: int, random: np.random.Generator) -> pl.DataFrame:
    rows = [
        (title, category, brand, round(price * random.uniform(0.7, 1.5)) - 0.01)
        for turn, (category, products) in enumerate(PRODUCTS.items())
        for title, brand, price in islice(_range_of(products, turn), shelf)
    ]
    frame = pl.DataFrame(rows, ["title", "category", "brand", "price"], orient="row")
    return frame.select(pl.format("sku-{}", pl.int_range(pl.len()) + 1001).alias("item"), pl.all())


def _range_of(products: dict[str, int], turn: int) -> Iterator[tuple[str, str, int]]:
    """Endless distinct titles, each with its brand and usual price. Brands lead in `turn`."""
    for mark in count(1):
        for edition in EDITIONS:
            for brand in BRANDS[turn:] + BRANDS[:turn]:
                for product, price in products.items():
                    words = brand, product, edition, f"Mk {mark}" if mark > 1 else ""
                    yield " ".join(filter(None, words)), brand, price
