"""Each item's users, weighted by their strongest action: the denominators of the similarity."""

from stormrec.columns.index import sum_by_key
from stormrec.columns.rows import Rows
from stormrec.stages.stage import Batch, Stage, Streams


class Denominator(Stage):
    name = "denominator"
    takes = ("item_counts",)
    owns = ("denominators",)

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (counts := streams.get("item_counts")) is not None:
            items, changes = sum_by_key(counts.keys, counts.heads)
            table = self.tables["denominators"]
            table.put(Rows.of_heads(items, table.get(items).heads + changes))
        return {}
