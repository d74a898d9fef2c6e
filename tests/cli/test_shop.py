from itertools import islice

import pytest

from stormrec import Recommender
from stormrec.demo import Shop


def test_the_seed_decides_the_shop():
    first, again, other = (Shop(seed).events(500, end=1.7e9) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(("size", "items"), [(0, 480), (1, 1), (777, 33), (20_000, 5000)])
def test_any_size_is_a_valid_log(size, items):
    shop = Shop(items=items)
    events = shop.events(size)
    assert events.height == size == Recommender().ingest(events).accepted
    assert events["timestamp"].is_sorted()
    assert shop.catalogue["title"].n_unique() == items
    assert set(events["item"]) <= set(shop.catalogue["item"])


def test_the_stream_does_not_repeat_itself():
    parts = list(islice(Shop().stream(15_000), 3))
    assert [part.height for part in parts] == [15_000] * 3
    assert not set(parts[0]["session"]) & set(parts[2]["session"])


def test_neighbours_share_a_category():
    shop, recommender = Shop(), Recommender()
    recommender.ingest(shop.events(10_000))
    category = dict(shop.catalogue["item", "category"].rows())
    pairs = [(item, near.item) for item in category for near in recommender.similar(item, 1)]
    assert sum(category[item] == category[near] for item, near in pairs) > 0.9 * len(category)
