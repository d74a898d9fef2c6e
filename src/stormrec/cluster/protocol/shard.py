"""One task's share of a stage: its key groups of the stage's tables, and its mirrors."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from stormrec.cluster.protocol.messages import Checkpoint, Order
from stormrec.cluster.protocol.plan import Address, Plan
from stormrec.cluster.redis.ledger import Ledger
from stormrec.cluster.redis.writer import Writer
from stormrec.columns.index import KEY_GROUPS, distinct, key_groups
from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.stages.stage import Streams
from stormrec.state.checkpoint import Checkpointer
from stormrec.state.model import Model, is_served

_ROWS_AT_ONCE = 4096  # Redis answers no query while it writes


class Shard:
    def __init__(
        self, plan: Plan, address: Address, ledger: Ledger, checkpoint: Checkpoint
    ) -> None:
        self.at: Checkpoint | None = checkpoint
        """The checkpoint that the tables equal, until a batch is applied."""
        self.model = Model(plan.settings)
        self._address, self._groups = address, plan.groups(address)
        self._stage = type(plan.stages[address.component])(plan.settings, self.model)
        self._owned = {name: self.model.tables[name] for name in self._stage.owns}
        self._unpublished: dict[str, list[Array]] = defaultdict(list)
        self._saved = checkpoint.number
        self._only_serves = not (self._owned or plan.out_of(address.component))

        self._checkpointer = Checkpointer(self._owned)
        self._checkpointer.load(ledger.pieces(checkpoint, self._owned, self._groups))
        watched = [name for edge in plan.into(address.component) for name in edge.mirrors]
        mirrors = {name: self.model.tables[name] for name in watched}
        Checkpointer(mirrors).load(ledger.pieces(checkpoint, mirrors, np.full(KEY_GROUPS, True)))
        for table in mirrors.values():
            table.durable = False

    def repair(self, writer: Writer) -> None:
        """Take the served rows back to the checkpoint: the replay may cut its batches otherwise."""
        for name in filter(is_served, self._owned):
            keys = writer.touched(name)
            self._publish(writer, name, [keys[self._groups[key_groups(keys)]]])

    def mirror(self, changes: Iterable[dict[str, Rows]]) -> None:
        for bundle in changes:
            for name, rows in bundle.items():
                self.model.tables[name].put(rows)

    def apply(self, order: Order, streams: Streams) -> tuple[dict[str, Rows], dict[str, Array]]:
        """Returns what the stage gives, and the keys that it changed in each table."""
        self.at = None
        if self._only_serves and not order.publish:
            return {}, {}
        for table in self._owned.values():
            table.changes = []
        given = self._stage.apply(order.batch, streams)
        changed = {}
        for name, table in self._owned.items():
            if table.changes:
                changed[name] = _union([rows.keys for rows in table.changes])
                if is_served(name):
                    self._unpublished[name].append(changed[name])
            table.changes = None
        return given, changed

    def store(self, writer: Writer, order: Order, given: dict[str, Rows]) -> None:
        if order.publish:
            while self._unpublished:
                self._publish(writer, *self._unpublished.popitem())
            if "lists" in given:
                writer.put_lists(given["lists"])
        if order.checkpoint:
            writer.stage(self._address, order.batch.number, self._checkpointer.save())
            self._saved = order.batch.number

    def _publish(self, writer: Writer, name: str, changed: list[Array]) -> None:
        keys = _union(changed)
        for start in range(0, len(keys), _ROWS_AT_ONCE):
            rows = self.model.get(name, keys[start : start + _ROWS_AT_ONCE])
            writer.put(name, rows, self._saved)


def _union(parts: list[Array]) -> Array:
    keys = np.concatenate(parts)
    return keys[distinct(keys)[0]]
