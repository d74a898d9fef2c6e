"""Find one event that changes the recommendations of a user who has no part in it."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from stormrec.recommender import Recommender
from stormrec.serving.results import Result

_ONLOOKERS = 5  # whose lists are watched for each event
_MOST_TRIES = 300


class Ripple(NamedTuple):
    event: dict[str, object]
    onlooker: str
    shared: str
    """An item that the event's user and the onlooker have both looked at."""
    before: list[Result]
    after: list[Result]


def find_ripple(
    recommender: Recommender, log: pl.DataFrame, n: int, send: Callable[[dict[str, object]], object]
) -> Ripple | None:
    """`send` purchases, one at a time, until one brings its item into another user's top `n`."""
    for event, shared, onlookers in islice(_purchases(recommender, log), _MOST_TRIES):
        lists = {user: recommender.recommend(user, n) for user in onlookers}
        send(event)
        for user, before in lists.items():
            after = recommender.recommend(user, n)
            if event["item"] in {r.item for r in after} - {r.item for r in before}:
                return Ripple(event, user, shared, before, after)
    return None


def _purchases(
    recommender: Recommender, log: pl.DataFrame
) -> Iterator[tuple[dict[str, object], str, list[str]]]:
    """Recent shoppers each buy something like their last item. With each, who else ended there."""
    looks = log.filter(pl.col("action") != "impression").reverse()
    lasts = looks.unique("user", keep="first", maintain_order=True)
    for user, item in lasts["user", "item"].rows():
        others = lasts.filter(pl.col("item") == item, pl.col("user") != user)["user"]
        seen = {touched.item for touched in recommender.history(user)}
        unseen = [near.item for near in recommender.similar(item, 8) if near.item not in seen]
        for bought in unseen[:2] if len(others) else ():
            event = {"user": user, "item": bought, "action": "purchase"}
            yield event | {"timestamp": looks["timestamp"][0]}, item, others[:_ONLOOKERS].to_list()
