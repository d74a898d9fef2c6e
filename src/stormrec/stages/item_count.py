"""How much each item's count of users changes. It is behind history, so a repeat adds nothing."""

import numpy as np

from stormrec.columns.index import distinct, sum_by_key
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.counting import activity
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import ACTIVITY_WIDTH


class ItemCount(Stage):
    name = "item_count"
    takes = ("contacts", "visits")
    gives = (
        "item_counts",  # by item: what to add to its denominator
        "item_activity",  # by item: its activity in this batch alone
    )

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        given = {}
        if (contacts := streams.get("contacts")) is not None and len(contacts.tails):
            given["item_counts"] = Rows.of_heads(*sum_by_key(*_changes(contacts.tails)))
        if (visits := streams.get("visits")) is not None and visits.size:
            firsts, which = distinct(visits.keys)
            rows = np.zeros((len(firsts), ACTIVITY_WIDTH))
            activity.merge(rows, which, activity.rows_of(visits.heads))
            given["item_activity"] = Rows.of_heads(visits.keys[firsts], rows)
        return given


@kernel
def _changes(contacts: Array) -> tuple[Array, Array]:
    items, changes, count = np.empty(len(contacts), np.uint64), np.empty(len(contacts)), 0
    for contact in contacts:
        if contact.before != contact.after:
            items[count], changes[count] = contact.id, np.float64(contact.after) - contact.before
            count += 1
    return items[:count], changes[:count]
