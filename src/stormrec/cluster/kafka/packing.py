"""Making Kafka's record batches in a kernel: the reverse of `blocks.py`.

kafka-python spends 30 µs on each record that it is sent, as much as the whole topology does. Given
whole batches, it still numbers, sums, sends and retries them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from kafka import TopicPartition
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from stormrec.columns.kernel import Array, kernel
from stormrec.columns.memory import copy_bytes
from stormrec.columns.texts import Texts

BATCH_BYTES = 1 << 18  # but for a single record; a broker takes four times this by default
_MOST_FRAMING = 32  # bytes of a record besides its key, value and headers
_MIX, _LOW = 0x5BD1E995, 0xFFFFFFFF


def headers_bytes(headers: list[tuple[str, bytes]]) -> bytes:
    """For a few short headers: each number is then one byte, its double."""
    fields = [field for name, value in headers for field in (name.encode(), value)]
    return bytes([2 * len(headers)]) + b"".join(bytes([2 * len(field)]) + field for field in fields)


def batches(
    keys: Texts, values: Texts, headers: Texts, partitions: int
) -> Iterator[tuple[int, MemoryRecordsBuilder]]:
    """Each key goes where Kafka's own producers would send it, and records keep their order."""
    places = _murmur2(*keys) % partitions
    for partition in np.unique(places).tolist():
        rows = (places == partition).nonzero()[0]
        while len(rows):
            count, data = _encode(*keys, *values, *headers, rows, BATCH_BYTES)
            yield partition, _holding(count, data.tobytes())
            rows = rows[count:]


def enqueue(producer: Any, partition: TopicPartition, records: MemoryRecordsBuilder) -> Any:
    """Returns the batch's future. `flush` sends it."""
    batch, queues = ProducerBatch(partition, records), producer._accumulator
    future = FutureRecordMetadata(batch.produce_future, 0, None, None, -1, -1, -1)
    # Halves of a batch that the broker found too large would have no future to report a loss to.
    producer._sender._can_split = lambda *_: False
    with queues._tp_lock(partition):
        queues._incomplete.add(batch)
        queues._batches[partition].append(batch)
    return future


def _holding(count: int, data: bytes) -> MemoryRecordsBuilder:
    records = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=0)
    records.append(None, None, b"")  # which stamps the batch with the time
    builder = records._builder
    builder._buffer[builder.HEADER_STRUCT.size :] = data
    builder._num_records, builder._last_offset, records._next_offset = count, count - 1, count
    return records


@kernel
def _murmur2(data: Array, offsets: Array) -> Array:
    hashes = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(hashes)):
        at, stop = offsets[row], offsets[row + 1]
        state = 0x9747B28C ^ (stop - at)
        while at < stop:
            word, size = 0, min(stop - at, 4)
            for byte in range(size):
                word |= int(np.int64(data[at + byte])) << 8 * byte
            if size == 4:
                word = word * _MIX & _LOW
                state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _LOW
            else:
                state = (state ^ word) * _MIX & _LOW
            at += size
        state = (state ^ state >> 13) * _MIX & _LOW
        hashes[row] = (state ^ state >> 15) & 0x7FFFFFFF
    return hashes


@kernel
def _put_number(out: Array, at: int, number: int) -> int:
    """A zigzag varint that is not negative. Returns the place after it."""
    number *= 2
    while number >= 0x80:
        out[at], at, number = number & 0x7F | 0x80, at + 1, number >> 7
    out[at] = number
    return at + 1


@kernel
def _put_text(out: Array, at: int, data: Array, offsets: Array, row: int, counted: bool) -> int:
    length = offsets[row + 1] - offsets[row]
    at = _put_number(out, at, length) if counted else at
    copy_bytes(out, at, data, offsets[row], length)
    return at + length


@kernel
def _encode(
    keys: Array, key_offsets: Array, values: Array, value_offsets: Array,
    headers: Array, header_offsets: Array, rows: Array, most_bytes: int,
) -> tuple[int, Array]:  # fmt: skip
    """As many of the rows as fit, and at least one."""
    count = size = 0
    for row in rows:
        more = _MOST_FRAMING
        for offsets in (key_offsets, value_offsets, header_offsets):
            more += offsets[row + 1] - offsets[row]
        if count and size + more > most_bytes:
            break
        count, size = count + 1, size + more
    out, record, end = np.empty(size, np.uint8), np.empty(size, np.uint8), 0
    record[0] = record[1] = 0  # no attributes, and the batch's own time
    for place, row in enumerate(rows[:count]):
        at = _put_text(record, _put_number(record, 2, place), keys, key_offsets, row, True)
        at = _put_text(record, at, values, value_offsets, row, True)
        at = _put_text(record, at, headers, header_offsets, row, False)
        end = _put_number(out, end, at)
        copy_bytes(out, end, record, 0, at)
        end += at
    return count, out[:end]
