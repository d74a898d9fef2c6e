"""The embedded engine behind a `Recommender`."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stormrec.backend import OnChunk, Report
from stormrec.embedded.engine import Engine
from stormrec.events.options import ReadOptions
from stormrec.events.schema import Events, Kind
from stormrec.events.source import read
from stormrec.settings import Settings
from stormrec.state.model import Source


class InMemory:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.engine = settings, Engine(settings)
        self._lock = threading.RLock()

    def ingest(
        self, source: Any, kind: Kind, options: ReadOptions, on_chunk: OnChunk | None
    ) -> Report:
        reading = read(source, arrival=time.time(), kind=kind, options=options)
        report = Report(total=reading.total, columns=reading.mapping)
        for events, rejects in reading:
            report.repeats += self._apply(events)
            report.accepted += events.size
            report.add_rejects(rejects)
            if on_chunk:
                on_chunk(report, events, rejects)
        return report

    def write(self, events: Events) -> None:
        self._apply(events)

    def _apply(self, events: Events) -> int:
        repeats = 0
        with self._lock:
            for batch, part in self.engine.cut(events):
                self.engine.apply(batch, part)
                repeats += batch.repeats
        return repeats

    @contextmanager
    def reading(self) -> Iterator[Source]:
        with self._lock:
            yield self.engine.model

    def status(self) -> dict[str, Any]:
        with self._lock:
            return {"events": self.engine.events, "lag": 0}

    def close(self) -> None:
        pass
