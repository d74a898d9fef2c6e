"""A store's checkpoints, size and time to open: python benchmarks/store.py LOG

compare.py has the rates of ingest. The stores are made in a temporary folder; set TMPDIR to measure
another disk.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import polars as pl

from stormrec import Recommender
from stormrec.embedded.durable import Durable
from stormrec.events.frames import to_frame
from stormrec.events.source import read

BATCH = 5000
SMALL_STORE = 20_000
SMALL_CHANGE = 100

_OPEN = """
import sys, time
from stormrec import Recommender
Recommender(sys.argv[1]).close()  # loads the kernels, which no store's size changes
start, cpu = time.perf_counter(), time.process_time()
store = Recommender(sys.argv[2])
print(time.perf_counter() - start, time.process_time() - cpu)
"""


@dataclass
class Cost:
    seconds: float = 0.0
    cpu: float = 0.0

    @contextmanager
    def adding(self) -> Iterator[None]:
        start, cpu = time.perf_counter(), time.process_time()
        yield
        self.seconds += time.perf_counter() - start
        self.cpu += time.process_time() - cpu


def ingest(store: Path, sources: list[Path] | list[pl.DataFrame]) -> tuple[Cost, Cost]:
    """The cost of taking in each source and closing; and the part of it that was checkpoints."""
    total, checkpoints = Cost(), Cost()
    recommender = Recommender(store, {})
    checkpoint = Durable._checkpoint

    def timed_checkpoint(*arguments: object) -> None:
        with checkpoints.adding():
            checkpoint(*arguments)

    with patch.object(Durable, "_checkpoint", timed_checkpoint), total.adding(), recommender:
        for source in sources:
            recommender.ingest(source)
    return total, checkpoints


def report_share(title: str, total: Cost, checkpoints: Cost) -> None:
    print(
        f"{title}: {checkpoints.seconds / total.seconds:.1%} of the time in checkpoints "
        f"({checkpoints.cpu / total.cpu:.1%} of the CPU)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    log = parser.parse_args().log
    chunks = read(log, arrival=time.time())
    events = pl.concat(to_frame(events) for events, _ in chunks).drop("kind")
    events = events.select(column for column in events if column.count())
    with tempfile.TemporaryDirectory() as folder:
        small, whole, batched = (
            Path(folder, f"{name}.db") for name in ("small", "whole", "batched")
        )
        ingest(small, [events.head(SMALL_STORE)])  # also compiles whatever has to be
        report_share("Whole file", *ingest(whole, [log]))
        batches = list(events.iter_slices(BATCH))
        report_share(f"Batches of {BATCH:,}", *ingest(batched, batches))
        for title, store in (("whole file", whole), ("batches", batched)):
            size = store.stat().st_size
            seconds, cpu = map(
                float, subprocess.check_output([sys.executable, "-c", _OPEN, small, store]).split()
            )
            print(
                f"Store from {title}: {size / 1e6:,.1f} MB, {size / events.height:.0f} bytes an "
                f"event; opens in {seconds:.2f} s ({cpu:.2f} s of CPU)"
            )
        change = events.head(SMALL_STORE).tail(SMALL_CHANGE)
        change = change.with_columns(pl.col("user") + " again").drop("id", strict=False)
        for size, store in ((min(SMALL_STORE, events.height), small), (events.height, whole)):
            cost = ingest(store, [change])[1]
            print(
                f"Checkpoint of {SMALL_CHANGE} events in a store of {size:,}: "
                f"{cost.seconds * 1000:.0f} ms ({cost.cpu * 1000:.0f} ms of CPU)"
            )


if __name__ == "__main__":
    main()
