"""What each feature costs on two generated logs, one ten times the other; then ingest at each size.

    python benchmarks/growth.py [--events 500000] [--most 10000000] [--only readers reads]

Costs are per event of the log, or per call on a model that has learnt it, so a growth of 1 is
healthy. One of 2 or more is in bold.
"""

import argparse
import gzip
import io
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import polars as pl
import synthetic
from peers.method import best_run, median_call, some_ids
from peers.report import duration

from stormrec import Recommender
from stormrec.cli.app import app
from stormrec.events.source import read

Costs = Iterator[tuple[str, str, float]]
"""The work, its unit, and the seconds for each unit."""

HALF_LIVES = ["10m", "1h", "6h", "1d", "7d", "30d", "inf"]
KEYS = [["item"], ["user"], ["region"], ["session"], ["user", "category"], ["region", "category"]]
KEYS += [["item", "region"], ["user", "item"]]


def readers(log: pl.DataFrame, folder: Path) -> Costs:
    """Reading, checking and sorting, with no model behind them."""

    def cost(source: object, events: int = log.height) -> float:
        def drain() -> None:
            assert sum(part.size for part, _ in read(source, arrival=time.time())) == events

        return best_run(drain) / events

    for name, file, write in (
        ("CSV", "log.csv", log.write_csv),
        (
            "gzip CSV",
            "log.gz",
            lambda to: to.write_bytes(gzip.compress(log.write_csv().encode(), 1)),
        ),
        ("JSON Lines", "log.jsonl", log.write_ndjson),
        ("JSON", "log.json", log.write_json),
        ("Parquet", "log.parquet", log.write_parquet),
    ):
        write(folder / file)
        yield f"Read {name}", "event", cost(folder / file)
    sheet = log[: min(log.height // 5, 1_000_000)]  # writing one is slow
    sheet.write_excel(folder / "log.xlsx")
    yield "Read xlsx, a fifth of the log", "event", cost(folder / "log.xlsx", sheet.height)
    yield "Read dicts", "event", cost(log.to_dicts())
    yield "Read pandas", "event", cost(log.to_pandas())
    yield "Read Polars", "event", cost(log)


def learnt(log: pl.DataFrame, config: dict, store: Path | None = None) -> Recommender:
    recommender = Recommender(store, config)
    recommender.update_items(synthetic.catalogue(log))
    recommender.ingest(log)
    return recommender


def counters(log: pl.DataFrame, folder: Path) -> Costs:
    for count in (0, 1, len(KEYS)):
        declared = {f"c{n}": {"by": KEYS[n], "half_lives": HALF_LIVES} for n in range(count)}
        start = time.perf_counter()
        recommender = learnt(log, {"counters": declared})
        seconds = time.perf_counter() - start
        yield f"Ingest in memory, counters added: {count}", "event", seconds / log.height
    keys = log.select("user", "item", "region")
    one = median_call(partial(recommender.counter, "c0"), keys[:2000, ["item"]].to_dicts(), 1)
    yield "`counter`", "call", one
    for names in (["c0"], ["c0", "c1", "c2", "c6", "c7"]):
        seconds = best_run(partial(recommender.counters, names, keys))
        yield f"`counters`, {len(names)} for each event", "event", seconds / log.height


def reads(log: pl.DataFrame, folder: Path) -> Costs:
    recommender = learnt(log, {"trending": {"within": [["category"]]}})
    users, items = some_ids(log["user"])[:1000], some_ids(log["item"])[:1000]
    tea, rare = {"category": "c3"}, {"category": "c3", "brand": "b3"}
    for name, options in {
        "": {},
        ", n=100": {"n": 100},
        ", explained": {"explain": True},
        ", where 5% of items fit": {"where": tea},
        ", where 0.05% fit": {"where": rare},
        ", excluding 100": {"exclude": items[:100]},
        ", among 100": {"among": items[:100]},
        ", two a category": {"per_category": 2},
        ", boosting a brand": {"boost": {"brand": {"b3": 2}}},
    }.items():
        yield (
            f"`recommend`{name}",
            "call",
            median_call(partial(recommender.recommend, **options), users, 1),
        )
    calls: dict[str, Callable[[str], object]] = {
        "`similar`": recommender.similar,
        "`similar`, where 5% fit": partial(recommender.similar, where=tea),
        "`trending`": lambda _: recommender.trending(),
        "`trending`, rising": lambda _: recommender.trending(rising=True),
        "`trending`, within a category": lambda _: recommender.trending(within=tea),
        "`status`": lambda _: recommender.status(),
    }
    for name, call in calls.items():
        yield name, "call", median_call(call, items, 1)
    yield "`forget`, in memory", "call", median_call(recommender.forget, users[:100], 2)


def stores(log: pl.DataFrame, folder: Path) -> Costs:
    learnt(log, {}, store := folder / "log.db").close()
    yield "Open a store", "event", best_run(lambda: Recommender(store).close()) / log.height
    with Recommender(store) as recommender:
        events = log[-200:].with_columns(pl.col("user") + " again").to_dicts()
        yield "Ingest one event into a store", "call", median_call(recommender.ingest, events, 1)
        exports = (folder / f"export-{n}" for n in itertools.count())
        yield "`export`", "event", best_run(lambda: recommender.export(next(exports))) / log.height
        users = some_ids(log["user"])[:3]
        yield "`forget`, in a store", "call", median_call(recommender.forget, users, 3)


def offline(log: pl.DataFrame, folder: Path) -> Costs:
    log.write_parquet(file := folder / "offline.parquet")
    (config := folder / "defaults.toml").touch()

    def command(*arguments: object) -> None:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            app([*map(str, arguments), str(file), "--config", str(config)], standalone_mode=False)

    for name, *options in (
        ("features", "--out", folder / "features.parquet"),
        ("evaluate", "--probes", max(log.height // 200, 1)),
    ):
        yield f"`stormrec {name}`", "event", best_run(partial(command, name, *options)) / log.height


def costs(section: Callable[[pl.DataFrame, Path], Costs], events: int) -> list[tuple]:
    with tempfile.TemporaryDirectory(prefix="stormrec-bench-") as folder:
        return list(section(synthetic.log(events), Path(folder)))


def ingest(events: int) -> float:
    with tempfile.TemporaryDirectory(prefix="stormrec-bench-") as folder:
        synthetic.log(events).write_parquet(file := Path(folder, "log.parquet"))
        start = time.perf_counter()
        with Recommender(Path(folder, "log.db"), {}) as recommender:
            recommender.ingest(file)
        return time.perf_counter() - start


def main() -> None:
    sections = {work.__name__: work for work in (readers, counters, reads, stores, offline)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--events", type=int, default=500_000, help="of the larger log")
    parser.add_argument("--most", type=int, default=10_000_000, help="events to ingest; 0: none")
    parser.add_argument("--only", nargs="*", choices=sections, default=list(sections))
    given = parser.parse_args()
    sizes = given.events // 10, given.events
    print(f"| Work | For each | {sizes[0]:,} events | {sizes[1]:,} events | Growth |")
    print("|---|---|--:|--:|--:|")
    for section in map(sections.get, given.only):
        costs(section, 5000)  # loads the kernels
        small, large = (costs(section, size) for size in sizes)
        for (work, unit, before), (*_, after) in zip(small, large, strict=True):
            growth = f"{after / before:.1f}" if after < 2 * before else f"**{after / before:.1f}**"
            print(
                f"| {work} | {unit} | {duration(before)} | {duration(after)} | {growth} |",
                flush=True,
            )
    if given.most:
        print("\n| Events, from Parquet into a new store | Time | Events/s |\n|--:|--:|--:|")
        ingest(20_000)  # loads the kernels
        for events in [*(10**n for n in range(3, 12) if 10**n < given.most), given.most]:
            seconds = ingest(events)
            print(f"| {events:,} | {duration(seconds)} | {events / seconds:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
