"""Replace text with keys, and actions with weights. Ids are hashed here and nowhere after."""

from collections.abc import Sequence

import numpy as np

from stormrec.columns.index import distinct
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.columns.texts import Texts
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
        "records",  # by event id: RECORD, and its context, for `context_of`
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
        items = events.item.keys()
        records = _records(
            events.kind, events.user.keys(), items, events.action.keys(), events.session.keys(),
            events.time, events.value, self._actions, self._weights,
        )  # fmt: skip
        firsts = distinct(items)[0]
        firsts = firsts[items[firsts] != 0]  # a request to forget has no item
        given = {
            "records": Rows(events.id.keys(), records, *self._contexts(events.context)),
            "item_names": Rows.of_tails(items[firsts], *events.item.take(firsts)),
        }
        if len(changes := (events.kind == Kind.ITEM).nonzero()[0]):
            given["item_changes"] = Rows.of_tails(items[changes], *events.context.take(changes))
        return given

    def _contexts(self, context: Texts) -> tuple[Array, Array]:
        if not (len(context.data) and self.settings.context_fields):
            return np.zeros_like(context.offsets), np.empty(0, np.uint64)
        texts = fields_texts(context, self.settings.context_fields)
        values = np.column_stack([column.keys() for column in texts])
        given = values.any(axis=1)
        return np.append(0, given.cumsum() * len(texts)), values[given].ravel()


@kernel
def _records(
    kinds: Array, users: Array, items: Array, actions: Array, sessions: Array, times: Array,
    values: Array, known_actions: Array, weights: Array,
) -> Array:  # fmt: skip
    records = np.empty(len(kinds), RECORD)
    for row in range(len(kinds)):
        record, known = records[row], 0
        while known < len(known_actions) and known_actions[known] != actions[row]:
            known += 1
        record.user, record.item = users[row], items[row]
        record.action, record.session = actions[row], sessions[row]
        record.time, record.value, record.kind = times[row], values[row], kinds[row]
        record.row = row
        record.weight = weights[known] if kinds[row] == Kind.EVENT else 0
    return records
