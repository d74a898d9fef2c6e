"""How every contestant is timed. Each runs in a process of its own, from `benchmarks/`:

python -m peers.with_NAME WORK LOG.parquet [--seconds 20]
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl

BATCH, WINDOW, NEIGHBOURS = 5000, 20, 50
MOST_CALLS = 10_000

Figures = dict[str, Any]
"""Numbers by name, and under "method" a sentence on what exactly was timed."""


def halves(log: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    events = pl.read_parquet(log)
    return events[: events.height // 2], events[events.height // 2 :]


def some_ids(ids: pl.Series) -> list[str]:
    """The same for every contestant, and each once, so that no cache of answers can help."""
    return ids.unique().sort().sample(fraction=1, shuffle=True, seed=0)[:MOST_CALLS].to_list()


def each_call(
    call: Callable[[Any], object], arguments: Iterable[Any], budget: float
) -> list[float]:
    """The seconds of each call, until the budget is spent."""
    times, deadline = [], time.perf_counter() + budget
    for argument in arguments:
        start = time.perf_counter()
        call(argument)
        end = time.perf_counter()
        times.append(end - start)
        if end > deadline:
            break
    return times


def median_call(call: Callable[[Any], object], arguments: Iterable[Any], budget: float) -> float:
    return statistics.median(each_call(call, arguments, budget))


def best_run(work: Callable[[], object]) -> float:
    """The seconds of the best of three runs, or of as many as begin within five seconds."""
    return min(each_call(lambda _: work(), range(3), 5))


def main(*works: Callable[[Path, float], Figures]) -> None:
    """Do the work that the command line names, and print its figures as the last line."""
    by_name = {work.__name__: work for work in works}
    parser = argparse.ArgumentParser()
    parser.add_argument("work", choices=by_name)
    parser.add_argument("log", type=Path)
    parser.add_argument("--seconds", type=float, default=20, help="the budget of a slow work")
    given = parser.parse_args()
    print(json.dumps(by_name[given.work](given.log, given.seconds)))
