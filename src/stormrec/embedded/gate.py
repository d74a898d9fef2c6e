"""Which records would count, without learning from them."""

from stormrec.embedded.engine import Engine
from stormrec.events.schema import Events
from stormrec.settings import Settings
from stormrec.stages.admit import Admit
from stormrec.stages.clean import Clean
from stormrec.stages.stage import Batch


class Gate:
    def __init__(self, settings: Settings) -> None:
        self._engine = Engine(settings, flow=(Clean, Admit))

    def admit(self, events: Events) -> Events:
        """Without the duplicates, of each other or of those that it was given before."""
        counted = self._engine.apply(Batch(self._engine.number + 1), events).get("counted")
        return events.take(counted.tails.nonzero()[0]) if counted else events
