"""Reads Kafka and coordinates the topology, so there is only one task of it.

It sends the first bolt each batch, and every task the opening of each epoch. Once a checkpoint's
batch is acked it commits it. When any tuple fails it replays from the last commit.
"""

import time
from typing import Any

from streamparse import Spout

from multilang.component import Peer
from stormrec.cluster.kafka.log import KafkaLog
from stormrec.cluster.protocol.coordinator import Coordinator
from stormrec.cluster.protocol.messages import Part
from stormrec.cluster.protocol.plan import Address


class EventSpout(Peer, Spout):
    def initialize(self, storm_conf: dict[str, Any], context: dict[str, Any]) -> None:
        super().initialize(storm_conf, context)
        self._coordinator = Coordinator(self.plan, self.ledger, KafkaLog(self.settings), self._send)

    def next_tuple(self) -> None:
        time.sleep(self._coordinator.step())

    def ack(self, ticket: str) -> None:
        self._coordinator.ack(ticket)

    def fail(self, ticket: str) -> None:
        self._coordinator.fail(ticket)

    def deactivate(self) -> None:
        self._coordinator.stand_down()

    def _send(self, receiver: Address, part: Part, ticket: str) -> None:
        self.emit_part(receiver, part, tup_id=ticket)
