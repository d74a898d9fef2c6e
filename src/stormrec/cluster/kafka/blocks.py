"""Fetching Kafka's record batches whole, and taking them apart in a kernel.

kafka-python makes several objects for each record, which would make the spout, a single task, the
slowest part of the topology. It still checks sums, decompresses and drops aborted transactions.
"""

import time
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError, UnsupportedVersionError

from stormrec.cluster.kafka.records import KIND_HEADER, ORIGIN, kind_of
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.memory import copy_bytes
from stormrec.columns.rows import Rows
from stormrec.columns.texts import Texts

_KIND_HEADER = Texts.of([KIND_HEADER]).data


class Block(NamedTuple):
    """A record batch of format 2."""

    records: int
    first_offset: int
    time: int  # in milliseconds
    relative: bool  # whether each record adds its own to `time`
    data: bytes


def fetch_blocks(consumer: Any) -> None:
    """From now on each record that `consumer` polls has a `Block` for its value."""
    consumer._fetcher.PartitionRecords = _PartitionBlocks


def block_of(batch: Any) -> Block:
    batch._maybe_uncompress()
    relative = batch.timestamp_type != batch.LOG_APPEND_TIME
    start = batch.first_timestamp if relative else batch.max_timestamp
    data = batch._buffer[batch._pos :]
    return Block(batch.records_count, batch.base_offset, start, relative, data)


def rows_of(partition: int, blocks: Sequence[Block]) -> Rows:
    shapes = np.array([block[:4] for block in blocks], np.int64)
    data = Texts.of_bytes([block.data for block in blocks])
    if (shapes[:, 0] < 0).any() or shapes[:, 0].sum() > len(data.data):
        raise CorruptRecordError(f"a batch of partition {partition} miscounts its records")
    whole, offsets, times, kinds, ends, values = _split(*data, shapes, _KIND_HEADER)
    if not whole:
        raise CorruptRecordError(f"a batch of partition {partition} is malformed")
    heads = np.zeros(len(offsets), ORIGIN)
    heads["partition"] = partition
    heads["arrival"] = np.where(times < 0, time.time(), times / 1000)
    for row in kinds[:, 0].nonzero()[0].tolist():
        heads["kind"][row] = kind_of(data.data[slice(*kinds[row])].tobytes())
    return Rows(offsets, heads, ends, values)


class _PartitionBlocks(Fetcher.PartitionRecords):
    def __init__(self, offset: int, partition: Any, fetched: Any, **options: Any) -> None:
        def next_batch() -> Any:
            batch = fetched.next_batch()
            # A transaction's marker is for the consumer itself to read.
            is_data = batch and not (batch.magic == 2 and batch.is_control_batch)
            return _AsOneRecord(batch) if is_data else batch

        super().__init__(offset, partition, SimpleNamespace(next_batch=next_batch), **options)


class _AsOneRecord:
    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Any]:
        if self.magic != 2:
            raise UnsupportedVersionError("the topic has records in a format from before 0.11")
        yield SimpleNamespace(
            offset=self.last_offset, value=block_of(self._batch), key=None, headers=[],
            timestamp=0, timestamp_type=0, checksum=None, size_in_bytes=0,
            validate_crc=lambda: True,
        )  # fmt: skip


@kernel
def _varint(data: Array, at: int, stop: int) -> tuple[int, int]:
    """A zigzag number, and the place after it: beyond `stop`, if it does not end by then."""
    number = shift = 0
    while at < stop and shift < 56:
        number |= int(np.int64(data[at]) & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return (number >> 1) ^ -(number & 1), at
    return 0, stop + 1


@kernel
def _field(data: Array, at: int, stop: int) -> tuple[int, int]:
    """Where some bytes that follow their length start and end. Null is empty."""
    length, at = _varint(data, at, stop)
    return at, at + max(length, 0)


@kernel
def _split(
    data: Array, bounds: Array, shapes: Array, header: Array
) -> tuple[bool, Array, Array, Array, Array, Array]:
    """Whether all was well; each record's offset, time and span of `header`; and the values."""
    count, row, whole = shapes[:, 0].sum(), 0, True
    offsets, times = np.empty(count, np.uint64), np.empty(count, np.int64)
    spans, ends = np.zeros((count, 2), np.int64), np.zeros(count + 1, np.int64)
    values = np.empty(len(data), np.uint8)
    for block in range(len(shapes)):
        at, stop = bounds[block], bounds[block + 1]
        for _ in range(shapes[block, 0]):
            at = _varint(data, at, stop)[1] + 1  # the record's length and attributes
            later, at = _varint(data, at, stop)
            place, at = _varint(data, at, stop)
            start, end = _field(data, _field(data, at, stop)[1], stop)  # the key, then the value
            headers, at = _varint(data, end, stop)
            while headers > 0 and at <= stop:
                name, name_end = _field(data, at, stop)
                value, at = _field(data, name_end, stop)
                if at <= stop and _equal(data[name:name_end], header):
                    spans[row, 0], spans[row, 1] = value, at
                headers -= 1
            if at > stop:
                break
            offsets[row] = shapes[block, 1] + place
            times[row] = shapes[block, 2] + later * shapes[block, 3]
            copy_bytes(values, ends[row], data, start, end - start)
            ends[row + 1] = ends[row] + end - start
            row += 1
        whole &= at == stop
    return whole, offsets, times, spans, ends, values[: ends[row]]


@kernel
def _equal(text: Array, other: Array) -> bool:
    same = len(text) == len(other)
    for at in range(len(text) if same else 0):
        same &= text[at] == other[at]
    return same
