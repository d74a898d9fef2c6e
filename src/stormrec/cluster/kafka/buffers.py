"""Records that were fetched and not yet sent, handed out level in time across partitions."""

import math
from collections.abc import Collection

import numpy as np

from stormrec.cluster.kafka.records import NO_RECORDS, interleave, times_of
from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows


class Buffers:
    """`awaited` names the partitions that have more to fetch, which may be older than any here."""

    def __init__(self) -> None:
        self.rows: dict[int, Rows] = {}

    def add(self, partition: int, records: Rows) -> None:
        held = self.rows.get(partition)
        self.rows[partition] = Rows.concat([held, records]) if held else records

    def ready(self, awaited: Collection[int]) -> tuple[int, int]:
        """How many records can be taken, and their bytes."""
        counts = {partition: len(times) for partition, times in self._level(awaited).items()}
        return sum(counts.values()), sum(self.rows[p].offsets[n] for p, n in counts.items())

    def ahead(self, awaited: Collection[int], share: int, share_bytes: int) -> set[int]:
        """The partitions that hold more than their share of what cannot be taken yet."""
        level = self._level(awaited)
        return {
            partition
            for partition, rows in self.rows.items()
            if rows.size - len(level[partition]) > share
            or len(rows.tails) - rows.offsets[len(level[partition])] > share_bytes
        }

    def take(self, awaited: Collection[int], limit: int, most_bytes: int) -> Rows:
        level = self._level(awaited)
        if not any(map(len, level.values())):
            return NO_RECORDS
        owners = np.repeat(list(level), [len(times) for times in level.values()])
        sizes = np.concatenate([self.rows[p].lengths[: len(times)] for p, times in level.items()])
        first = np.concatenate(list(level.values())).argsort(kind="stable")[:limit]
        fitting = max(int(np.searchsorted(sizes[first].cumsum(), most_bytes, "right")), 1)
        counts, taken = np.bincount(owners[first[:fitting]]), {}
        for partition in counts.nonzero()[0].tolist():
            rows, count = self.rows.pop(partition), counts[partition]
            taken[partition] = rows.cut(0, count)
            if count < rows.size:
                self.rows[partition] = rows.cut(count, rows.size)
        return interleave(taken)

    def _level(self, awaited: Collection[int]) -> dict[int, Array]:
        """For each partition, the times of the records that nothing awaited can come before."""
        times = {partition: times_of(rows) for partition, rows in sorted(self.rows.items())}
        horizon = min(
            (times[p][-1] if p in times else -math.inf for p in awaited), default=math.inf
        )
        return {p: own[: np.searchsorted(own, horizon, "right")] for p, own in times.items()}
