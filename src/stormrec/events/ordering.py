"""Chunks in any order, merged into chunks in time order without holding them in memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.texts import Texts
from stormrec.events.records import draft_of
from stormrec.events.rules import Chunk
from stormrec.events.schema import Events, Reject
from stormrec.events.shelf import Shelf

CHUNK_ROWS = 100_000
MEMORY_BYTES = 16 << 20  # runs beyond this wait in a temporary file
_MARKS_PER_CHUNK = 1000
NO_EVENTS = draft_of([], np.empty(0, np.uint8), np.empty(0), {})


class Runs:
    """Each chunk sorted by itself. Iterating merges them; ties keep the order of arrival."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._shelf = shelf = Shelf(MEMORY_BYTES)
        with shelf.filling():
            runs = [
                (
                    [shelf.put(column) for column in in_order(events)],
                    [shelf.put(Texts.of(texts)) for texts in zip(*rejects, strict=True)],
                )
                for events, rejects in chunks
            ]
        self._events = [Events._make(take() for take in columns) for columns, _ in runs]
        self._rejects = [[take() for take in fields] for _, fields in runs if fields]

    def __iter__(self) -> Iterator[Chunk]:
        for events, fields in zip_longest(self._merged(), self._rejects):
            rejects = list(map(Reject, *map(Texts.to_list, fields))) if fields else []
            yield events or NO_EVENTS, rejects
            self._shelf.let_go()

    def _merged(self) -> Iterator[Events]:
        starts = [0] * len(self._events)
        for stops in _cuts([run.time for run in self._events]):
            spans = zip(self._events, starts, stops, strict=True)
            if parts := [run.cut(start, stop) for run, start, stop in spans if stop > start]:
                yield in_order(concatenate(parts))
            starts = stops


def in_order(events: Events) -> Events:
    time = events.time
    if len(time) < 2 or not (time[1:] < time[:-1]).any():
        return events
    return events.take(np.argsort(time, kind="stable"))


def concatenate(parts: Sequence[Events]) -> Events:
    if len(parts) == 1:
        return parts[0]
    return Events._make(
        _joined(columns) if isinstance(columns[0], Texts) else np.concatenate(columns)
        for columns in zip(*parts, strict=True)
    )


def _joined(columns: Sequence[Texts]) -> Texts:
    starts = np.cumsum([0, *(len(texts.data) for texts in columns)])
    offsets = [texts.offsets[:-1] + start for texts, start in zip(columns, starts, strict=False)]
    return Texts(
        np.concatenate([texts.data for texts in columns]), np.concatenate([*offsets, starts[-1:]])
    )


def _cuts(times: list[Array]) -> Iterator[list[int]]:
    """Where each chunk ends in each run, found from evenly spaced rows of all the runs."""
    step = max(CHUNK_ROWS // _MARKS_PER_CHUNK, 1)
    marks = sorted(
        (time, run, index * step)
        for run, run_times in enumerate(times)
        for index, time in enumerate(run_times[::step].tolist())
    )
    stride = CHUNK_ROWS // step
    for time, run, row in marks[stride::stride]:
        yield [
            row
            if other == run
            else int(np.searchsorted(its, time, "right" if other < run else "left"))
            for other, its in enumerate(times)
        ]
    yield [len(its) for its in times]
