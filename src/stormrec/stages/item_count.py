"""How much each item's count of users changes. It is behind history, so a repeat adds nothing."""

import numpy as np

from stormrec.columns.index import sum_by_key
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.stages.stage import Batch, Stage, Streams


class ItemCount(Stage):
    name = "item_count"
    takes = ("contacts",)
    gives = ("item_counts",)  # by item: what to add to its denominator

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        if (contacts := streams.get("contacts")) is None or not len(contacts.tails):
            return {}
        return {"item_counts": Rows.of_heads(*sum_by_key(*_changes(contacts.tails)))}


@kernel
def _changes(contacts: Array) -> tuple[Array, Array]:
    items, changes, count = np.empty(len(contacts), np.uint64), np.empty(len(contacts)), 0
    for contact in contacts:
        if contact.before != contact.after:
            items[count], changes[count] = contact.id, np.float64(contact.after) - contact.before
            count += 1
    return items[:count], changes[:count]
