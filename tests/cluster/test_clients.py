"""The clients of Kafka and Redis against the real servers, with no Storm."""

import json
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

import obvious
from cluster.deployment import as_toml, config_for, until
from cluster.harness import free_port_offset
from cluster.world import KafkaTopic, World
from stormrec import Recommender, SettingsError, UnavailableError
from stormrec.settings import load_settings
from stormrec.stack import HOST, Ports


@pytest.fixture
def start(stack):
    """Gives a topology's protocol objects on real Kafka, and a `Recommender` connected to them."""
    opened = []

    def start(name, **sections):
        config = config_for(stack, name)
        config["topology"]["journal"] = 1000
        settings = load_settings(config | {k: config.get(k, {}) | v for k, v in sections.items()})
        opened.extend([KafkaTopic(settings), Recommender.connect(settings)])
        return World(settings, opened[-2], seed=0), opened[-1]

    yield start
    for each in opened:
        each.close()


def test_two_names_share_the_servers_and_nothing_else(start):
    (north, north_shop), (south, south_shop) = start("north"), start("south")
    north_shop.ingest([{"user": "u", "item": item} for item in ("tea", "cup")])
    south_shop.ingest([{"user": "u", "item": item} for item in ("tea", "pot", "pot")])
    north.settle()
    south.settle()
    assert [each.item for each in north_shop.similar("tea")] == ["cup"]
    assert [each.item for each in south_shop.similar("tea")] == ["pot"]
    assert (north_shop.status()["events"], south_shop.status()["events"]) == (2, 3)


def test_lag_counts_what_is_not_readable(start):
    world, shop = start("lagging")
    world.settle()
    assert shop.status()["lag"] == 0
    shop.ingest(obvious.random_log(0, 50))
    assert shop.status()["lag"] == 50
    with pytest.raises(UnavailableError, match="The lag is 50"):
        shop.backend.wait(0.1)
    while shop.status()["lag"] > 1:
        world.run(5)
    assert not world.reader.standing().progress.settled
    world.settle()
    assert shop.backend.wait()["events"] == 50


def test_a_gap_left_by_retention_stops_the_topology(start):
    world, shop = start("gap", kafka={"partitions": 1})
    shop.ingest(obvious.random_log(0, 10))
    world.settle()
    shop.ingest(obvious.random_log(1, 10))
    with closing(KafkaAdminClient(**world.topic.client.options())) as admin:
        admin.delete_records({TopicPartition("gap-events", 0): 15})
    world.deploy(world.settings)
    world.run(30)
    status = shop.status()
    assert "Partition 0 of gap-events has lost offsets 10 to 14" in status["trouble"]
    assert (status["events"], status["lag"]) == (10, 10)
    steps = world.steps
    world.spout._source = None  # it has stopped for good, and does not ask Kafka again
    world.run(30)
    assert world.steps > steps

    skipping, _ = start("gap", kafka={"skip_gaps": True})
    skipping.settle()
    assert (shop.status()["events"], shop.status()["trouble"]) == (15, None)


def test_a_backlog_is_read_level_in_time(start):
    world, _ = start("level")
    client = world.topic.client
    client.create_topics()
    with closing(KafkaProducer(**client.options(), batch_size=1 << 16)) as producer:
        for at in range(6000):  # one fetch holds all of partition 1, and a third of partition 0
            partition, value = (0, bytes(1000)) if at % 2 else (1, b"x")
            producer.send(client.topic, value, partition=partition, timestamp_ms=10**12 + at)
    log, arrivals = world.topic.log(world.settings), []
    log.seek({})
    while log.behind:
        log.fill(700, 0.1)
        arrivals += log.take(700).heads["arrival"].tolist()
    assert len(arrivals) == 6000
    assert (np.diff(arrivals) > 0).all()


def test_generated_traffic_comes_with_its_catalogue(start, stack, tmp_path):
    world, shop = start("generated")
    (tmp_path / "stormrec.toml").write_text(as_toml(config_for(stack, "generated")))
    subprocess.run([sys.executable, "-m", "stormrec.cli", "feed", "--limit", "500"], check=True)
    world.settle()
    assert shop.status()["events"] == 500
    audit = world.audit()
    assert audit.differences() == []
    fields = next(audit.committed.tables["fields"].scan())
    assert "title" in json.loads(fields.tail(0).tobytes())


def test_kafka_is_killed_and_comes_back(start, stack):
    world, shop = start("outage")
    shop.ingest(obvious.random_log(0, 100))
    world.settle()
    stack.stop("kafka", signal.SIGKILL)
    try:
        began = time.monotonic()
        with pytest.raises(UnavailableError, match="Cannot use Kafka"):
            shop.status()
        world.run(20)
        assert shop.similar("i0")
        assert time.monotonic() - began < 20
    finally:
        stack.start("kafka")
    shop.ingest(obvious.random_log(1, 100))
    world.settle()
    assert shop.status()["events"] == 200


def test_servers_out_of_reach_are_named_promptly():
    ports, began = Ports(free_port_offset()), time.monotonic()
    config = {
        "kafka": {"servers": [ports.address("kafka")]},
        "redis": {"server": ports.address("redis")},
        "memcached": {"servers": []},
    }
    with Recommender.connect(config) as shop:
        with pytest.raises(UnavailableError, match=f"Redis at {ports.address('redis')}.*stack up"):
            shop.recommend("u")
        with pytest.raises(UnavailableError, match=f"Kafka at {ports.address('kafka')}.*stack up"):
            shop.forget("u")
    assert time.monotonic() - began < 15


def test_redis_cluster_is_refused(tmp_path):
    ports = Ports(free_port_offset())
    options = ["--bind", HOST, "--port", ports["redis"], "--cluster-port", ports["kafka"]]
    command = ["redis-server", *map(str, options), "--cluster-enabled", "yes"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as redis:
        try:
            until(lambda: "Ready to accept" in redis.stdout.readline(), 20, pause=0)
            with pytest.raises(SettingsError, match="is a Redis Cluster"):
                Recommender.connect({"redis": {"server": ports.address("redis")}})
        finally:
            redis.kill()


def test_a_batch_that_the_broker_refuses_is_never_reported_as_written(stack):
    limit = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "2000"}}
    with closing(KafkaAdminClient(bootstrap_servers=stack.ports.address("kafka"))) as admin:
        admin.create_topics({"narrow-events": limit})
        admin.wait_for_topics(["narrow-events"])
    with Recommender.connect(config_for(stack, "narrow")) as recommender:
        assert recommender.ingest({"user": "ann", "item": "tea"}).accepted == 1
        with pytest.raises(UnavailableError, match="MessageSizeTooLarge"):
            recommender.ingest(obvious.random_log(0, 200))
        assert recommender.ingest({"user": "ann", "item": "cup"}).accepted == 1
