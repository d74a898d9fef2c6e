"""Make a ready list for each user who has just acted."""

from itertools import pairwise

import numpy as np

from stormrec.columns.order import best_first
from stormrec.columns.rows import Rows
from stormrec.ranking.scorers import scorer_for
from stormrec.settings import Settings
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import READY, SCORED, Model

LIST_LENGTH = 20


class Refresh(Stage):
    name = "refresh"
    takes = ("active",)
    gives = ("lists",)  # by user: rows for the table of that name, which only Redis holds

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._scorer = scorer_for(settings)
        self.watches = self._scorer.tables

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (histories := streams.get("active")) is None or not histories.size:
            return {}
        offsets, items, scores, _ = self._scorer.score(self.model, histories, batch.now)
        best = [
            start + best_first(items[start:stop], scores[start:stop], LIST_LENGTH)
            for start, stop in pairwise(offsets.tolist())
        ]
        rows = np.concatenate(best)
        heads, tails = np.empty(histories.size, READY), np.empty(len(rows), SCORED)
        heads["events"], heads["batch"] = histories.heads[:, 0], batch.number
        tails["id"], tails["score"] = items[rows], scores[rows]
        return {"lists": Rows(histories.keys, heads, np.cumsum([0, *map(len, best)]), tails)}
