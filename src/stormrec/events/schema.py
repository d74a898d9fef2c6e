"""Valid records, still as text: what readers produce and what the log keeps."""

from enum import IntEnum
from typing import NamedTuple

from stormrec.columns.kernel import Array
from stormrec.columns.texts import Texts


class Kind(IntEnum):
    EVENT = 0
    ITEM = 1  # a catalogue change: `item`, with the fields to set in `context`
    FORGET = 2  # a request to forget `user`


class Events(NamedTuple):
    """Records in the order in which they apply, one column for each field of an event."""

    kind: Array  # uint8, a `Kind`
    user: Texts
    item: Texts
    action: Texts  # in lower case; "click" where none was given
    time: Array  # float64, epoch seconds
    value: Array  # float64, finite; 1 where none was given
    id: Texts
    session: Texts
    context: Texts  # a JSON object, or missing

    @property
    def size(self) -> int:
        return len(self.kind)

    def cut(self, start: int, stop: int) -> "Events":
        return Events._make(
            column.cut(start, stop) if isinstance(column, Texts) else column[start:stop]
            for column in self
        )

    def take(self, rows: Array) -> "Events":
        return Events._make(column.take(rows) for column in self)


class Reject(NamedTuple):
    """A record that did not count."""

    place: str  # "shop.csv, line 7", "row 3", "partition 0, offset 41"
    reason: str  # the same words for every record with this fault, so that they can be counted
    record: str  # the record as it came
