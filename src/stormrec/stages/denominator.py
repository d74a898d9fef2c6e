"""Each item's users: by weight, as the similarity's denominator, and over time, for the ranker."""

from stormrec.columns.index import distinct, sum_by_key
from stormrec.columns.rows import Rows
from stormrec.counting import activity
from stormrec.stages.stage import Batch, Stage, Streams


class Denominator(Stage):
    name = "denominator"
    takes = ("item_counts", "item_activity")
    owns = ("denominators", "activity")

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (counts := streams.get("item_counts")) is not None:
            items, changes = sum_by_key(counts.keys, counts.heads)
            table = self.tables["denominators"]
            table.put(Rows.of_heads(items, table.get(items).heads + changes))
        if (parts := streams.get("item_activity")) is not None:
            firsts, which = distinct(parts.keys)
            rows = self.tables["activity"].get(parts.keys[firsts])
            activity.merge(rows.heads, which, parts.heads)
            self.tables["activity"].put(rows)
        return {}
