"""Replace text with keys, and actions with weights. Ids are hashed here and nowhere after."""

from collections.abc import Sequence

import numpy as np

from stormrec.columns.index import distinct
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.columns.texts import Texts, key_between, take_runs
from stormrec.events.context import fields_texts
from stormrec.events.schema import Events, Kind
from stormrec.settings import Settings
from stormrec.stages.records import RECORD
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import Model


class Clean(Stage):
    name = "clean"
    takes = ("events",)
    gives: Sequence[str] = (
        "records",  # by event id: RECORD, and its context
        "item_names",  # by item: its id as text
        "item_changes",  # by item: the JSON of each catalogue change among `records`
    )

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._actions = Texts.of(settings.actions).keys()
        # The last weight, a click's, is for unknown actions.
        self._weights = np.array([*settings.actions.values(), settings.actions["click"]])

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        events: Events | None = streams.get("events")
        if events is None or not events.size:
            return {}
        ids, records, items, names, offsets = _clean(
            events.kind, events.time, events.value, self._actions, self._weights,
            *events.user, *events.item, *events.action, *events.id, *events.session,
        )  # fmt: skip
        given = {
            "records": Rows(ids, records, *self._contexts(events.context)),
            "item_names": Rows.of_tails(items, names, offsets),
        }
        if np.count_nonzero(events.kind) and len(rows := (events.kind == Kind.ITEM).nonzero()[0]):
            given["item_changes"] = Rows.of_tails(records["item"][rows], *events.context.take(rows))
        return given

    def _contexts(self, context: Texts) -> tuple[Array, Array]:
        if not (len(context.data) and self.settings.context_fields):
            return np.zeros(len(context.offsets), np.int64), np.empty(0, np.uint64)
        texts = fields_texts(context, self.settings.context_fields)
        values = np.column_stack([column.keys() for column in texts])
        given = values.any(axis=1)
        return np.append(0, given.cumsum() * len(texts)), values[given].ravel()


@kernel
def _clean(
    kinds: Array, times: Array, values: Array, known_actions: Array, weights: Array,
    user: Array, user_ends: Array, item: Array, item_ends: Array,
    action: Array, action_ends: Array, id: Array, id_ends: Array,
    session: Array, session_ends: Array,
) -> tuple[Array, ...]:  # fmt: skip
    """The events' ids and RECORDs; and the distinct items, with their text and its offsets."""
    records, known = np.empty(len(kinds), RECORD), len(known_actions)
    ids, items = np.empty(len(kinds), np.uint64), np.empty(len(kinds), np.uint64)
    for row in range(len(kinds)):
        record = records[row]
        ids[row] = key_between(id, id_ends[row], id_ends[row + 1])
        record.item = items[row] = key_between(item, item_ends[row], item_ends[row + 1])
        record.user = key_between(user, user_ends[row], user_ends[row + 1])
        record.action = key_between(action, action_ends[row], action_ends[row + 1])
        record.session = key_between(session, session_ends[row], session_ends[row + 1])
        record.time, record.value, record.kind = times[row], values[row], kinds[row]
        if not row or record.action != records[row - 1].action:
            known = 0
            while known < len(known_actions) and known_actions[known] != record.action:
                known += 1
        record.weight = weights[known] if kinds[row] == Kind.EVENT else 0
        record.row = row
    firsts, count = distinct(items)[0], 0
    for row in firsts:
        firsts[count], items[count] = row, items[row]
        count += items[count] != 0  # a request to forget has no item
    names, offsets = take_runs(item, 1, item_ends, firsts[:count])
    return ids, records, items[:count], names, offsets
