"""`stormrec serve --cluster` on real Kafka, Redis and Memcached, and the protocol with no Storm."""

import os
import signal
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from cluster.deployment import as_toml, config_for
from cluster.world import KafkaTopic, World
from servers import Server, eventually
from stormrec.settings import load_settings

ODD = "a b/\n🛒" + "x" * 300


@pytest.fixture(scope="module")
def served(stack, tmp_path_factory):
    config, file = config_for(stack, "served"), Path(tmp_path_factory.mktemp("served"), "s.toml")
    file.write_text(as_toml(config))
    settings = load_settings(config)
    with Server("serve", "--cluster", "--config", file) as server:
        # Before any topology has run, it takes events, and says why it has no answers.
        events = [{"user": "u", "item": item} for item in ("tea", ODD, "pot")]
        assert server.post("/v1/events", events).json["accepted"] == 3
        assert "no topology" in server.get("/v1/similar", item="tea").json["error"]
        with closing(KafkaTopic(settings)) as topic:
            world = World(settings, topic, seed=0)
            world.settle()
            eventually(lambda: server.get("/readyz").status == 200)
            yield server, world


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def assert_refused(ask, first_within):
    """Only the first request waits for the store."""
    for seconds in (first_within, 1):
        start, reply = time.monotonic(), ask()
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert time.monotonic() - start < seconds


def test_any_id_works_and_a_hidden_item_leaves_the_caches(served):
    server, world = served
    assert set(server.ids("/v1/similar", item="tea")) == {ODD, "pot"}
    server.post("/v1/items", {"item": "pot", "hidden": True})
    eventually(lambda: server.metric("kafka_lag_records") == 1)
    world.settle()
    assert server.ids("/v1/similar", item="tea") == [ODD]
    eventually(lambda: server.metric("kafka_lag_records") == 0)
    assert server.metric("event_delay_seconds_sum") > 0
    assert server.metric("stage_seconds_total", stage="pairs") > 0
    assert server.metric("rows_read_total", source="redis") > 0
    assert server.metric("rows_read_total", source="process") > 0


def test_without_redis_it_still_takes_events_and_recovers(served, stack):
    server, _ = served
    with frozen(stack.pid("redis")):
        assert_refused(lambda: server.get("/v1/similar", item="tea"), 6)
        assert server.post("/v1/events", {"user": "v", "item": "cup"}).status == 200
        assert server.get("/readyz").status == 503
    eventually(lambda: server.get("/readyz").status == 200)
    assert server.ids("/v1/similar", item="tea")


def test_without_kafka_it_still_answers_and_recovers(served, stack):
    server, world = served
    event = {"user": "w", "item": "mug", "id": "sent again and again"}
    with frozen(stack.pid("kafka")):
        assert_refused(lambda: server.post("/v1/events", event), 6)
        assert server.ids("/v1/similar", item="tea")
        assert "Cannot use Kafka" in server.log
    eventually(lambda: server.post("/v1/events", event).status == 200, 60)
    world.settle()
    assert server.get("/v1/counter", name="clicks", key="item=mug").json["values"]["inf"] == 1
