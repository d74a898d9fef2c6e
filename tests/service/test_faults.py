"""Nothing that was acknowledged is lost, and trouble is a prompt 503 that passes."""

import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import count

import psutil
import pytest

from servers import Server, eventually
from stormrec import Recommender


@pytest.mark.parametrize(
    ("number", "workers"), [(signal.SIGTERM, 1), (signal.SIGKILL, 1), (signal.SIGINT, 2)]
)
def test_what_was_acknowledged_survives_a_signal(number, workers):
    acknowledged = []

    def post_until_refused(sender):
        with suppress(OSError, HTTPException):
            for user in map(f"{sender}-{{}}".format, count()):
                assert server.post("/v1/events", {"user": user, "item": "a"}).status == 200
                acknowledged.append(user)

    with (
        ThreadPoolExecutor(8) as pool,
        Server("serve", "--db", "a.db", "--workers", workers) as server,
    ):
        senders = pool.map(post_until_refused, range(8))
        eventually(lambda: len(acknowledged) > 100)
        status = server.stop(number)
        list(senders)
        assert "Traceback" not in server.log
    with Recommender("a.db") as recommender:
        assert all(recommender.history(user) for user in acknowledged)
        if number != signal.SIGKILL:  # then every post that was taken was also answered
            assert (status, recommender.status()["events"]) == (0, len(acknowledged))


def test_a_locked_store_refuses_writes_serves_reads_and_recovers(server, store):
    event = {"user": "patient", "item": "a"}
    with closing(sqlite3.connect(store)) as other, ThreadPoolExecutor(3) as pool:
        other.execute("BEGIN IMMEDIATE")
        posts = [pool.submit(server.post, "/v1/events", event) for _ in range(3)]
        time.sleep(0.3)
        assert server.ids("/v1/recommend", user="u1")
        assert not any(post.done() for post in posts)
        for reply in (post.result(5) for post in posts):
            assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert pool.submit(server.post, "/v1/events", event).result(1).status == 503
        assert (server.get("/readyz").status, server.get("/healthz").status) == (503, 200)
        assert "Another writer is at work" in server.log
    eventually(lambda: server.get("/readyz").status == 200)
    assert server.ids("/v1/history", user="patient") == []
    assert server.post("/v1/events", event).status == 200


def test_workers_share_writes_and_metrics_and_outlive_one_of_them_but_not_their_parent(store):
    def workers():
        children = psutil.Process(server.process.pid).children()
        return [child for child in children if child.net_connections()]

    with Server("serve", "--db", store, "--workers", 2) as server:
        for n in range(20):  # each request has a new connection, which may reach either worker
            server.post("/v1/events", {"user": "shared", "item": f"i{n}"})
            assert len(server.ids("/v1/history", user="shared")) == n + 1
        eventually(lambda: server.metric("events_accepted_total") == 20)
        first = workers()[0]
        first.kill()
        eventually(lambda: "is replaced" in server.log and len(workers()) == 2, 60)
        assert server.ids("/v1/recommend", user="u1")
        orphans = workers()
        server.stop(signal.SIGKILL)
        eventually(lambda: not any(map(_listens, orphans)))


def _listens(process):
    with suppress(psutil.Error):
        return process.net_connections()
