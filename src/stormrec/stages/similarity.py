"""Add to the numerators, and keep each item's shortlist of neighbours."""

from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.ranking.shortlist import Shortlists
from stormrec.settings import Settings
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import Model

_ROWS_AT_ONCE = 256  # so that a part's pairs stay in the processor's cache


class Similarity(Stage):
    name = "similarity"
    takes = ("pair_sums",)
    owns = ("numerators", "shortlists")
    watches = ("denominators",)

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._shortlists = Shortlists(settings.similarity)
        self._table = self.tables["shortlists"]

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (increments := streams.get("pair_sums")) is not None:
            for part in increments.parts(_ROWS_AT_ONCE):
                self._add(part, may_fall=bool(batch.forgotten))
        if batch.sweep or batch.forgotten:
            self._sweep(distrust=bool(batch.forgotten))
        return {}

    def _add(self, increments: Rows, may_fall: bool) -> None:
        sums = self.model.numerators.add(increments)
        if may_fall:
            self._rescan(sums.keys)
            return
        lists, unproven = self._shortlists.revise(self.model, self._table.get(sums.keys), sums)
        self._table.put(lists)
        self._rescan(lists.keys[unproven])

    def _sweep(self, distrust: bool) -> None:
        """Lists also change when only their neighbours gain users, or lose them."""
        for lists in self._table.scan(_ROWS_AT_ONCE):
            bounded = lists.where(lists.heads["closeness"] > 0)  # the others hold all their pairs
            if distrust:  # a neighbour that lost users may have risen above the bound
                self._rescan(bounded.keys)
            else:
                self._rescan(bounded.keys[self._shortlists.revise(self.model, bounded)[1]])

    def _rescan(self, items: Array) -> None:
        if len(items):
            self._table.put(self._shortlists.rescan(self.model, items))
