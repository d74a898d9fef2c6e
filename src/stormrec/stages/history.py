"""Each user's items in order of first contact, with the strongest action on each."""

import numpy as np

from stormrec.columns.index import group, probe, rows_of, slots_for
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.counting.activity import SESSION_GAP
from stormrec.stages.records import CONTACT, VISIT, context_of
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import ENTRY

_MOST_ACTIVE = 64  # lists refreshed for a batch; any other is computed when it is asked for


class History(Stage):
    name = "history"
    takes = ("touches", "probes")
    gives = (
        "contacts",  # by user: CONTACTs for what changed, amid the window that it pairs with
        "visits",  # by item: a VISIT for each action of interest
        "probed",  # by a probe's number: its user's history just before it
        "active",  # by user: the histories of the users who acted last
    )
    owns = ("histories",)

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        contacts, given = [], {}
        if batch.forgotten:
            contacts.append(self._withdraw(np.array(batch.forgotten, np.uint64)))
        if (touches := streams.get("touches")) is not None and touches.size:
            users, offsets, rows = group(touches.keys)
            if (probes := streams.get("probes")) is not None:
                before = _before(offsets, rows, rows_of(probes.keys, users), probes.heads)
                probed = self._extended(probes.keys, *before, touches)[0]
                given["probed"] = probed._replace(keys=probes.heads["number"].astype(np.uint64))
            histories, changed, given["visits"] = self._extended(users, offsets, rows, touches)
            self.tables["histories"].put(histories)
            contacts.append(changed)
            given["active"] = histories.cut(max(histories.size - _MOST_ACTIVE, 0), histories.size)
        if contacts:
            given["contacts"] = Rows.concat(contacts)
        return given

    def _extended(
        self, users: Array, offsets: Array, rows: Array, touches: Rows
    ) -> tuple[Rows, Rows, Rows]:
        """The users' histories with their `rows` of `touches` added; the contacts; the visits."""
        old, similarity = self.tables["histories"].get(users), self.settings.similarity
        entries, entry_offsets, contacts, contact_offsets, visited, visits = _append(
            old.heads, old.offsets, old.tails, offsets, rows, touches.heads,
            similarity.window, similarity.weighted, self.settings.history.limit,
        )  # fmt: skip
        if len(touches.tails):
            context = context_of(touches, len(self.settings.context_fields))
            _remember(old.heads, offsets, rows, context)
        histories = Rows(users, old.heads, entry_offsets, entries)
        changed = Rows.of_tails(users, contacts, contact_offsets)
        return histories, changed, Rows.of_heads(visited, visits)

    def _withdraw(self, users: Array) -> Rows:
        histories = self.tables["histories"].get(users)
        histories = histories.where(histories.lengths > 0)
        self.tables["histories"].delete(histories.keys)
        weights, contacts = histories.tails["weight"], np.zeros(len(histories.tails), CONTACT)
        contacts["id"] = histories.tails["id"]
        contacts["before"] = weights if self.settings.similarity.weighted else weights > 0
        return Rows.of_tails(histories.keys, contacts, histories.offsets)


@kernel
def _before(offsets: Array, rows: Array, users: Array, probes: Array) -> tuple[Array, Array]:
    """For each probe, the rows of its user's earlier touches."""
    ends = np.zeros(len(probes) + 1, np.int64)
    for index, one in enumerate(probes):
        ends[index + 1] = ends[index] + one.earlier
    earlier = np.empty(ends[-1], np.int64)
    for index, one in enumerate(probes):
        for step in range(one.earlier):
            earlier[ends[index] + step] = rows[offsets[users[index]] + step]
    return ends, earlier


@kernel
def _remember(heads: Array, offsets: Array, rows: Array, context: Array) -> None:
    for user in range(len(heads)):
        for row in rows[offsets[user] : offsets[user + 1]]:
            for field in range(len(context)):
                if context[field, row]:
                    heads[user, 1 + field] = context[field, row]


@kernel
def _append(
    heads: Array, old_offsets: Array, old: Array, offsets: Array, rows: Array, touches: Array,
    window: int, weighted: bool, limit: int,
) -> tuple[Array, ...]:  # fmt: skip
    """Returns new entries and contacts, each with offsets, and visits. Counts in `heads`."""
    most = len(old) + len(rows)
    entries, entry_offsets = np.empty(most, ENTRY), np.zeros_like(offsets)
    contacts, contact_offsets = np.empty(most, CONTACT), np.zeros_like(offsets)
    items, before = np.empty(most, np.uint64), np.empty(most, np.float32)
    visited, visits = np.empty(len(rows), np.uint64), np.empty(len(rows), VISIT)
    visit_count, all_slots = 0, np.empty(slots_for(most), np.int32)
    for user in range(len(heads)):
        own, count = entries[entry_offsets[user] :], old_offsets[user + 1] - old_offsets[user]
        heads[user, 0] += np.uint64(offsets[user + 1] - offsets[user])
        slots = all_slots[: slots_for(count + offsets[user + 1] - offsets[user])]
        slots[:], latest = 0, -np.inf
        for at in range(count):
            own[at] = old[old_offsets[user] + at]
            items[at], before[at] = own[at].id, own[at].weight
            slots[probe(slots, items, items[at])] = at + 1
            latest = max(latest, own[at].time)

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
            if touch.weight > 0:
                visit, visited[visit_count] = visits[visit_count], touch.id
                visit.time, visit.first = touch.time, own[at].weight == 0
                visit.browsing = touch.time - latest < SESSION_GAP
                visit_count += 1
            latest = max(latest, touch.time)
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
    entries, contacts = entries[: entry_offsets[-1]], contacts[: contact_offsets[-1]]
    visited, visits = visited[:visit_count], visits[:visit_count]
    return entries, entry_offsets, contacts, contact_offsets, visited, visits
