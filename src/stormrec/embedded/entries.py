"""An entry of the log: consecutive batches, kept together because they compress better so."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import zstandard

from stormrec.columns.codec import pack, unpack
from stormrec.columns.index import among
from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.columns.texts import Texts
from stormrec.events.ordering import concatenate
from stormrec.events.schema import Events
from stormrec.stages.stage import Batch


class Entry(NamedTuple):
    first: int  # the number of its first batch
    sizes: list[int]
    sweeps: list[bool]
    events: Events
    tombstones: Rows | None = None  # all that is kept of requests to forget

    @classmethod
    def of(cls, batches: Sequence[tuple[Batch, Events]], events: Events) -> "Entry":
        sizes = [part.size for _, part in batches]
        return cls(batches[0][0].number, sizes, [batch.sweep for batch, _ in batches], events)

    @classmethod
    def join(cls, entries: Sequence["Entry"]) -> "Entry":
        """Consecutive entries that have no tombstones."""
        sizes = [size for entry in entries for size in entry.sizes]
        sweeps = [sweep for entry in entries for sweep in entry.sweeps]
        return cls(entries[0].first, sizes, sweeps, concatenate([e.events for e in entries]))

    @property
    def last(self) -> int:
        return self.first + len(self.sizes) - 1

    def batches(self, after: int) -> Iterator[tuple[Batch, Events]]:
        start = 0
        for number, (size, sweep) in enumerate(
            zip(self.sizes, self.sweeps, strict=True), self.first
        ):
            if number > after:
                yield Batch(number, sweep), self.events.cut(start, start + size)
            start += size

    def without(self, users: Array) -> "Entry":
        """The entry itself if none of `users` is in it."""
        kept = (~among(self.events.user.keys(), users)).nonzero()[0]
        if len(kept) == self.events.size:
            return self
        sizes = np.diff(kept.searchsorted(np.cumsum([0, *self.sizes])))
        return self._replace(sizes=sizes.tolist(), events=self.events.take(kept))

    def to_bytes(self) -> bytes:
        events = _with_offsets(self.events, _to_lengths)
        return zstandard.compress(pack(self._replace(events=events)), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Entry":
        entry = unpack(zstandard.decompress(data), cls)
        return entry._replace(events=_with_offsets(entry.events, _to_offsets))


def _with_offsets(events: Events, change: Any) -> Events:
    return Events._make(
        Texts(column.data, change(column.offsets)) if isinstance(column, Texts) else column
        for column in events
    )


def _to_lengths(offsets: Array) -> Array:
    """Lengths repeat, and so compress to almost nothing."""
    return (offsets[1:] - offsets[:-1]).astype(np.uint32)


def _to_offsets(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(dtype=np.int64, out=offsets[1:])
    return offsets
