"""Call the stages in order."""

from collections.abc import Iterator
from typing import Any

from stormrec.events.schema import Events
from stormrec.settings import Settings
from stormrec.stages.flow import FLOW, batch_limit
from stormrec.stages.refresh import Refresh
from stormrec.stages.stage import Batch
from stormrec.state.model import ONLY, Model

_SWEEP_EVERY = 250_000  # events; reads are exact without a sweep, but slower


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.model = Model(settings)
        self.number = 0
        """Of the last batch applied."""
        # Lists are computed when they are asked for, so none is ever stale.
        self._stages = [stage(settings, self.model) for stage in FLOW if stage is not Refresh]

    @property
    def events(self) -> int:
        return int(self.model.get("clock", ONLY).heads[0]["events"])

    def cut(self, events: Events) -> Iterator[tuple[Batch, Events]]:
        """The batches that `events` make, to be applied in turn after the last one."""
        number, before, start = self.number, self.events, 0
        while start < events.size:
            stop = min(start + batch_limit(before + start), events.size)
            number += 1
            sweep = (before + start) // _SWEEP_EVERY < (before + stop) // _SWEEP_EVERY
            whole = stop - start == events.size
            yield Batch(number, sweep), events if whole else events.cut(start, stop)
            start = stop

    def apply(self, batch: Batch, events: Events | None) -> None:
        streams: dict[str, Any] = {"events": events}
        for stage in self._stages:
            streams.update(stage.apply(batch, streams))
        self.number = batch.number
