"""Pathway, only counting pairs: each item that is new to a user, with the user's last 20.

Ids become integers, and repeats are marked, before the clock starts. Users' windows are a dict in
the connector, which spares Pathway a stateful reducer. Its engine flattens, groups and counts, each
pair in one direction. Nothing is persisted or written out. It has a thread for each core, unless
PATHWAY_THREADS says otherwise.
"""

import os
import time
from collections import defaultdict
from pathlib import Path

import pathway as pw
import polars as pl
from peers.method import BATCH, WINDOW, Figures, main


class Partners(pw.Schema):
    item: int
    other: list[int]


class Source(pw.io.python.ConnectorSubject):
    """The log's second half, a commit for each batch, until the budget is spent."""

    def __init__(self, log: Path, budget: float) -> None:
        super().__init__()
        events = pl.read_parquet(log).select(
            pl.col("user", "item").cast(pl.Categorical).to_physical(),
            new=pl.struct("user", "item").is_first_distinct(),
        )
        past, self.future = events[: events.height // 2], events[events.height // 2 :]
        histories = past.filter("new").group_by("user").agg("item")
        self.histories = defaultdict(list, histories.iter_rows())
        self.budget, self.events, self.pairs = budget, 0, 0

    @property
    def _deletions_enabled(self) -> bool:
        return False

    def run(self) -> None:
        self.started = time.perf_counter()
        for batch in self.future.iter_slices(BATCH):
            for user, item, _ in batch.filter("new").iter_rows():
                if window := self.histories[user][-WINDOW:]:
                    self.next(item=item, other=window)
                    self.pairs += len(window)
                self.histories[user].append(item)
            self.commit()
            self.events += batch.height
            if time.perf_counter() - self.started > self.budget:
                break


def batches(log: Path, budget: float) -> Figures:
    threads = os.environ.setdefault("PATHWAY_THREADS", str(len(os.sched_getaffinity(0))))
    source = Source(log, budget)
    rows = pw.io.python.read(
        source, schema=Partners, autocommit_duration_ms=None, max_backlog_size=4 * BATCH
    )
    pairs = rows.flatten(pw.this.other)
    ordered = pairs.item < pairs.other
    pairs = pairs.select(
        low=pw.if_else(ordered, pairs.item, pairs.other),
        high=pw.if_else(ordered, pairs.other, pairs.item),
    )
    counts = pairs.groupby(pairs.low, pairs.high).reduce(
        pairs.low, pairs.high, n=pw.reducers.count()
    )
    pw.io.null.write(counts)
    pw.run(monitoring_level=pw.MonitoringLevel.NONE, default_logging=False)
    seconds = time.perf_counter() - source.started
    return {
        "rate": source.events / seconds,
        "method": f"{source.events:,} events ({source.pairs:,} pairs) in {seconds:.1f} s, "
        f"in memory, from the middle of the log, with histories but no counts; threads: {threads}",
    }


if __name__ == "__main__":
    main(batches)
