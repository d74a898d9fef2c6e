"""The kernel that takes Kafka's record batches apart, against kafka-python's own reader."""

from collections import defaultdict
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.errors import CorruptRecordError
from kafka.partitioner import murmur2
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from stormrec.cluster.kafka import packing
from stormrec.cluster.kafka.blocks import block_of, rows_of
from stormrec.cluster.kafka.records import KIND_HEADER, headers_of
from stormrec.columns.texts import Texts
from stormrec.events.schema import Kind

KINDS = {b"event": 0, b"item": 1, b"forget": 2}
DATA = st.none() | st.binary(max_size=300)
HEADER = st.tuples(st.sampled_from([KIND_HEADER, "trace", "é"]), DATA | st.sampled_from([*KINDS]))
RECORD = st.tuples(st.integers(0, 2**42), DATA, DATA, st.lists(HEADER, max_size=3))


def batch_of(records, codec=0):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 20)
    for at, record in enumerate(records):
        builder.append(3 * at, *record)  # with the gaps that compaction leaves
    return bytes(builder.build())


@given(st.lists(st.lists(RECORD, min_size=1), min_size=1), st.sampled_from([0, 1, 3, 4]))
def test_rows_are_the_records(batches, codec):
    built = [batch_of(records, codec) for records in batches]
    rows = rows_of(7, [block_of(DefaultRecordBatch(data)) for data in built])
    found = zip(
        rows.keys, rows.heads.tolist(), Texts(rows.tails, rows.offsets).to_bytes(), strict=True
    )
    expected = []
    for record in (record for data in built for record in DefaultRecordBatch(data)):
        kind = KINDS.get(dict(record.headers).get(KIND_HEADER, b"event"), 255)
        expected.append((record.offset, (7, record.timestamp / 1000, kind), record.value or b""))
    assert list(found) == expected


def test_a_malformed_batch_is_refused():
    block = block_of(DefaultRecordBatch(batch_of([(5, b"key", b"value", [("a", b"b")])] * 2)))
    broken = [block._replace(data=block.data[:size]) for size in range(len(block.data))]
    for each in [*broken, *(block._replace(records=count) for count in (-1, 1, 3, 2**31))]:
        with pytest.raises(CorruptRecordError):
            rows_of(0, [each])


@given(
    st.lists(
        st.tuples(st.binary(min_size=1), st.binary(max_size=400), st.sampled_from(Kind)),
        min_size=1,
    ),
    st.integers(1, 7),
)
def test_packed_batches_are_what_the_library_would_have_sent(records, partitions):
    keys, values, kinds = zip(*records, strict=True)
    headers = [packing.headers_bytes(headers_of(kind)) for kind in kinds]
    found = defaultdict(list)
    with patch.object(packing, "BATCH_BYTES", 300):
        for at, built in packing.batches(*map(Texts.of_bytes, (keys, values, headers)), partitions):
            built.close()
            batch = DefaultRecordBatch(built.buffer())
            assert batch.validate_crc()
            read = list(batch)
            assert [record.offset for record in read] == list(range(built.next_offset()))
            found[at] += [(record.key, record.value, record.headers) for record in read]
    expected = defaultdict(list)
    for key, value, kind in records:
        expected[(murmur2(key) & 0x7FFFFFFF) % partitions].append((key, value, headers_of(kind)))
    assert found == expected
