"""Each user's items in order of first contact, with the strongest action on each."""

import numpy as np

from stormrec.columns.index import group, probe, slots_for
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.stages.records import CONTACT
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import ENTRY

_MOST_ACTIVE = 128  # lists refreshed for a batch; any other is computed when it is asked for


class History(Stage):
    name = "history"
    takes = ("touches",)
    gives = (
        "contacts",  # by user: CONTACTs for what changed, amid the window that it pairs with
        "active",  # by user: the histories of the users who acted last
    )
    owns = ("histories",)

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        contacts, given = [], {}
        if batch.forgotten:
            contacts.append(self._withdraw(np.array(batch.forgotten, np.uint64)))
        if (touches := streams.get("touches")) is not None and touches.size:
            histories, changed = self._append(touches)
            contacts.append(changed)
            given["active"] = histories.cut(max(histories.size - _MOST_ACTIVE, 0), histories.size)
        if contacts:
            given["contacts"] = Rows.concat(contacts)
        return given

    def _append(self, touches: Rows) -> tuple[Rows, Rows]:
        users, offsets, rows = group(touches.keys)
        old, similarity = self.tables["histories"].get(users), self.settings.similarity
        entries, entry_offsets, contacts, contact_offsets = _append(
            old.heads, old.offsets, old.tails, offsets, rows, touches.heads,
            similarity.window, similarity.weighted, self.settings.history.limit,
        )  # fmt: skip
        histories = Rows(users, old.heads, entry_offsets, entries)
        self.tables["histories"].put(histories)
        return histories, Rows.of_tails(users, contacts, contact_offsets)

    def _withdraw(self, users: Array) -> Rows:
        histories = self.tables["histories"].get(users)
        histories = histories.where(histories.lengths > 0)
        self.tables["histories"].delete(histories.keys)
        weights, contacts = histories.tails["weight"], np.zeros(len(histories.tails), CONTACT)
        contacts["id"] = histories.tails["id"]
        contacts["before"] = weights if self.settings.similarity.weighted else weights > 0
        return Rows.of_tails(histories.keys, contacts, histories.offsets)


@kernel
def _append(
    events: Array, old_offsets: Array, old: Array, offsets: Array, rows: Array, touches: Array,
    window: int, weighted: bool, limit: int,
) -> tuple[Array, Array, Array, Array]:  # fmt: skip
    """Returns the users' new entries and their contacts, each with offsets. Adds to `events`."""
    most = len(old) + len(touches)
    entries, entry_offsets = np.empty(most, ENTRY), np.zeros_like(offsets)
    contacts, contact_offsets = np.empty(most, CONTACT), np.zeros_like(offsets)
    items, before = np.empty(most, np.uint64), np.empty(most, np.float32)
    all_slots = np.empty(slots_for(most), np.int32)
    for user in range(len(events)):
        own, count = entries[entry_offsets[user] :], old_offsets[user + 1] - old_offsets[user]
        events[user] += offsets[user + 1] - offsets[user]
        slots = all_slots[: slots_for(count + offsets[user + 1] - offsets[user])]
        slots[:] = 0
        for at in range(count):
            own[at] = old[old_offsets[user] + at]
            items[at], before[at] = own[at].id, own[at].weight
            slots[probe(slots, items, items[at])] = at + 1

        first, last = most, -1  # the places whose weight rose
        for row in rows[offsets[user] : offsets[user + 1]]:
            touch = touches[row]
            slot = probe(slots, items, touch.id)
            if not slots[slot]:
                entry, items[count], before[count] = own[count], touch.id, 0
                entry.id, entry.time, entry.weight, entry.blocked = touch.id, touch.time, 0, 0
                count += 1
                slots[slot] = count
            at = slots[slot] - 1
            own[at].time = max(own[at].time, touch.time)
            own[at].blocked |= touch.weight < 0
            if touch.weight > own[at].weight:
                own[at].weight, first, last = touch.weight, min(first, at), max(last, at)

        end = contact_offsets[user]
        for at in range(max(first - window, 0), min(last + window + 1, count) if last >= 0 else 0):
            contact = contacts[end]
            contact.id, contact.before, contact.after = items[at], before[at], own[at].weight
            if not weighted:
                contact.before, contact.after = contact.before > 0, contact.after > 0
            end += 1
        contact_offsets[user + 1] = end

        if count > limit:
            for at in range(limit):
                own[at] = own[count - limit + at]
        entry_offsets[user + 1] = entry_offsets[user] + min(count, limit)
    return entries[: entry_offsets[-1]], entry_offsets, contacts[:end], contact_offsets
