"""Turn changed contacts into increments for the pairs that they are part of.

A user adds `min(weight of i, weight of j) * nearness` to a pair, where nearness falls with the
two items' distance in the history. The increment is that after the batch, less that before it.
So a repeat adds nothing, an upgrade adds the difference, and forgetting takes all of it back.
"""

import numpy as np

from stormrec.columns.index import distinct
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.settings import Settings
from stormrec.stages.records import INCREMENT
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import Model

_STEPS = 1024  # amounts are whole steps, so that sums are exact however they are grouped
_FARTHEST = 1024  # nearness falls no further


class Pairs(Stage):
    name = "pairs"
    takes = ("contacts",)
    gives = ("pairs",)  # by item: INCREMENTs

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        distances = np.arange(_FARTHEST + 1).clip(1)
        self._steps = _STEPS * distances**-settings.similarity.distance_decay

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (contacts := streams.get("contacts")) is None:
            return {}
        items, similarity = contacts.tails["id"].copy(), self.settings.similarity
        firsts, which = distinct(items)
        increments, offsets = _emit(
            contacts.offsets, contacts.tails, which, len(firsts),
            similarity.window, self._steps, similarity.backward,
        )  # fmt: skip
        return {"pairs": Rows.of_tails(items[firsts], increments, offsets)} if offsets[-1] else {}


@kernel
def _change(before: float, after: float, steps: float) -> float:
    return (np.floor(after * steps) - np.floor(before * steps)) / _STEPS


@kernel
def _emit(
    offsets: Array, contacts: Array, which: Array, items: int, window: int, steps: Array,
    backward: float,
) -> tuple[Array, Array]:  # fmt: skip
    """A counting sort by item: the first pass counts each item's pairs, the second places them."""
    ends, increments = np.zeros(items + 2, np.int64), np.empty(0, INCREMENT)
    for placing in (False, True):
        for user in range(len(offsets) - 1):
            start, stop = offsets[user], offsets[user + 1]
            for at in range(start, stop):
                this = contacts[at]
                if this.before == this.after:
                    continue
                for near in range(max(start, at - window), min(stop, at + window + 1)):
                    that = contacts[near]
                    if near >= at and that.before != that.after:
                        continue  # its own turn comes
                    before, after = min(this.before, that.before), min(this.after, that.after)
                    if before == after:
                        continue
                    earlier, later = min(at, near), max(at, near)
                    nearness = steps[min(later - earlier, _FARTHEST)]
                    for item, other, share in ((earlier, later, 1.0), (later, earlier, backward)):
                        if placing:
                            increment = increments[ends[which[item] + 1]]
                            increment.other = contacts[other].id
                            increment.together = _change(before, after, nearness * share)
                        ends[which[item] + 2 - placing] += 1
        if not placing:
            for item in range(items):
                ends[item + 2] += ends[item + 1]
            increments = np.empty(ends[-1], INCREMENT)
    return increments, ends[:-1]
