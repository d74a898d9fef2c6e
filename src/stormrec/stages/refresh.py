"""Make a ready list for each user who has just acted."""

import numpy as np

from stormrec.columns.rows import Rows
from stormrec.ranking.lists import Lister
from stormrec.settings import Settings
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import READY, Model

LIST_LENGTH = 20


class Refresh(Stage):
    name = "refresh"
    takes = ("active",)
    gives = ("lists",)  # by user: rows for the table of that name, which only Redis holds

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._lister = Lister(settings)
        self.watches = self._lister.tables

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (histories := streams.get("active")) is None or not histories.size:
            return {}
        lists = [
            self._lister.rank(self.model, histories.tail(row), batch.now, LIST_LENGTH)
            for row in range(histories.size)
        ]
        heads = np.empty(histories.size, READY)
        heads["events"], heads["batch"] = histories.heads, batch.number
        offsets = np.cumsum([0, *map(len, lists)])
        return {"lists": Rows(histories.keys, heads, offsets, np.concatenate(lists))}
