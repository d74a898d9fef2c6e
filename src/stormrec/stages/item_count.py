"""How much each item's count of users changes. It is behind history, so a repeat adds nothing."""

import numpy as np

from stormrec.columns.index import distinct
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.counting.activity import sum_visits
from stormrec.stages.stage import Batch, Stage, Streams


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
            given["item_counts"] = Rows.of_heads(*_changes(contacts.tails))
        if (visits := streams.get("visits")) is not None and visits.size:
            given["item_activity"] = Rows.of_heads(*sum_visits(visits.keys, visits.heads))
        return given


@kernel
def _changes(contacts: Array) -> tuple[Array, Array]:
    """The distinct items whose contacts changed, and by how much in all."""
    items, changes, count = np.empty(len(contacts), np.uint64), np.empty(len(contacts)), 0
    for contact in contacts:
        items[count], changes[count] = contact.id, np.float64(contact.after) - contact.before
        count += contact.before != contact.after
    firsts, which = distinct(items[:count])
    found, sums = np.empty(len(firsts), np.uint64), np.zeros(len(firsts))
    for row, index in enumerate(which):
        found[index] = items[row]
        sums[index] += changes[row]
    return found, sums
