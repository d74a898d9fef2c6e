"""The HTTP service under load, with the load generators on the same machine. Needs `wrk`.

    python benchmarks/serving.py LOG.parquet [--cluster] [--seconds 10] [--workers 1 2]

Most of the log is loaded first, and its end is posted. Requests name its users at random.
"""

import argparse
import asyncio
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import numpy as np
import polars as pl
import psutil
import uvloop
from rig import Deployment, Server, fresh_stack

from stormrec import Recommender

CONNECTIONS = 16
BULK = 5000  # events in a post
LIVE_POST, LIVE_EVENTS, LIVE_REQUESTS = 50, 5000, 1000  # in a post; a second; a second
SOURCES = ("process", "memcached", "redis")

WRK_SCRIPT = """
local requests = {}
function init(arguments)
  math.randomseed(os.time())
  for path in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("GET", path) end
end
function request() return requests[math.random(#requests)] end
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%d, %d, %d, %d, %d]", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), e.status + e.read + e.write + e.timeout))
end
"""


class Load:
    def __init__(self, log: pl.DataFrame, folder: Path, seconds: int) -> None:
        self.loaded, self._rest = log[: log.height * 2 // 3], log[log.height * 2 // 3 :]
        self.seconds, self._folder = seconds, folder
        self._paths = {
            route: [f"/v1/{route}?{field}={quote(id)}" for id in self.loaded[field].unique()]
            for route, field in (("recommend", "user"), ("similar", "item"))
        }
        (folder / "wrk.lua").write_text(WRK_SCRIPT)
        for route, paths in self._paths.items():
            (folder / route).write_text("\n".join(paths))

    def flat_out(self, server: Server, route: str, label: str = "") -> None:
        """Each connection asks again as soon as it has its answer."""
        self._wrk(server, route, self.seconds)  # as long again beforehand, for the caches
        before = cpu_seconds(server)
        count, micros, p50, p99, errors = self._wrk(server, route, self.seconds)
        cpu = (cpu_seconds(server) - before) / count
        print(
            f"  {route}{label}: {1e6 * count / micros:,.0f} requests/s, p50 {p50 / 1000:.1f} ms, "
            f"p99 {p99 / 1000:.1f} ms, {errors} errors; {1e6 * cpu:.0f} µs of its CPU each"
        )

    def bulk(self, server: Server) -> None:
        bodies = self._bodies(BULK, min(self._rest.height // 3, 30_000 * self.seconds))
        start, before = time.monotonic(), cpu_seconds(server)
        with ThreadPoolExecutor(2) as pool:
            count = sum(pool.map(lambda body: post(server, body), bodies))
        rate, cpu = count / (time.monotonic() - start), (cpu_seconds(server) - before) / count
        print(f"  posts of {BULK:,}: {rate:,.0f} events/s; {1e6 * cpu:.1f} µs of CPU each")

    def mixed(self, server: Server) -> None:
        paths = random.choices(self._paths["recommend"], k=LIVE_REQUESTS * self.seconds)
        with self.events_arriving(server, LIVE_EVENTS, self.seconds):
            latencies = uvloop.run(paced(server.port, paths, LIVE_REQUESTS))
        p50, p99, worst = 1000 * np.percentile(latencies, [50, 99, 100])
        print(
            f"  recommend at {LIVE_REQUESTS:,} requests/s amid them: "
            f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, worst {worst:.0f} ms"
        )

    @contextmanager
    def events_arriving(self, server: Server, rate: int, seconds: int) -> Iterator[None]:
        def send(number: int) -> int:
            time.sleep(max(start + number * LIVE_POST / rate - time.monotonic(), 0))
            return post(server, bodies[number])

        bodies = self._bodies(LIVE_POST, rate * seconds)
        start = time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            counts = pool.map(send, range(len(bodies)))
            yield
            print(f"  {sum(counts) / (time.monotonic() - start):,.0f} events/s were arriving")

    def _bodies(self, size: int, events: int) -> list[bytes]:
        """The log's next events."""
        if events > self._rest.height:
            raise SystemExit("The log is too short. Give a longer one, or fewer --seconds.")
        part, self._rest = self._rest[:events], self._rest[events:]
        return [body.write_ndjson().encode() for body in part.iter_slices(size)]

    def _wrk(self, server: Server, route: str, seconds: int) -> list[int]:
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "-s", "wrk.lua", server.url]
        printed = subprocess.check_output([*command, "--", route], cwd=self._folder)
        return json.loads(printed.splitlines()[-1])


def post(server: Server, body: bytes) -> int:
    reply = server.post("/v1/events", body)
    assert reply.status == 200, reply.body
    return reply.json["accepted"]


async def paced(port: int, paths: list[str], rate: int) -> list[float]:
    """Each request is timed from when it was due, so that a stall counts for all that it delays."""

    async def client(first: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number, path in islice(enumerate(paths), first, None, 4 * CONNECTIONS):
            due = start + number / rate
            await asyncio.sleep(due - time.monotonic())
            since = min(due, time.monotonic())
            writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            latencies.append(time.monotonic() - since)
        writer.close()

    start, latencies = time.monotonic() + 0.1, []
    await asyncio.gather(*map(client, range(4 * CONNECTIONS)))
    return latencies


def cpu_seconds(server: Server) -> float:
    parent = psutil.Process(server.process.pid)
    return sum(sum(process.cpu_times()[:2]) for process in (parent, *parent.children()))


@contextmanager
def showing_hits(server: Server) -> Iterator[None]:
    def rows() -> Counter[str]:
        time.sleep(1.2)  # the service looks once a second
        return Counter({s: int(server.metric("rows_read_total", source=s)) for s in SOURCES})

    before = rows()
    yield
    read = rows() - before
    print("    rows from", ", ".join(f"{s} {read[s] / read.total():.1%}" for s in SOURCES))


def embedded(load: Load, store: Path, counts: list[int]) -> None:
    with Recommender(store, config={}) as recommender:
        recommender.ingest(load.loaded)
    for workers in counts:
        print(f"Embedded, --workers {workers}")
        with Server("serve", "--db", store, "--workers", workers) as server:
            load.flat_out(server, "recommend")
            load.flat_out(server, "similar")
            load.mixed(server)
            load.bulk(server)


def on_storm(load: Load, deployment: Deployment, workers: int) -> None:
    deployment.recommender.ingest(load.loaded)
    deployment.submit()
    for servers in ([], deployment.config["memcached"]["servers"]):
        print(f"Redis{' and Memcached' if servers else ' alone'}, --workers {workers}")
        deployment.cluster.wait(1800)
        deployment.configure(memcached={"servers": servers})
        arguments = "--cluster", "--config", deployment.file, "--workers", workers
        with Server("serve", *arguments) as server:
            with showing_hits(server):
                load.flat_out(server, "recommend")
            with showing_hits(server), load.events_arriving(server, 500, 2 * load.seconds + 1):
                load.flat_out(server, "recommend", " amid events")
            if servers:
                load.bulk(server)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--cluster", action="store_true", help="on Storm, in place of embedded")
    parser.add_argument("--seconds", type=int, default=10, help="for each measurement")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2], help="Storm: the last")
    parser.add_argument("--events", type=int, help="use only the log's first so many")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="stormrec-bench-") as name:
        folder = Path(name)
        load = Load(pl.read_parquet(given.log, n_rows=given.events), folder, given.seconds)
        if not given.cluster:
            return embedded(load, folder / "store.db", given.workers)
        with fresh_stack() as stack:
            return on_storm(load, Deployment(stack, folder / "project", "bench"), given.workers[-1])


if __name__ == "__main__":
    main()
