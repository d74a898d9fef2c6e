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
from stormrec.settings.learning import UNLIMITED
from stormrec.stages.pruning import settled_after
from stormrec.stages.records import INCREMENT
from stormrec.stages.sampling import chance_of, scales_of
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import ALL_BEFORE, Model

_STEPS = 1024  # amounts are whole steps, so that sums are exact however they are grouped
_NONE = np.empty(0)
_FARTHEST = 1024  # nearness falls no further


class Pairs(Stage):
    name = "pairs"
    takes = ("contacts",)
    gives = ("pairs",)  # by item: INCREMENTs

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        distances = np.arange(_FARTHEST + 1).clip(1)
        sampling = settings.sampling
        self._samples = min(sampling.user_burst, sampling.item_burst) < UNLIMITED
        self._settled_after = settled_after(settings)
        self.watches = [
            *(["activity"] if sampling.item_burst < UNLIMITED else []),
            *(["denominators"] if settings.pruning.settled else []),
        ]
        self._steps = _STEPS * distances**-settings.similarity.distance_decay

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (contacts := streams.get("contacts")) is None:
            return {}
        items, similarity = contacts.tails["id"].copy(), self.settings.similarity
        firsts, which = distinct(items)
        scales = roots = _NONE
        if self._samples:
            scales = scales_of(self.settings.sampling, self.model, contacts, batch.now)
        if self.settings.pruning.settled:
            roots = np.sqrt(self.model.get("denominators", items).heads / self._settled_after)
        increments, offsets = _emit(
            contacts.keys, contacts.offsets, contacts.tails, which, len(firsts), scales, roots,
            similarity.window, self._steps, similarity.backward,
        )  # fmt: skip
        return {"pairs": Rows.of_tails(items[firsts], increments, offsets)} if offsets[-1] else {}


@kernel
def _change(before: float, after: float, steps: float) -> float:
    return (np.floor(after * steps) - np.floor(before * steps)) / _STEPS


@kernel
def _emit(
    users: Array, offsets: Array, contacts: Array, which: Array, items: int,
    scales: Array, roots: Array, window: int, steps: Array, backward: float,
) -> tuple[Array, Array]:  # fmt: skip
    """A counting sort by item: the first pass counts each item's pairs, the second places them.

    A pair whose two `roots` multiply to more than 1 has settled: so many times more trials than
    it needs. It takes one update in that many, each standing for the rest.
    """
    ends, increments = np.zeros(items + 2, np.int64), np.empty(0, INCREMENT)
    for placing in (False, True):
        for user in range(len(offsets) - 1):
            start, stop = offsets[user], offsets[user + 1]
            for at in range(start, stop):
                this = contacts[at]
                sampled = scales[at] if len(scales) else 1.0
                if this.before == this.after or sampled == 0:
                    continue
                for near in range(max(start, at - window), min(stop, at + window + 1)):
                    that = contacts[near]
                    if near >= at and that.before != that.after:
                        continue  # its own turn comes
                    before, after = min(this.before, that.before), min(this.after, that.after)
                    if before == after:
                        continue
                    earlier, later = min(at, near), max(at, near)
                    reach, scale = contacts[later].reach, sampled
                    if later - earlier > reach and reach != ALL_BEFORE:
                        continue
                    if len(roots) and after > before and roots[at] * roots[near] > 1:
                        if chance_of(users[user], this.id ^ that.id) * roots[at] * roots[near] > 1:
                            continue
                        scale *= roots[at] * roots[near]
                    nearness = steps[min(later - earlier, _FARTHEST)]
                    for item, other, share in ((earlier, later, 1.0), (later, earlier, backward)):
                        if placing:
                            increment = increments[ends[which[item] + 1]]
                            increment.other = contacts[other].id
                            increment.together = scale * _change(before, after, nearness * share)
                        ends[which[item] + 2 - placing] += 1
        if not placing:
            for item in range(items):
                ends[item + 2] += ends[item + 1]
            increments = np.empty(ends[-1], INCREMENT)
    return increments, ends[:-1]
