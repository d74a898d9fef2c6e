"""The part of a spout or a bolt that knows Storm: its settings, its peers and its tuples."""

import gc
import json
import logging
from collections.abc import Sequence
from typing import Any

import pybase64
from streamparse import Stream
from streamparse.storm.component import Component

from multilang import STORM_OUTPUT
from multilang.pipes import Pipes
from stormrec.cluster.protocol.messages import Part
from stormrec.cluster.protocol.plan import Address, Plan
from stormrec.cluster.redis.client import Client
from stormrec.cluster.redis.ledger import Ledger
from stormrec.settings import load_settings

SETTINGS_KEY = "stormrec.settings"
"""In the topology's config. Secrets are never among the settings."""


class Peer(Component):
    outputs = (Stream(fields=Part._fields, direct=True),)

    def __init__(self, serializer: str = "json") -> None:
        super().__init__(rdb_signal=None, serializer=serializer)
        self._stock_serializer = self.serializer  # if it were collected, it would close stdin
        self.serializer: Any = Pipes(STORM_OUTPUT)

    def initialize(self, storm_conf: dict[str, Any], context: dict[str, Any]) -> None:
        logging.getLogger("stormrec").setLevel(logging.INFO)
        logging.getLogger("stormrec").addHandler(_ToStormUI(self))
        self.settings = load_settings(json.loads(storm_conf[SETTINGS_KEY]))
        self.plan = Plan(self.settings)
        self.ledger = Ledger(Client(self.settings), owner=storm_conf["storm.id"])
        self.addresses = _addresses(context["task->component"])
        self._task_ids = {address: task_id for task_id, address in self.addresses.items()}
        gc.freeze()

    def emit_part(self, receiver: Address, part: Part, **how: Any) -> None:
        # Only strings and integers survive the way between two workers. Java escapes a "/".
        data = pybase64.b64encode_as_string(part.data, b"-_")
        # Storm casts the task to a Long, and parses a small number as an Integer.
        task = self._task_ids[receiver] + 2**32
        self.emit([part.epoch, part.serial, int(part.last), data], direct_task=task, **how)


def part_of(values: Sequence[Any]) -> Part:
    epoch, serial, last, data = values
    return Part(epoch, serial, bool(last), pybase64.b64decode(data, b"-_", validate=True))


def _addresses(components: dict[str, str]) -> dict[int, Address]:
    addresses: dict[int, Address] = {}
    for task_id in sorted(map(int, components)):
        name = components[str(task_id)]
        addresses[task_id] = Address(name, sum(a.component == name for a in addresses.values()))
    return addresses


class _ToStormUI(logging.Handler):
    def __init__(self, component: Peer) -> None:
        super().__init__(logging.ERROR)
        self._component = component

    def emit(self, record: logging.LogRecord) -> None:
        self._component.send_message({"command": "error", "msg": record.getMessage()})
