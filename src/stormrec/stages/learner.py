"""Train the ranker on what users did next.

It comes before the stages whose tables it watches, so an example is described by the items'
state after the batch before, and by its user's just before it: never by its own event.
"""

from collections.abc import Sequence

import numpy as np

from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.ranking.ranker import Ranker
from stormrec.ranking.training import Optimiser, train
from stormrec.settings import Settings
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import ENTRY, ONLY, Model


class Learner(Stage):
    name = "learner"
    single = True
    takes: Sequence[str] = ("probes", "probed")
    owns = ("weights", "optimiser")

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._ranker = Ranker(settings)
        self.watches = self._ranker.describing_tables if settings.ranker.learn else ()

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (probes := streams.get("probes")) is None or not probes.size:
            return {}
        # Several history tasks answer in an order of their own.
        histories = streams["probed"].take(streams["probed"].keys.argsort())
        rows, *examples = _examples(probes.heads, *probes[2:], *histories[2:])
        if not len(rows):
            return {}
        before = Rows(probes.keys[rows], histories.heads[rows], *examples[:2])
        found, features = self._ranker.describe(self.model, before, probes.heads["time"][rows])
        hits = _hits(found.offsets, found.items, *examples[2:])
        if np.count_nonzero(hits):
            self._train(features, found.offsets, hits)
        return {}

    def _train(self, features: Array, offsets: Array, hits: Array) -> None:
        inputs, stored = self._ranker.inputs, self.tables["optimiser"].get(ONLY)
        matrix = stored.tails.reshape(-1, inputs) if len(stored.tails) else Optimiser.new(inputs)
        optimiser = Optimiser.of(matrix)
        steps = train(optimiser, int(stored.heads[0]), features, offsets, hits)
        for table, values in (("weights", optimiser.trusted(steps)), ("optimiser", matrix)):
            row = Rows(ONLY, np.array([steps]), np.array([0, values.size]), values.reshape(-1))
            self.tables[table].put(row)


@kernel
def _examples(
    probes: Array, offsets: Array, items: Array, ends: Array, entries: Array
) -> tuple[Array, ...]:
    """The probes that can teach; their histories, and their targets, each with offsets first.

    A repeat cannot, nor can the rest of a basket that was cut in two. A stranger's first event
    says nothing of similarity; but of a first basket, one half is a cart that asks for the other.
    """
    rows, count = np.empty(len(probes), np.int64), 0
    histories, history_ends = np.zeros(len(entries) + len(items), ENTRY), np.zeros_like(ends)
    targets, target_ends = np.empty_like(items), np.zeros_like(offsets)
    for row, probe in enumerate(probes):
        basket, own = items[offsets[row] : offsets[row + 1]], entries[ends[row] : ends[row + 1]]
        history, new, later = histories[history_ends[count] :], len(basket), True
        for at, entry in enumerate(own):
            history[at] = entry
            later &= entry.time < probe.time
            new -= entry.id == basket[0]
        cart = 0 if len(own) else len(basket) // 2
        for at in range(cart):
            history[at].id, history[at].time = basket[at], probe.time
            history[at].weight, history[at].blocked = 1, 0
        if later and new > 0 and len(own) + cart:
            for at in range(cart, len(basket)):
                targets[target_ends[count] + at - cart] = basket[at]
            history_ends[count + 1] = history_ends[count] + len(own) + cart
            target_ends[count + 1] = target_ends[count] + len(basket) - cart
            rows[count] = row
            count += 1
    return rows[:count], history_ends[: count + 1], histories, target_ends[: count + 1], targets


@kernel
def _hits(offsets: Array, candidates: Array, probe_offsets: Array, items: Array) -> Array:
    hits = np.zeros(len(candidates), np.bool_)
    for user in range(len(offsets) - 1):
        for item in items[probe_offsets[user] : probe_offsets[user + 1]]:
            for row in range(offsets[user], offsets[user + 1]):
                hits[row] |= candidates[row] == item
    return hits
