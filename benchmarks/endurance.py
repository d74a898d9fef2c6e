"""Whether memory levels off and speed holds, while users and items turn over for years.

    python benchmarks/endurance.py [--events 30000000] [--storm]

Settings are the defaults. Generating is not timed. Embedded, the model is in memory, and the
process also holds the part in hand. On Storm a tenth is timed from its first write to Kafka until
the lag is 0, and the processes are the topology's Python components.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import polars as pl
import psutil
import synthetic
from redis import Redis
from rig import Deployment, fresh_stack, until

from stormrec import Recommender

DAYS = 2000  # five times the default `retention.idle`
LARGEST_PART = 500_000

Tenths = Iterable[Iterable[pl.DataFrame]]


def tenths(events: int) -> Iterator[Iterator[pl.DataFrame]]:
    """Of `events`, rounded down to whole parts."""
    count = -(-events // (10 * LARGEST_PART))
    size = events // (10 * count)
    parts = synthetic.parts(10 * count * size, DAYS, size)
    for _ in range(10):
        yield islice(parts, count)


def resident(pids: Iterable[int | None]) -> int:
    return sum(psutil.Process(pid).memory_info().rss for pid in pids)


def run(
    stream: Tenths,
    recommender: Recommender,
    settle: Callable[[], object],
    memory: dict[str, Callable[[], int]],
) -> None:
    print("| Tenth | Events | Events/s | Tables, MB |", *(f"{name}, MB |" for name in memory))
    print("|--:" * (4 + len(memory)) + "|")
    rates, tables = [], []
    for number, parts in enumerate(stream, 1):
        events = seconds = 0
        for part in parts:
            start = time.perf_counter()
            events += recommender.ingest(part).accepted
            seconds += time.perf_counter() - start
        start = time.perf_counter()
        settle()
        rates.append(events / (seconds + time.perf_counter() - start))
        status = recommender.status()
        tables.append(status["memory"])
        sizes = [sum(status["memory"].values()), *(size() for size in memory.values())]
        cells = [number, status["events"], rates[-1], *(size / 1e6 for size in sizes)]
        print("|", *(f"{cell:,.0f} |" for cell in cells), flush=True)
    print(f"\nThe last tenth ran at {rates[-1] / rates[1]:.0%} of the second's rate.")
    print("The largest tables, in MB half way and at the end:")
    for name in sorted(tables[-1], key=tables[-1].get, reverse=True)[:8]:
        print(f"  {name}: {tables[4].get(name, 0) / 1e6:,.1f}, {tables[-1][name] / 1e6:,.1f}")


def embedded(stream: Tenths) -> None:
    with Recommender(config={}) as warming:
        warming.ingest(next(synthetic.parts(20_000, DAYS)))
    run(stream, Recommender(config={}), lambda: None, {"Process": lambda: resident([None])})


def on_storm(stream: Tenths) -> None:
    with fresh_stack() as stack:
        deployment = Deployment(stack, stack.home / "project", "endurance")
        deployment.submit()
        until(lambda: deployment.readable() >= 0)
        deployment.cluster.wait()
        redis = Redis.from_url(f"redis://{stack.ports.address('redis')}", socket_timeout=60)
        memory = {
            "Processes": lambda: resident(stack.component_pids()),
            "Worker JVM": lambda: resident(stack.worker_pids()),
            "Redis": lambda: redis.info("memory")["used_memory"],
        }
        # Whole tenths, or the topology would work unseen while the next part is generated.
        whole = (list(parts) for parts in stream)
        run(whole, deployment.recommender, lambda: deployment.cluster.wait(3600), memory)
        print(f"It ended in epoch {deployment.recommender.status()['epoch']}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--events", type=int, default=30_000_000)
    parser.add_argument("--storm", action="store_true", help="through Kafka, Storm and Redis")
    given = parser.parse_args()
    (on_storm if given.storm else embedded)(tenths(given.events))


if __name__ == "__main__":
    main()
