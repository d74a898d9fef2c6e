"""Merge a batch's increments, so that the similarity stage meets each pair once."""

import numpy as np

from stormrec.columns.index import group, probe, slots_for
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.stages.records import INCREMENT
from stormrec.stages.stage import Batch, Stage, Streams


class Numerator(Stage):
    name = "numerator"
    takes = ("pairs",)
    gives = ("pair_sums",)  # by item: one INCREMENT for each other item

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (pairs := streams.get("pairs")) is None:
            return {}
        items, offsets, rows = group(pairs.keys)
        sums = Rows.of_tails(items, *_merge(offsets, rows, pairs.offsets, pairs.tails))
        return {"pair_sums": sums.where(sums.lengths > 0)}


@kernel
def _merge(groups: Array, rows: Array, offsets: Array, increments: Array) -> tuple[Array, Array]:
    sums, ends = np.empty(len(increments), INCREMENT), np.zeros_like(groups)
    others, totals = np.empty(len(increments), np.uint64), np.empty(len(increments))
    all_slots = np.empty(slots_for(2 * len(increments)), np.int32)
    for item in range(len(groups) - 1):
        most, count = 0, 0
        for row in rows[groups[item] : groups[item + 1]]:
            most += offsets[row + 1] - offsets[row]
        slots = all_slots[: slots_for(2 * most)]
        slots[:] = 0
        for row in rows[groups[item] : groups[item + 1]]:
            for entry in range(offsets[row], offsets[row + 1]):
                slot = probe(slots, others, increments[entry].other)
                if not slots[slot]:
                    others[count], totals[count] = increments[entry].other, 0
                    count += 1
                    slots[slot] = count
                totals[slots[slot] - 1] += increments[entry].together
        for index in range(count):
            total = sums[ends[item] + index]
            total.other, total.together = others[index], totals[index]
        ends[item + 1] = ends[item] + count
    return sums[: ends[-1]], ends
