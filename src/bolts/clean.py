"""Each task takes a slice of the batch. Its rejects are in the dead-letter topic before it acks."""

from typing import Any

from bolts.base import StageBolt
from stormrec.cluster.archive.stages import CleanAndCopy
from stormrec.cluster.kafka.client import Client
from stormrec.cluster.kafka.producer import Producer
from stormrec.cluster.kafka.records import to_events
from stormrec.columns.rows import Rows
from stormrec.stages.stage import Streams


class CleanBolt(StageBolt):
    stage = CleanAndCopy

    def initialize(self, storm_conf: dict[str, Any], context: dict[str, Any]) -> None:
        super().initialize(storm_conf, context)
        self._producer = Producer(Client(self.settings))

    def prepare(self, streams: dict[str, Rows]) -> Streams:
        return to_events(streams, self._producer.write_dead_letters)
