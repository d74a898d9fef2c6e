"""A bolt acks a batch's tuples once it has applied the batch, passed it on and stored it.

Tuples go directly to the task that has their rows' key groups. After any failure each task loads
the last checkpoint, so a replayed batch meets the state that it met the first time.
"""

from typing import Any, ClassVar

from streamparse import Bolt

from multilang.component import Peer, part_of
from stormrec.cluster.protocol.messages import Part
from stormrec.cluster.protocol.plan import Address
from stormrec.cluster.protocol.task import Task
from stormrec.columns.rows import Rows
from stormrec.stages.stage import Stage, Streams


class StageBolt(Peer, Bolt):
    stage: ClassVar[type[Stage]]
    auto_ack = auto_anchor = auto_fail = False

    def initialize(self, storm_conf: dict[str, Any], context: dict[str, Any]) -> None:
        super().initialize(storm_conf, context)
        address = self.addresses[self.task_id]
        self._task = Task(self.plan, address, self.ledger, self, self.prepare)

    def prepare(self, streams: dict[str, Rows]) -> Streams:
        return streams

    def process(self, tup: Any) -> None:
        self._task.receive(self.addresses[tup.task], part_of(tup.values), tup.id)

    def process_tick(self, tup: Any) -> None:
        self.ack(tup)

    def send(self, receiver: Address, part: Part, anchor: str) -> None:
        self.emit_part(receiver, part, anchors=[anchor])

    def _handle_run_exception(self, error: Exception) -> None:
        self.raise_exception(error)  # without the tuple, which holds users' data
