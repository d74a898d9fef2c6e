"""The learner's way to the shortlists: it is sent those that its examples need, and no others.

A mirror of them all would be half of the bytes between the bolts, and all in one task's memory.
"""

import numpy as np

from stormrec.columns.index import unique
from stormrec.columns.rows import BYTE, Rows
from stormrec.ranking.candidates import voters_of
from stormrec.settings import Settings
from stormrec.stages.history import History
from stormrec.stages.learner import Learner
from stormrec.stages.similarity import Similarity
from stormrec.stages.stage import Batch, Streams
from stormrec.state.model import BOUND, NEIGHBOUR, Model
from stormrec.state.table import Table


class AskingHistory(History):
    gives = (*History.gives, "voters")  # by item: nothing but its key

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        given = super().apply(batch, streams)
        if "probed" in given:
            # The items of a stranger's first basket vote too.
            items = np.concatenate([voters_of(*given["probed"][2:])[2], streams["probes"].tails])
            given["voters"] = Rows.blank(unique(items), BYTE, BYTE)
        return given


class AnsweringSimilarity(Similarity):
    takes = (*Similarity.takes, "voters")
    gives = ("voters' lists",)  # by item: its shortlist, after the batch before

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        voters = streams.get("voters")
        given = {"voters' lists": self.model.get("shortlists", voters.keys)} if voters else {}
        return super().apply(batch, streams) | given


class AnsweredLearner(Learner):
    takes = (*Learner.takes, "voters' lists")

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self.watches = [table for table in self.watches if table != "shortlists"]

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        self.tables["shortlists"] = shortlists = Table(BOUND, NEIGHBOUR)
        if lists := streams.get("voters' lists"):
            shortlists.put(lists)
        return super().apply(batch, streams)
