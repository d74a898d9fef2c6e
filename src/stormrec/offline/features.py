"""Each event of a log with its counters as they stood just before it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from stormrec.columns.threads import ahead
from stormrec.counting.features import Features
from stormrec.embedded.engine import Engine
from stormrec.errors import InputError
from stormrec.events.frames import to_frame
from stormrec.events.schema import Events
from stormrec.offline.output import replacing
from stormrec.serving.counter_frames import columns_of
from stormrec.settings import Settings
from stormrec.stages.admit import Admit
from stormrec.stages.catalogue import Catalogue
from stormrec.stages.clean import Clean
from stormrec.stages.stage import Batch

_EVENTS_AT_ONCE = 50_000  # so that they stay in the processor's cache


class FeatureLog:
    """Runs the stages that decide what counts, and then reads each counter before adding to it."""

    def __init__(self, settings: Settings, names: Sequence[str] = ()) -> None:
        features = Features(settings)
        scoped = {name for name, within in settings.top_lists.items() if within}
        self._features = features.named(names or [name for name in features if name not in scoped])
        self._counters = {counter for feature in self._features for counter in feature.counters}
        self._engine = Engine(settings, flow=(Clean, Admit))
        self._catalogue = Catalogue(settings, self._engine.model)

    def describe(self, events: Events) -> pl.DataFrame | None:
        """The events that count, with their features. Takes catalogue changes too."""
        batch = Batch(0)
        if (joined := self._catalogue.join(self._engine.apply(batch, events))) is None:
            return None
        values = {}
        for counter in self._counters:
            table = self._engine.model.tables[counter.table]
            values[counter.name] = counter.read_and_add(table, *joined)
            if batch.tidy:
                counter.drop_faded(table, batch.now)
        frame = to_frame(events).drop("kind")
        counted = frame if len(joined[0]) == events.size else frame[joined[0]["row"]]
        return counted.with_columns(columns_of(self._features, values))

    def write(self, chunks: Iterable[Events], path: Path) -> int:
        """As Parquet, a chunk at a time. Returns how many events counted."""
        parts = (part for events in chunks for part in _parts(events))
        frames = (frame for frame in map(self.describe, parts) if frame is not None)
        if (first := next((frame for frame in frames if frame.height), None)) is None:
            raise InputError("The log has no events, so there are no features to write.")
        whole = register_io_source(lambda *_: chain([first], ahead(frames)), schema=first.schema)
        with replacing(path) as draft:
            whole.sink_parquet(draft, compression="lz4")
        return self._engine.events


def _parts(events: Events) -> Iterator[Events]:
    for start in range(0, events.size, _EVENTS_AT_ONCE):
        yield events.cut(start, start + _EVENTS_AT_ONCE)
