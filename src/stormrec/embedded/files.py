"""Know files by their content, so that each row counts once however often a file is ingested."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stormrec.columns.texts import scramble
from stormrec.events.files.opening import opened
from stormrec.events.options import ReadOptions
from stormrec.events.ordering import Runs
from stormrec.events.rules import Chunk
from stormrec.events.source import Reading, read

_BLOCK = 1 << 20


class KnownFile(NamedTuple):
    path: bytes  # a digest of it
    size: int  # unpacked, like the digest
    digest: bytes
    rows: int
    mark: int  # of the events that the rows gave; see `_mark`
    closed: bool  # whether the last row is sure to be complete


class _Bytes(NamedTuple):
    size: int
    digest: bytes
    ends_line: bool
    begins_as: KnownFile | None  # the longest such file


def paths_in(source: Any) -> list[str]:
    """The source's paths, if it is nothing but paths."""
    entries = [source] if isinstance(source, str | os.PathLike) else source
    if isinstance(entries, list | tuple) and all(isinstance(e, str | os.PathLike) for e in entries):
        return [os.fsdecode(entry) for entry in entries]
    return []


class NewRows:
    """The rows of some files that are not among those of `known` files."""

    def __init__(
        self, paths: Sequence[str], known: list[KnownFile], arrival: float, options: ReadOptions
    ) -> None:
        self.files: list[KnownFile] = []
        """To be known from now on."""
        self.notes: list[str] = []
        self._known, self._arrival = known, arrival
        self._read = partial(read, arrival=arrival, options=options)
        self.reading = self._merged(paths) if len(paths) > 1 else self._rest_of(paths[0])

    def _merged(self, paths: Sequence[str]) -> Reading:
        mapping: dict[str, str] = {}
        totals = []

        def chunks() -> Iterator[Chunk]:
            for reading in map(self._rest_of, paths):
                mapping.update(reading.mapping | mapping)
                totals.append(reading.total)
                yield from reading

        return Reading(Runs(chunks()), mapping, sum(totals), sum(totals))

    def _rest_of(self, path: str) -> Reading:
        file = Path(path).expanduser()
        if path == "-" or not os.path.isfile(file):  # noqa: PTH113 (`read` explains any error)
            return self._read(path)  # a pipe cannot be read twice
        known, size = [*self._known, *self.files], file.stat().st_size
        content = _scan(path, known)
        if content.begins_as and content.begins_as.size == content.size:
            self.notes.append(f"Skipped {path}: the store already has a file with this content.")
            return Reading([], {}, 0, 0)
        name = hashlib.sha256(os.fsencode(file.resolve())).digest()
        namesake = next((old for old in reversed(known) if old.path == name), None)
        reading, mark = self._go_on(path, content.begins_as, namesake)
        if mark:  # a file that gave nothing may be tried again, with other options
            closed = content.ends_line and size == file.stat().st_size
            self.files.append(KnownFile(name, *content[:2], reading.rows, mark, closed))
        return reading

    def _go_on(
        self, path: str, start: KnownFile | None, namesake: KnownFile | None
    ) -> tuple[Reading, int]:
        """The new rows, and the mark of the whole file."""
        if start and start.closed and (not namesake or namesake.rows <= start.rows):
            rest = self._skipping(path, start.rows)
            return rest, (start.mark + _mark(rest, self._arrival)) % 2**64
        whole = self._read(path)
        mark = _mark(whole, self._arrival)
        # Parquet and the like grow by being written anew. And a last row that was cut short
        # and rejected has to be read again.
        for old in sorted(filter(None, {start, namesake}), key=lambda old: -old.rows):
            for skip in (old.rows, old.rows - 1) if old.rows <= whole.rows else ():
                rest = self._read(path, skip=skip)
                if (mark - _mark(rest, self._arrival)) % 2**64 == old.mark:
                    self._note_skipped(path, skip)
                    return rest, mark
        if start:
            self.notes.append(f"{path}: row {start.rows:,} was cut short before, and counted so.")
            return self._skipping(path, start.rows), mark
        if namesake:
            self.notes.append(f"{path} does not begin as it did before, so all of it was read.")
        return whole, mark

    def _skipping(self, path: str, rows: int) -> Reading:
        self._note_skipped(path, rows)
        return self._read(path, skip=rows)

    def _note_skipped(self, path: str, rows: int) -> None:
        self.notes.append(f"{path}: the store has it up to row {rows:,}, and went on from there.")


def _scan(path: str, known: Sequence[KnownFile]) -> _Bytes:
    """Digest the file, looking out at each known file's size for that file's digest."""
    by_digest = {file.digest: file for file in known}
    stops = sorted({file.size for file in known}, reverse=True)
    digest, size, ends_line, begins_as = hashlib.sha256(), 0, False, None
    with opened(path, path) as file:
        while block := file.read(min(stops[-1] - size, _BLOCK) if stops else _BLOCK):
            digest.update(block)
            size, ends_line = size + len(block), block.endswith(b"\n")
            if stops and size == stops[-1]:
                begins_as = by_digest.get(digest.digest(), begins_as)
                stops.pop()
    return _Bytes(size, digest.digest(), ends_line, begins_as)


def _mark(reading: Reading, arrival: float) -> int:
    """A sum over the events: it depends neither on their order nor on how they were written."""
    total = 0
    for events, _ in reading:
        times = np.where(events.time == arrival, 0.0, events.time).view(np.uint64)
        texts = [column.keys() for column in (events.user, events.item, events.action, events.id)]
        hashes = np.zeros(events.size, np.uint64)
        for column in (*texts, times, events.value.view(np.uint64)):
            hashes = scramble(hashes + column)
        total += int(hashes.sum())
    return total % 2**64
