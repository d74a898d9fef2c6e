"""One topology under `sparse submit`, on two workers with two tasks for each keyed bolt.

Every test adds to its log, and must leave it equal to the embedded engine's answer for that log.
"""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

import psutil
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from pymemcache import Client as Memcached

import obvious
from cluster.archived import is_finished, read_shelf
from cluster.deployment import Deployment, until
from cluster.relay import Relay
from cluster.worker import BareWorker
from stormrec import Recommender
from stormrec.cluster.kafka.client import Client

TEXTBOOK = {"preset": "textbook", "similarity": {"neighbours": 5}}

# Takes the place of a bolt, in the copy of the project that is submitted.
ROWDY = """
import os, pathlib
from bolts.admit import AdmitBolt

class RowdyBolt(AdmitBolt):
    def prepare(self, streams):
        if streams:
            print("printed from Python")
            os.write(1, b"printed from C\\n")
            if pathlib.Path({cue!r}).exists():
                pathlib.Path({cue!r}).unlink()
                raise RuntimeError("on cue")
        return streams

AdmitBolt.spec = RowdyBolt.spec
"""


class Shop(Deployment):
    def __init__(self, stack, folder, relay):
        topology = {"workers": 2, "parallelism": 2, "journal": 10_000}
        redis = {"server": relay.address}
        super().__init__(stack, folder, "shop", **TEXTBOOK, topology=topology, redis=redis)
        self.relay, self.cue, self._seeds = relay, folder / "cue", count()
        self.erased = 0
        self.embedded, self.kafka = Recommender(config=TEXTBOOK), Client(self.settings)
        (folder / "src" / "rowdy.py").write_text(ROWDY.format(cue=str(self.cue)))
        topology = folder / "topologies" / "recommender.py"
        topology.write_text("import rowdy\n" + topology.read_text())
        self.worker = BareWorker(folder / "worker", self.name)
        self.worker.serve(self.project)

    def ingest(self, log=None):
        log = log or obvious.random_log(next(self._seeds), 1000, users=400)
        assert self.recommender.ingest(log).accepted == self.embedded.ingest(log).accepted

    def forget(self, user, events):
        self.recommender.forget(user)
        self.embedded.forget(user)
        self.erased += events

    def assert_equal(self):
        assert self.cluster.wait(180)["events"] == self.embedded.status()["events"]
        for number in range(0, 120, 3):
            for query, key in (("similar", f"i{number}"), ("recommend", f"u{number}")):
                assert getattr(self.recommender, query)(key) == getattr(self.embedded, query)(key)
        assert self.recommender.similar("i0")

    @contextmanager
    def recovering(self):
        """What happens inside, amid traffic, ends the epoch and changes no answer."""
        self.ingest()
        epoch = self.cluster.wait(180)["epoch"]
        self.ingest()
        yield
        self.ingest()
        until(lambda: self.recommender.similar("i0") and self.reader.standing().epoch > epoch)
        self.assert_equal()

    def finish_archiving(self):
        until(lambda: is_finished(self.settings), 60)

    def command(self, *arguments):
        command = [sys.executable, "-m", "stormrec.cli", *arguments, "--config", self.file]
        return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def shop(stack, tmp_path_factory):
    with closing(Relay(stack.ports["redis"])) as relay:
        shop = Shop(stack, tmp_path_factory.mktemp("shop"), relay)
        shop.ingest()
        shop.submit()
        try:
            shop.cluster.wait(300)
            yield shop
        finally:
            shop.kill()
            shop.recommender.close()
            shop.kafka.close()


def test_it_gives_the_embedded_answers(shop, stack):
    shop.ingest()
    shop.assert_equal()
    assert len(stack.worker_pids()) == 2
    assert len(shop.pids("history")) == len(shop.pids("similarity")) == 2
    component = psutil.Process(shop.pids("history")[0])
    assert "STORMREC_CONFIG" not in component.environ()
    assert str(shop.file.parent) not in component.cwd()


def test_a_worker_needs_only_its_requirements_and_the_jar(shop, stack):
    shop.assert_equal()
    programs = {psutil.Process(pid).cmdline()[0] for pid in stack.component_pids()}
    assert programs == {str(shop.worker.python)}
    assert shop.worker.finds("numba", "stormrec", "bolts", "pytest", "scipy") == ["numba"]
    assert (shop.worker.code / "stormrec" / "recommender.py").exists()


def test_a_reader_takes_the_models_settings_from_the_topology(shop):
    servers = {name: shop.config[name] for name in ("topology", "kafka", "redis", "memcached")}
    shop.cluster.wait()
    with Recommender.connect(servers) as plain:
        assert plain.settings.preset == "textbook"
        assert plain.recommend("u0") == shop.embedded.recommend("u0")


def test_the_command_line_feeds_it_and_reads_it(shop, tmp_path):
    log = obvious.random_log(1000, 300)
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log)))
    assert "Sent 300 events" in shop.command("feed", "log.jsonl", "--rate", "600")
    shop.embedded.ingest(log)
    shop.assert_equal()
    status = json.loads(shop.command("status", "--cluster", "--json"))
    assert (status["events"], status["lag"]) == (shop.embedded.status()["events"], 0)
    found = json.loads(shop.command("similar", "i0", "--cluster", "--json"))
    assert [each["item"] for each in found] == [each.item for each in shop.embedded.similar("i0")]


def test_offsets_reach_the_consumer_group(shop):
    shop.ingest()
    shop.cluster.wait()
    until(lambda: shop.kafka.group_offsets() == shop.kafka.ends(), 20)


def test_what_a_bolt_prints_reaches_the_log(shop):
    epoch = shop.cluster.wait()["epoch"]
    shop.ingest()
    assert shop.cluster.wait()["epoch"] == epoch
    until(lambda: "printed from Python" in shop.logs() and "printed from C" in shop.logs(), 20)


def test_bad_records_go_to_the_dead_letters(shop):
    good, topic = {"user": "u1", "item": "i99", "timestamp": obvious.START}, shop.kafka.topic
    values = [None, json.dumps(good).encode(), b"\xff\xfe", b"[1]"]
    with closing(KafkaProducer(**shop.kafka.options())) as producer:
        offsets = [producer.send(topic, each, b"u1", partition=2).get().offset for each in values]
    shop.embedded.ingest(good)
    shop.assert_equal()

    with closing(KafkaConsumer(**shop.kafka.options(), consumer_timeout_ms=10_000)) as consumer:
        consumer.assign([TopicPartition(shop.kafka.dead_letters, 0)])
        consumer.seek_to_beginning()
        letters = [next(consumer) for _ in range(shop.cluster.status()["dead_letters"])]
    found = {letter.key.decode(): json.loads(letter.value) for letter in letters}
    assert {key: letter["reason"] for key, letter in found.items()} == {
        f"2:{offsets[0]}": "the record is empty",
        f"2:{offsets[2]}": "the record is not UTF-8",
        f"2:{offsets[3]}": "the record is not an object",
    }
    assert all(key == "{partition}:{offset}".format(**letter) for key, letter in found.items())


def test_only_committed_transactions_count(shop):
    kept, dropped = ({"user": "u2", "item": item} for item in ("kept", "dropped"))
    with closing(KafkaProducer(**shop.kafka.options(), transactional_id="till")) as producer:
        producer.init_transactions()
        for event, end in (
            (kept, producer.commit_transaction),
            (dropped, producer.abort_transaction),
        ):
            producer.begin_transaction()
            producer.send(shop.kafka.topic, json.dumps(event).encode(), b"u2").get()
            end()
    shop.embedded.ingest(kept)
    until(lambda: shop.recommender.similar("kept"))
    shop.assert_equal()
    assert not shop.recommender.similar("dropped")


def test_any_id_works_through_redis_and_memcached(shop):
    ids = ["a b", "a\nb", "a/b", "🍵", "x" * 300]
    shop.ingest([{"user": user, "item": item} for at, user in enumerate(ids) for item in ids[at:]])
    shop.assert_equal()
    for _ in range(2):  # the second reader finds them in Memcached
        with Recommender.connect(shop.settings) as reader:
            for each in ids:
                assert reader.similar(each) == shop.embedded.similar(each) != []
                assert reader.recommend(each) == shop.embedded.recommend(each)


def test_forgetting_travels_through_kafka(shop):
    for recommender in (shop.recommender, shop.embedded):
        recommender.ingest([{"user": "leaver", "item": item} for item in ("i0", "secret")])
    shop.cluster.wait()
    assert shop.recommender.similar("secret")
    shop.forget("leaver", events=2)
    shop.assert_equal()
    assert not shop.recommender.similar("secret")
    shop.finish_archiving()
    assert "leaver" not in read_shelf(shop.settings)["user"]


def test_memcached_serves_but_never_what_is_stale(shop, stack):
    def hits_of_a_new_reader():
        with closing(Memcached(stack.ports.address("memcached"))) as memcached:
            before = memcached.stats()[b"get_hits"]
            with Recommender.connect(shop.settings) as reader:
                assert reader.similar("i0") == shop.embedded.similar("i0")
            return memcached.stats()[b"get_hits"] - before

    shop.ingest()
    shop.cluster.wait()
    assert hits_of_a_new_reader() < hits_of_a_new_reader()
    os.kill(stack.pid("memcached"), signal.SIGSTOP)
    try:
        shop.ingest()
        shop.assert_equal()
    finally:
        os.kill(stack.pid("memcached"), signal.SIGCONT)
    hits_of_a_new_reader()  # with the old values back
    stack.stop("memcached", signal.SIGKILL)
    try:
        shop.ingest()
        shop.assert_equal()
    finally:
        stack.start("memcached")


def test_one_batch_fails_among_others(shop):
    with shop.recovering():
        shop.cue.touch()
        shop.ingest()
    assert "admit/0 failed: on cue" in shop.logs()


@pytest.mark.parametrize("write", [b"\r\nshortlists\r\n", b"\r\nnumerators:", b'"generation"'])
def test_a_reply_from_redis_is_lost(shop, write):
    with shop.recovering():
        shop.relay.lose_reply_to = write  # of served rows, of a checkpoint's pieces, of its commit


def test_partitions_are_added(shop):
    with closing(KafkaAdminClient(**shop.kafka.options())) as admin:
        admin.create_partitions({shop.kafka.topic: 6})
    until(lambda: shop.ingest() or shop.kafka.ends().get(5), pause=1)
    shop.assert_equal()


def test_a_bolt_is_killed(shop):
    with shop.recovering():
        os.kill(shop.pids("similarity")[0], signal.SIGKILL)


def test_the_spouts_worker_is_killed(shop):
    with shop.recovering():
        psutil.Process(shop.pids("events")[0]).parent().kill()


def test_it_is_submitted_again_with_other_settings(shop):
    with shop.recovering():
        shop.kill()
        shop.ingest()
        shop.configure(topology={"workers": 1, "parallelism": 1, "tasks": {"similarity": 3}})
        shop.configure(retention={"history": 100_000})
        shop.submit()
    assert (len(shop.pids("history")), len(shop.pids("similarity"))) == (1, 3)
    assert shop.recommender.settings.retention.history == 100_000
    assert shop.audit().differences() == []


def test_a_rebuild_under_traffic_gives_the_batch_answer_and_fails_no_read(shop):
    shop.ingest([{"user": "reader", "item": f"i{number}"} for number in range(3)])
    shop.cluster.wait(180)
    with ThreadPoolExecutor() as pool:
        rebuilt = pool.submit(shop.command, "rebuild", "--cluster")
        while not rebuilt.done():
            shop.ingest(obvious.random_log(shop.embedded.status()["events"], 20, users=400))
            for _ in range(10):
                assert shop.recommender.similar("i0") and shop.recommender.recommend("reader")
                time.sleep(0.01)
    assert rebuilt.result().startswith("Rebuilt shop from")
    client = shop.reader.client
    assert client.redis.keys(client.key(2, "*")) and not client.redis.keys(client.key(1, "*"))

    shop.cluster.wait(180)
    shop.finish_archiving()
    table = read_shelf(shop.settings)
    assert table.n_unique(["partition", "offset"]) == table.height == shop.cluster.wait()["events"]
    assert table.height == shop.embedded.status()["events"] - shop.erased
    for item, others in obvious.textbook_similarities(table.to_dicts()).items():
        obvious.assert_nearest(shop.recommender.similar(item), others, 5)
    assert shop.cluster.status()["memory"]["numerators"]
