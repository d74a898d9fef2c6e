"""The speed and size of decayed counters, and the feature export beside Polars.

python benchmarks/counters.py LOG.parquet

"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

from stormrec import Recommender
from stormrec.embedded.engine import Engine
from stormrec.events.source import read
from stormrec.offline.features import FeatureLog
from stormrec.settings import load_settings
from stormrec.settings.fields import seconds
from stormrec.stages.admit import Admit
from stormrec.stages.catalogue import Catalogue
from stormrec.stages.clean import Clean
from stormrec.stages.counters import Counters

HALF_LIVES = ["10m", "1h", "6h", "1d", "7d", "30d", "inf"]


def config(*by: str) -> dict[str, Any]:
    return {"counters": {"c": {"by": by, "half_lives": HALF_LIVES}}}


def best_seconds(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def count(frames: list[pl.DataFrame], *by: str) -> Engine:
    """From frames with string ids through the stages that keep counters, the default ones too."""
    settings = load_settings(config(*by) | {"ranker": {"learn": False}})
    engine = Engine(settings, (Clean, Admit, Catalogue, Counters))
    for frame in frames:
        for events, _ in read(frame, arrival=time.time()):
            for batch, part in engine.cut(events):
                engine.apply(batch, part)
    return engine


def update_rates(log: pl.DataFrame) -> None:
    cores = os.sched_getaffinity(0)
    threads = [thread.id for thread in psutil.Process().threads()]
    for thread in threads:
        os.sched_setaffinity(thread, {min(cores)})
    for by in ("item", "user"):
        rate = log.height / best_seconds(lambda by=by: count([log], by))
        print(f"one counter by {by}, 7 half-lives, one core: {rate:,.0f} events/s")
    for thread in psutil.Process().threads():
        os.sched_setaffinity(thread.id, cores)


def read_times(log: pl.DataFrame, folder: Path) -> None:
    keys = [{"item": item} for item in log["item"].sample(5000, seed=0, with_replacement=True)]
    for place, path in (("in memory", None), ("on a file", folder / "store.db")):
        with Recommender(path, config("item")) as recommender:
            recommender.ingest(log.head(500_000))
            times = []
            for key in keys * 4:
                started = time.perf_counter()
                recommender.counter("c", key)
                times.append(time.perf_counter() - started)
            print(f"one read, {place}: median {statistics.median(times) * 1e6:.1f} µs")


def size_of_ten_million_keys() -> None:
    numbers = [pl.int_range(n * 10**6, (n + 1) * 10**6, eager=True) for n in range(10)]
    frames = [
        pl.DataFrame({"user": part // 1000, "item": part % 1000, "timestamp": 1_700_000_000})
        for part in numbers
    ]
    before = psutil.Process().memory_info().rss
    table = count(frames, "user", "item").model.tables["counters/c"]
    grown = psutil.Process().memory_info().rss - before
    print(
        f"{len(table.keys()):,} keys by user and item: {table.nbytes / 1e6:,.0f} MB of arrays; "
        f"the process grew by {grown / 1e6:,.0f} MB"
    )


def export_rates(path: Path, folder: Path) -> None:
    ours, theirs = folder / "ours.parquet", folder / "theirs.parquet"

    def export() -> None:
        chunks = (events for events, _ in read(path, arrival=time.time()))
        FeatureLog(load_settings(config("item")), ["c"]).write(chunks, ours)

    def before(half_life: str) -> pl.Expr:
        one = pl.col("one")
        if half_life == "inf":
            return one.cum_sum().over("item") - 1
        return one.ewm_sum_by("time", half_life=f"{seconds(half_life):.0f}s").over("item") - 1

    def with_polars() -> None:
        log = pl.scan_parquet(path).with_columns(one=1.0, time=pl.from_epoch("timestamp"))
        log = log.with_columns(before(life).alias(f"c_{life}") for life in HALF_LIVES)
        log.drop("one", "time").sink_parquet(theirs, compression="lz4")

    mine, polars = best_seconds(export), best_seconds(with_polars)
    done = pl.read_parquet(theirs)
    writing = best_seconds(lambda: done.lazy().sink_parquet(theirs, compression="lz4"))
    columns = [pl.read_parquet(file).select("^c_.*$").to_numpy() for file in (ours, theirs)]
    np.testing.assert_allclose(*columns, rtol=1e-6, atol=1e-6)
    print(
        f"feature export, Parquet to Parquet: {mine:.2f} s; the same columns from Polars "
        f"{pl.__version__}: {polars:.2f} s ({polars / mine:.1f} times), "
        f"of which writing them takes {writing:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="The speed and size of decayed counters.")
    parser.add_argument("log", type=Path, help="Parquet, in time order, with epoch seconds")
    path = parser.parse_args().log
    log = pl.read_parquet(path)
    count([log.head(10_000)], "item")  # loads the kernels
    size_of_ten_million_keys()
    update_rates(log)
    with tempfile.TemporaryDirectory() as folder:
        read_times(log, Path(folder))
        export_rates(path, Path(folder))


if __name__ == "__main__":
    main()
