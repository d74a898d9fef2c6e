"""Call the stages in order."""

from collections.abc import Iterator, Sequence

from stormrec.events.schema import Events, Kind
from stormrec.settings import Settings
from stormrec.stages.flow import FLOW, batch_limit
from stormrec.stages.refresh import Refresh
from stormrec.stages.stage import Batch, Stage, Streams, run
from stormrec.state.model import Model, events_so_far

_SWEEP_EVERY = 250_000  # events; reads are exact without a sweep, but slower

# Lists are computed when they are asked for, so none is ever stale.
_FLOW = tuple(stage for stage in FLOW if stage is not Refresh)


class Engine:
    def __init__(self, settings: Settings, flow: Sequence[type[Stage]] = _FLOW) -> None:
        self.model, self._flow = Model(settings), flow
        self.number = 0
        """Of the last batch applied."""
        self.torn = False
        """Whether a batch was begun and not finished, which leaves the tables of no use."""
        self.use(settings)

    def use(self, settings: Settings) -> None:
        """Go on under settings that have the same meaning."""
        self._stages = [stage(settings, self.model) for stage in self._flow]
        self.settings = settings

    @property
    def seconds(self) -> dict[str, float]:
        """That each stage has been at work."""
        return {stage.name: stage.seconds for stage in self._stages}

    @property
    def events(self) -> int:
        return events_so_far(self.model)

    def without_forgotten(self, events: Events) -> Events:
        """Leave out what a tombstone would turn away, so that it reaches no log."""
        if self.model.tables["tombstones"].is_new:
            return events
        tombstones = self.model.get("tombstones", events.user.keys()).heads
        buried = tombstones["set"] & (events.time <= tombstones["until"])
        buried &= events.kind == Kind.EVENT
        return events.take((~buried).nonzero()[0]) if buried.any() else events

    def cut(self, events: Events, most: int | None = None) -> Iterator[tuple[Batch, Events]]:
        """The batches that `events` make, to be applied in turn after the last one."""
        number, before, start = self.number, self.events, 0
        while start < events.size:
            size = min(batch_limit(before + start), most or events.size)
            stop = min(start + size, events.size)
            number += 1
            sweep = (before + start) // _SWEEP_EVERY < (before + stop) // _SWEEP_EVERY
            whole = stop - start == events.size
            yield Batch(number, sweep), events if whole else events.cut(start, stop)
            start = stop

    def apply(self, batch: Batch, events: Events | None) -> Streams:
        self.torn = True
        streams = run(self._stages, batch, events)
        self.number = batch.number
        self.torn = False
        return streams
