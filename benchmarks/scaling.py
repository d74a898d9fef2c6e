"""Each component's CPU and each edge's bytes for an event, at 1, 2 and 4 tasks; and the skew.

    python benchmarks/scaling.py LOG.parquet [--tasks 1 2 4]

These are the figures that docs/sizing.md calculates from.
"""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from rig import Deployment, fresh_stack, until
from throughput import cpu_seconds

from stormrec.columns.index import KEY_GROUPS, key_groups
from stormrec.embedded.engine import Engine
from stormrec.events.source import read
from stormrec.settings import load_settings
from stormrec.stack import Stack

KEYED_STREAMS = {"touches": "history", "admitted": "catalogue", "pair_sums": "similarity"}
MANY_TASKS = (2, 4, 16, 64)


def cpu_by_task(stack: Stack) -> Counter[int]:
    return Counter(
        {pid: sum(psutil.Process(pid).cpu_times()[:2]) for pid in stack.component_pids()}
    )


def measure(stack: Stack, log: pl.DataFrame, tasks: int) -> tuple[dict[str, str], Counter[str]]:
    """By component, µs an event and its busiest task's lead; by edge, bytes an event."""
    name = f"tasks{tasks}"
    deployment = Deployment(stack, stack.home / name, name, topology={"parallelism": tasks})
    count = deployment.recommender.ingest(log).accepted
    deployment.submit()
    until(lambda: deployment.readable() > 0, 600)
    before, tasks_before = cpu_seconds(stack), cpu_by_task(stack)
    status = deployment.cluster.wait(3600)
    spent, by_task = cpu_seconds(stack) - before, cpu_by_task(stack) - tasks_before
    shares = defaultdict(list)
    for pid, component in stack.component_pids().items():
        shares[component.split(".")[1]].append(by_task[pid])
    cells = {}
    for component, seconds in [*spent.most_common(), ("all", spent.total())]:
        own = shares[component]
        lead = f" ({max(own) / np.mean(own):.2f})" if len(own) > 1 else ""
        cells[component] = f"{1e6 * seconds / count:.1f}{lead}"
    deployment.kill()
    deployment.reader.client.redis.flushall()
    return cells, Counter({edge: size / count for edge, size in status["sent"].items()})


def skew(log: pl.DataFrame) -> dict[str, list[float]]:
    """The busiest task's rows and entries over the mean's, summed over the batches."""
    engine = Engine(load_settings({}))
    busiest, total = defaultdict(lambda: np.zeros(len(MANY_TASKS))), Counter()
    for events, _ in read(log, arrival=time.time()):
        for batch, part in engine.cut(events):
            streams = engine.apply(batch, part)
            for stream in KEYED_STREAMS.keys() & streams.keys():
                rows = streams[stream]
                load = np.bincount(key_groups(rows.keys), 1 + rows.lengths, KEY_GROUPS)
                busiest[stream] += [load.reshape(-1, n).sum(axis=0).max() * n for n in MANY_TASKS]
                total[stream] += load.sum()
    return {bolt: busiest[stream] / total[stream] for stream, bolt in KEYED_STREAMS.items()}


def table(title: str, counts: list[int], rows: dict[str, list[str]]) -> None:
    print(f"\n| {title} |", *(f"{count} task{'s' * (count > 1)} |" for count in counts))
    print("|---|" + "--:|" * len(counts))
    for name, cells in rows.items():
        print(f"| {name} |", *(f"{cell} |" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--tasks", type=int, nargs="+", default=[1, 2, 4])
    given = parser.parse_args()
    log = pl.read_parquet(given.log)
    with fresh_stack() as stack:
        cpus, edges = zip(*(measure(stack, log, tasks) for tasks in given.tasks), strict=True)
    table("µs of CPU an event", given.tasks, {name: [c[name] for c in cpus] for name in cpus[0]})
    sizes = {edge: [f"{e[edge]:.1f}" for e in edges] for edge, _ in edges[0].most_common()}
    table("Bytes an event", given.tasks, sizes | {"all": [f"{e.total():.0f}" for e in edges]})
    leads = {bolt: [f"{lead:.2f}" for lead in own] for bolt, own in skew(log).items()}
    table("The busiest task over the mean", list(MANY_TASKS), leads)


if __name__ == "__main__":
    main()
