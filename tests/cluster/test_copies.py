"""A reader keeps rows in its own memory, and must never serve a stale one. Needs only Redis."""

import numpy as np
import pytest

import obvious
from cluster.deployment import losing_writes
from cluster.world import Topic, World
from stormrec.cluster.memcached import Thrift
from stormrec.cluster.redis.reader import Reader
from stormrec.columns.texts import Texts

USERS = Texts.of(f"u{user}" for user in range(30)).keys()


def histories(reader):
    return [column.tobytes() for column in reader.view().get("histories", USERS)]


def assert_fresh(world):
    assert histories(world.reader) == histories(Reader(world.settings))


def click(user, item):
    return {"user": user, "item": item, "timestamp": obvious.START}


@pytest.fixture
def world(settings_of):
    world = World(settings_of(), Topic(obvious.random_log(0, 100, 20, 30)), seed=0)
    world.settle()
    histories(world.reader)
    return world


def test_only_the_rows_that_changed_are_fetched_again(world):
    fetched = world.reader.rows_read["redis"]
    world.topic.extend([click("u1", "new"), click("u29", "new")])  # the second was known as absent
    world.settle()
    assert_fresh(world)
    assert world.reader.rows_read["redis"] == fetched + 2


def test_changes_that_redis_no_longer_lists_are_not_missed(world):
    for user in ("u1", "u2"):
        world.topic.extend([click(user, "new")])
        world.settle()
    client = world.reader.client
    client.redis.xtrim(client.key(1, "changes", "histories"), 1, approximate=False)
    assert_fresh(world)


def test_a_row_from_a_write_that_redis_then_lost_is_not_kept(world, servers):
    late = Texts.of(["late"]).keys()
    with losing_writes(servers):
        view = world.reader.view()
        view.get("histories", USERS)
        world.topic.extend([click("late", "new")])
        world.settle()
        assert view.get("histories", late).lengths[0] == 1
    assert world.reader.view().get("histories", late).lengths[0] == 0


def test_reads_amid_the_stream_equal_those_of_a_new_reader(world):
    world.topic.extend(obvious.random_log(1, 200, 30, 30))
    for _ in range(30):
        world.run(20)
        assert_fresh(world)


def test_more_keys_than_one_call_can_report(world):
    keys = np.concatenate([np.arange(1, 10_000, dtype=np.uint64) << np.uint64(20), USERS])
    rows = Reader(world.settings).view().get("histories", keys)
    assert rows.tails.tobytes() == world.reader.view().get("histories", USERS).tails.tobytes()


def test_memcached_is_seldom_asked_while_it_misses_and_always_once_it_hits():
    thrift = Thrift()

    def asked(turns, hit):
        return sum(thrift.allows() and not thrift.note(hit) for _ in range(turns))

    asked(2000, hit=False)
    assert asked(1600, hit=False) == 100
    asked(16, hit=True)
    assert asked(100, hit=True) == 100
