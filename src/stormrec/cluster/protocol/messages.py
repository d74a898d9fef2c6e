"""What the coordinator and the tasks tell each other, and how it is cut into tuples."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import zstandard

from stormrec.columns.codec import pack, unpack
from stormrec.columns.rows import Rows
from stormrec.stages.stage import Batch

PART_BYTES = 1 << 20
OPENING = -1
"""The serial of the tuple with which the coordinator opens an epoch. It holds a `Checkpoint`."""
GREETING = -2
"""The serial of an empty tuple that is only to be acked, which shows that its link works."""

RAW = "raw"
"""The stream of records as Kafka gave them, from the spout to the first stage."""

Offsets = dict[int, int]
"""By partition, the offset of the next record."""

_COMPRESSOR, _DECOMPRESSOR = zstandard.ZstdCompressor(level=1), zstandard.ZstdDecompressor()


class Checkpoint(msgspec.Struct, frozen=True):
    """A place in the stream, after batch `number`, at which every table is saved."""

    epoch: str  # in which it was made
    number: int
    records: int  # read from Kafka so far
    offsets: Offsets
    generation: int = 1


class Cut(msgspec.Struct, array_like=True):
    """How a batch was cut from the stream: enough to make it again."""

    number: int
    sweep: bool
    offsets: Offsets  # after it


class Order(msgspec.Struct, array_like=True):
    """What every task is to do with a batch."""

    batch: Batch
    publish: bool = False  # write the served rows that have changed
    checkpoint: bool = False
    live: bool = False  # no backlog waits behind it, so ready lists are worth making


class Message(msgspec.Struct, array_like=True):
    """All that one task has for another in one batch."""

    order: Order
    streams: dict[str, Rows] = {}
    mirrors: dict[str, Rows] = {}


class Part(NamedTuple):
    """One tuple."""

    epoch: str
    serial: int  # counts the epoch's parts from this sender to this receiver, so a gap shows
    last: bool  # of its message
    data: bytes


class Splitter:
    """One sender's messages of one epoch, as parts."""

    def __init__(self, epoch: str) -> None:
        self._epoch = epoch
        self._serials: Counter[object] = Counter()

    def parts(self, receiver: object, message: Message) -> Iterator[Part]:
        # Storm's JSON costs far more for each byte than compressing it does.
        data = _COMPRESSOR.compress(pack(message))
        for start in range(0, len(data), PART_BYTES):
            stop = start + PART_BYTES
            yield Part(self._epoch, self._serials[receiver], stop >= len(data), data[start:stop])
            self._serials[receiver] += 1


def join(parts: list[bytes]) -> Message:
    return unpack(_DECOMPRESSOR.decompress(b"".join(parts)), Message)


class EpochEnded(Exception):
    """This epoch cannot go on. Nothing is wrong that the next one will not mend."""
