"""Each item's users: by weight, as the similarity's denominator, and over time, for the ranker."""

import numpy as np

from stormrec.columns.index import distinct, sum_by_key
from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.counting import activity
from stormrec.counting.decay import TIME
from stormrec.counting.tops import levels_of_users
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import ONLY


class Denominator(Stage):
    name = "denominator"
    takes = ("item_counts", "item_activity")
    gives = (
        "levels/users",  # see `levels_of_users`
        "expired_items",  # one row, for the overall scope, with the items as its tail
    )
    owns = ("denominators", "activity")

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        table, given = self.tables["denominators"], {}
        if batch.fade < 1:
            for rows in table.scan():
                table.put(rows._replace(heads=rows.heads * batch.fade))
        if (counts := streams.get("item_counts")) is not None:
            items, changes = sum_by_key(counts.keys, counts.heads)
            table.put(Rows.of_heads(items, np.maximum(table.get(items).heads + changes, 0)))
        if (parts := streams.get("item_activity")) is not None:
            firsts, which = distinct(parts.keys)
            rows = self.tables["activity"].get(parts.keys[firsts])
            activity.merge(rows.heads, which, parts.heads)
            self.tables["activity"].put(rows)
            given["levels/users"] = levels_of_users(rows)
        if batch.idle_since is not None:
            dead = self._expire(batch.idle_since)
            given["expired_items"] = Rows.of_tails(ONLY, dead, np.array([0, len(dead)]))
        return given

    def _expire(self, idle_since: float) -> Array:
        dead = self.tables["activity"].delete_where(lambda rows: rows.heads[:, TIME] < idle_since)
        self.tables["denominators"].delete(dead)
        return dead
