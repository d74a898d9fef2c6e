"""Events a second through Kafka, Storm and Redis, and embedded, with default settings.

    python benchmarks/throughput.py LOG.parquet [--latency] [--linger 0.5s] [--checkpoints]

The log is in Kafka before the topology starts, and is timed from the first epoch to lag 0.
"""

import argparse
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from rig import Deployment, fresh_stack, until

from stormrec import Recommender
from stormrec.cluster.feeder import Feeder
from stormrec.events.schema import Events
from stormrec.events.source import read
from stormrec.stack import Stack

LIVE_RATE, LIVE_SECONDS = 2000, 40
WARM_UP = 10  # of those seconds, while kernels load and the JVMs compile


def cpu_seconds(stack: Stack) -> Counter[str]:
    names = {pid: name.split(".")[1] for pid, name in stack.component_pids().items()}
    names |= dict.fromkeys(stack.worker_pids(), "worker")
    names |= {stack.pid(name): name for name in ("kafka", "redis")}
    seconds: Counter[str] = Counter()
    for pid, name in names.items():
        seconds[name.replace("events", "spout")] += sum(psutil.Process(pid).cpu_times()[:2])
    return seconds


def say_cost(spent: Counter[str], events: int) -> None:
    shares = ", ".join(f"{name} {1e6 * cpu / events:.1f}" for name, cpu in spent.most_common())
    print(f"  µs of CPU an event: {1e6 * spent.total() / events:.1f} ({shares})")


def feed(deployment: Deployment, log: pl.DataFrame) -> int:
    start = time.monotonic()
    count = deployment.recommender.ingest(log).accepted
    print(f"  into Kafka: {count / (time.monotonic() - start):,.0f} events/s")
    return count


def on_storm(deployment: Deployment, log: pl.DataFrame, while_feeding: bool) -> float:
    """Returns the seconds until every event is readable, without the last sweep and checkpoint."""
    count = 0 if while_feeding else feed(deployment, log)
    deployment.submit()
    until(lambda: deployment.readable() >= 0)
    if while_feeding:
        deployment.cluster.wait()
    start, before = time.monotonic(), cpu_seconds(deployment.stack)
    count = count or feed(deployment, log)
    until(lambda: deployment.readable() == count, 3600, pause=0.05)
    readable = time.monotonic() - start
    status = deployment.cluster.wait(600)
    seconds, spent = time.monotonic() - start, cpu_seconds(deployment.stack) - before
    events, epoch = status["events"], status["epoch"]
    print(
        f"  Storm: {events / seconds:,.0f} events/s ({events:,} in {seconds:.1f} s, epoch {epoch})"
    )
    say_cost(spent, count)
    sent = Counter(status["sent"])
    edges = ", ".join(f"{edge} {size / count:.1f}" for edge, size in sent.most_common())
    print(f"  bytes an event: {sent.total() / count:.0f} ({edges})")
    return readable


def embedded(log: pl.DataFrame, store: Path) -> None:
    start = time.monotonic()
    with Recommender(store, config={}) as recommender:
        count = recommender.ingest(log).accepted
    seconds = time.monotonic() - start
    print(f"  embedded, on a file: {count / seconds:,.0f} events/s ({seconds:.1f} s)")


def answer(log: pl.DataFrame, *where: object) -> None:
    user, item = log.select("user", "item").row(-1)
    for query in (("recommend", user), ("similar", item)):
        command = [sys.executable, "-m", "stormrec.cli", *query, "-n", 3, "--json", *where]
        found = subprocess.check_output(list(map(str, command)), text=True)
        print(f"  {query[0]} {query[1]}: {found.strip()}")


def latency(deployment: Deployment, log: pl.DataFrame) -> None:
    """The log's last events again, by new users: from before each write until it can be read."""
    again = log.tail(LIVE_RATE * LIVE_SECONDS).with_columns(
        pl.format("again-{}", "user").alias("user")
    )
    writes, seen, before = [], [], deployment.readable()

    def write(events: Events) -> None:
        writes.append((time.monotonic(), events.size))
        deployment.cluster.write(events)

    chunks, feeder = list(read(again, arrival=time.time())), Feeder(write, LIVE_RATE)
    thread = threading.Thread(target=lambda: [feeder.feed(events) for events, _ in chunks])
    before_cpu = cpu_seconds(deployment.stack)
    thread.start()
    while thread.is_alive() or seen[-1][0] < feeder.sent:
        seen.append((deployment.readable() - before, time.monotonic()))
        time.sleep(0.002)
    (sent, sizes), (counts, times) = np.array(writes).T, np.array(seen).T
    waits = times[np.maximum.accumulate(counts).searchsorted(sizes.cumsum())] - sent
    timed = waits.repeat(sizes.astype(int))[LIVE_RATE * WARM_UP :]
    median, p99 = 1000 * np.percentile(timed, [50, 99])
    print(f"  sent to readable at {LIVE_RATE:,} events/s: median {median:.0f} ms, p99 {p99:.0f} ms")
    say_cost(cpu_seconds(deployment.stack) - before_cpu, feeder.sent)
    deployment.cluster.wait()
    before_idle = cpu_seconds(deployment.stack)
    time.sleep(10)
    print(f"  idle: {(cpu_seconds(deployment.stack) - before_idle).total() / 10:.2f} cores")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("log", type=Path, help="Parquet, with the columns user and item")
    parser.add_argument("--events", type=int, help="only the first so many")
    parser.add_argument("--latency", action="store_true", help="then measure it, and idling")
    parser.add_argument("--linger", metavar="DURATION", help="merge batches for so long")
    parser.add_argument("--checkpoints", action="store_true", help="run again without any")
    parser.add_argument("--while-feeding", action="store_true", help="time the feeder with it")
    options = parser.parse_args()
    log = pl.read_parquet(options.log, n_rows=options.events)

    with fresh_stack() as stack:
        print(f"{options.log.name}, {len(log):,} events")
        merging = {"linger": options.linger} if options.linger else {}
        deployment = Deployment(stack, stack.home / "project", "bench", topology=merging)
        with_checkpoints = on_storm(deployment, log, options.while_feeding)
        answer(log, "--cluster", "--config", deployment.file)
        for line in deployment.logs().splitlines():
            if " ends: " in line:
                print(f"  {line.rpartition(' - ')[2]}")
        if options.latency:
            latency(deployment, log)
        deployment.kill()
        if options.checkpoints:
            print("With no checkpoint until the end")
            deployment.reader.client.redis.flushall()
            never = {"checkpoint_interval": "inf"}
            deployment = Deployment(stack, stack.home / "bare", "bare", topology=never)
            without = on_storm(deployment, log, options.while_feeding)
            print(f"  checkpoints cost {1 - without / with_checkpoints:.1%} of throughput")
        stack.down()
        embedded(log, stack.home / "bench.db")
        answer(log, "--db", stack.home / "bench.db")


if __name__ == "__main__":
    main()
