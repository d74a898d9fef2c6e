"""Train the ranker on what users did next.

It comes before the stages whose tables it watches, so an example is described by the items'
state after the batch before, and by its user's just before it: never by its own event.
"""

import numpy as np

from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.ranking.ranker import Ranker
from stormrec.ranking.training import Optimiser, train
from stormrec.settings import Settings
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import ONLY, Model


class Learner(Stage):
    name = "learner"
    single = True
    takes = ("probes", "probed")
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
        histories, times = histories._replace(keys=probes.keys), probes.heads["time"].copy()
        if not np.count_nonzero(usable := _usable(times, *probes[2:], *histories[2:])):
            return {}
        probes, histories = probes.where(usable), histories.where(usable)
        found, features = self._ranker.describe(self.model, histories, times[usable])
        hits = _hits(found.offsets, found.items, probes.offsets, probes.tails)
        if np.count_nonzero(hits):
            self._train(features, found.offsets, hits)
        return {}

    def _train(self, features: Array, offsets: Array, hits: Array) -> None:
        inputs, weights = self._ranker.inputs, self._ranker.weights(self.model).copy()
        stored = self.tables["optimiser"].get(ONLY)
        matrix = stored.tails.reshape(-1, inputs) if len(stored.tails) else Optimiser.new(inputs)
        steps = train(weights, Optimiser.of(matrix), int(stored.heads[0]), features, offsets, hits)
        for table, values in (("weights", weights), ("optimiser", matrix)):
            row = Rows(ONLY, np.array([steps]), np.array([0, values.size]), values.reshape(-1))
            self.tables[table].put(row)


@kernel
def _usable(times: Array, offsets: Array, items: Array, ends: Array, entries: Array) -> Array:
    """Not a repeat, and not the rest of a basket: a list is never asked for in the midst of one."""
    usable = np.empty(len(times), np.bool_)
    for user, time in enumerate(times):
        new, later = offsets[user + 1] - offsets[user], True
        for entry in entries[ends[user] : ends[user + 1]]:
            later &= entry.time < time
            new -= entry.id == items[offsets[user]]
        usable[user] = later and new > 0
    return usable


@kernel
def _hits(offsets: Array, candidates: Array, probe_offsets: Array, items: Array) -> Array:
    hits = np.zeros(len(candidates), np.bool_)
    for user in range(len(offsets) - 1):
        for item in items[probe_offsets[user] : probe_offsets[user + 1]]:
            for row in range(offsets[user], offsets[user + 1]):
                hits[row] |= candidates[row] == item
    return hits
