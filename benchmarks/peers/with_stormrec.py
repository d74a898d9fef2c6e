"""stormrec's side of each comparison, with default settings."""

import os
import re
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from numba.core.event import install_recorder
from peers.method import (
    BATCH,
    MOST_CALLS,
    Figures,
    best_run,
    each_call,
    halves,
    main,
    median_call,
    some_ids,
)

from stormrec import Recommender

TEXTBOOK = {"preset": "textbook"}
SMALL = 10_000  # events


@contextmanager
def new_store() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="stormrec-bench-") as folder:
        yield Path(folder, "bench.db")


def load_kernels(log: Path, config: dict[str, str]) -> None:
    events = pl.read_parquet(log, n_rows=SMALL)
    with new_store() as store, Recommender(store, config) as recommender:
        for part in events.iter_slices(BATCH):
            recommender.ingest(part)
        recommender.similar(events["item"][0])
        recommender.rebuild()


def compiled_run(work: Callable[[], object]) -> float:
    """As `best_run`, and again if the full log needed a kernel that a small one had not."""
    with install_recorder("numba:compile") as compilations:
        seconds = best_run(work)
    return best_run(work) if compilations.buffer else seconds


def storm(log: Path, budget: float) -> Figures:
    found = _throughput(log)
    return {"rate": found(r"Storm: (\S+) events/s"), "method": "the whole log, until the lag is 0"}


def live(log: Path, budget: float) -> Figures:
    """All that `storm` measures, and then latency and idling."""
    found = _throughput(log, "--latency")
    return {
        "rate": found(r"Storm: (\S+) events/s"),
        "p99": found(r"sent to readable .* p99 (\S+) ms") / 1000,
        "idle": found(r"idle: (\S+) cores"),
        "method": "the whole log, until the lag is 0; then its end again, by new users",
    }


def _throughput(log: Path, *options: str) -> Callable[[str], float]:
    script = Path(__file__).parents[1] / "throughput.py"
    printed = subprocess.check_output([sys.executable, script, log, *options], text=True)
    print(printed, file=sys.stderr)
    return lambda pattern: float(re.findall(pattern, printed)[0].replace(",", ""))


def batches(log: Path, budget: float) -> Figures:
    return _durably(log, list(pl.read_parquet(log).iter_slices(BATCH)))


def file(log: Path, budget: float) -> Figures:
    return _durably(log, [log])


def _durably(log: Path, sources: list[Path] | list[pl.DataFrame]) -> Figures:
    def ingest() -> None:
        with new_store() as store, Recommender(store, {}) as recommender:
            accepted[:] = (recommender.ingest(source).accepted for source in sources)

    accepted: list[int] = []
    load_kernels(log, {})
    seconds = compiled_run(ingest)
    return {
        "rate": sum(accepted) / seconds,
        "method": f"all {sum(accepted):,} events into a new store, closing it included",
    }


def turn(log: Path, budget: float) -> Figures:
    past, future = halves(log)
    recommender = Recommender(config={})
    recommender.ingest(past)

    def one(event: dict[str, object]) -> list[str]:
        recommender.ingest(event)
        return [result.item for result in recommender.recommend(event["user"])]

    first, *events = future[: MOST_CALLS + 1].to_dicts()
    one(first)  # loads the kernels
    times = each_call(one, events, budget / 2)
    return {
        "seconds": statistics.median(times),
        "method": f"median of {len(times):,} from the middle of the log, with the first half "
        f"learnt; the mean is {statistics.mean(times) * 1e6:,.0f} µs",
    }


def reads(log: Path, budget: float) -> Figures:
    events, recommender = pl.read_parquet(log), Recommender(config={})
    recommender.ingest(events)

    def median(read: Callable[[str], list], ids: list[str]) -> float:
        read(ids[-1])  # loads the kernels
        return median_call(lambda id: [result.item for result in read(id)], ids, budget)

    users, items = some_ids(events["user"]), some_ids(events["item"])
    return {
        "recommend": median(recommender.recommend, users),
        "similar": median(recommender.similar, items),
        "method": f"in memory, lists of ten; medians over {len(users):,} users and "
        f"{len(items):,} items, drawn evenly and asked for once",
    }


def rebuild(log: Path, budget: float) -> Figures:
    load_kernels(log, TEXTBOOK)
    events = pl.read_parquet(log)

    def in_memory() -> None:
        with Recommender(config=TEXTBOOK) as recommender:
            recommender.ingest(events)
            recommender.similar(events["item"][0])

    with new_store() as store, Recommender(store, {}) as recommender:
        recommender.ingest(log)
        stored = compiled_run(lambda: recommender.rebuild(TEXTBOOK))
    return {
        "store": stored,
        "memory": compiled_run(in_memory),
        "method": "`rebuild` reads a store's log and writes its checkpoint; in memory it is "
        "`ingest` of a frame, and then one `similar`",
    }


def start(log: Path, budget: float) -> Figures:
    events = pl.read_parquet(log, n_rows=SMALL)
    with new_store() as store:
        events.write_csv(store.with_name("small.csv"))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(store.with_name("kernels"))}
        environment.pop("STORMREC_CONFIG", None)

        def run(arguments: list[str | Path]) -> str:
            command = [Path(sysconfig.get_path("scripts"), "stormrec"), *arguments]
            return subprocess.check_output(
                command, cwd=store.parent, env=environment, stderr=subprocess.STDOUT, text=True
            )

        recommend = ["recommend", events["user"][0], "--db", store]
        began = time.perf_counter()
        said = run(["ingest", "small.csv", "--db", store]) + run(recommend)
        return {
            "first": time.perf_counter() - began,
            "help": median_call(run, [["--help"]] * 5, budget),
            "recommend": median_call(run, [recommend] * 5, budget),
            "method": f"medians of five, on a store of {events.height:,} events; the first run is "
            "`ingest` and then `recommend` with no kernel compiled, and it "
            f"{'says' if 'compiling' in said.lower() else 'does NOT say'} why it waits",
        }


if __name__ == "__main__":
    main(storm, live, batches, file, turn, reads, rebuild, start)
