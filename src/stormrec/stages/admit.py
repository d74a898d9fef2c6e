"""Decide which events count, and keep the stream's clock. One task sees every record in order."""

from typing import Any

import numpy as np

from stormrec.columns.index import distinct
from stormrec.columns.kernel import Array, inner, kernel
from stormrec.columns.rows import Rows
from stormrec.events.schema import Kind
from stormrec.settings import Settings
from stormrec.stages.ageing import Ageing
from stormrec.stages.probes import choose_probes
from stormrec.stages.records import TOUCH
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import ONLY, Model

_RECENT = 64  # the clock is the upper quartile of this many last events' times


class Admit(Stage):
    name = "admit"
    single = True
    takes = ("records",)
    gives = (
        "touches",  # by user: TOUCH and context, for each event that is of interest or against it
        "probes",  # by user: what the ranker is to learn from, see `choose_probes`
        "admitted",  # by item: the events that count, and the catalogue changes among them
        "counted",  # one row, unless all records count: whether each of them does
    )
    owns = ("clock", "ids", "tombstones")

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._ageing = Ageing(settings)

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        clocks = self.tables["clock"].get(ONLY)
        clock, given = clocks.heads[0], {}
        before = float(clock["now"])
        if (records := streams.get("records")) is not None:
            records.heads["row"] = np.arange(records.size)  # each clean task counted from 0
            admitted = self._forget(batch, self._drop_duplicates(records, clock), clock)
            batch.repeats = records.size - admitted.size
            recent, items, rows, users, touches = _admit(clocks.heads, clocks.tails, admitted.heads)
            touching = admitted.take(rows) if len(admitted.tails) else admitted
            given = {
                "touches": Rows(users, touches, touching.offsets[: len(rows) + 1], touching.tails),
                "admitted": Rows(items, *admitted[1:]),
            }
            if batch.repeats:
                counted = np.zeros(records.size, np.bool_)
                counted[admitted.heads["row"]] = True
                given["counted"] = Rows.of_tails(ONLY, counted, np.array([0, records.size]))
            if self.settings.ranker.learn and (probes := choose_probes(users, touches, clock)):
                given["probes"] = probes
                clock["probes"] += probes.size
            self._ageing.schedule(batch, clock, before)
            if batch.tidy:
                self._drop_old_ids(clock)
            self.tables["clock"].put(Rows(ONLY, clocks.heads, np.array([0, len(recent)]), recent))
        batch.now, batch.events = float(clock["now"]), int(clock["events"])
        return given

    def _drop_duplicates(self, records: Rows, clock: np.void) -> Rows:
        if not np.count_nonzero(records.keys):
            return records
        rows = records.keys.nonzero()[0]
        firsts, which = distinct(records.keys[rows])
        ids = self.tables["ids"].get(records.keys[rows[firsts]])
        fresh = np.ones(records.size, np.bool_)
        fresh[rows] = _fresh(ids.heads, which, clock["ids"], self.settings.duplicates.horizon)
        clock["ids"] += len(rows)
        self.tables["ids"].put(ids)
        return records.where(fresh)

    def _forget(self, batch: Batch, records: Rows, clock: np.void) -> Rows:
        if self.tables["tombstones"].is_new and not np.count_nonzero(records.heads["kind"]):
            return records
        requests = records.heads["kind"] == Kind.FORGET
        users = records.heads["user"].copy()
        firsts, which = distinct(users)
        tombstones = self.tables["tombstones"].get(users[firsts])
        heads = records.heads.copy()
        kept = _bury(heads, which, tombstones.heads, clock["newest"])
        buried = np.unique(which[requests])
        self.tables["tombstones"].put(tombstones.take(buried))
        batch.forgotten = tuple(tombstones.keys[buried].tolist())
        return records._replace(heads=heads).where(kept)

    def _drop_old_ids(self, clock: np.void) -> None:
        if (oldest := clock["ids"] - self.settings.duplicates.horizon) > 0:
            self.tables["ids"].delete_where(lambda ids: ids.heads <= oldest)


@inner
def is_buried(tombstones: Any, times: Any) -> Any:
    """For one event and its user's TOMBSTONE, or for arrays of them."""
    return tombstones["set"] & (times <= tombstones["until"])


@kernel
def _fresh(serials: Array, which: Array, serial: int, horizon: int) -> Array:
    fresh = np.empty(len(which), np.bool_)
    for row, index in enumerate(which):
        serial += 1
        fresh[row] = serials[index] == 0 or serial - serials[index] > horizon
        if fresh[row]:
            serials[index] = serial
    return fresh


@kernel
def _bury(records: Array, which: Array, tombstones: Array, newest: float) -> Array:
    """Set tombstones, and say which records are not behind one.

    A tombstone covers what the stream has seen, so that a replay stays out and a return counts.
    """
    kept = np.ones(len(records), np.bool_)
    for row, index in enumerate(which):
        record, tombstone = records[row], tombstones[index]
        if record.kind == Kind.FORGET:
            tombstone.until = max(tombstone.until, newest)
            tombstone.set = True
        elif record.kind == Kind.EVENT:
            kept[row] = not is_buried(tombstone, record.time)
            newest = max(newest, record.time) if kept[row] else newest
    # Events ahead of a request in one batch count as they would have: for all but their user.
    forgotten = np.zeros(len(tombstones), np.bool_)
    for row in range(len(records) - 1, -1, -1):
        forgotten[which[row]] |= records[row].kind == Kind.FORGET
        if forgotten[which[row]]:
            records[row].user = 0
    return kept


@kernel
def _admit(clocks: Array, recent: Array, records: Array) -> tuple[Array, ...]:
    """Move the clock. Returns its recent times, all items, and the touches with rows and users."""
    clock, times = clocks[0], np.empty(len(recent) + len(records))
    users, touches = np.empty(len(records), np.uint64), np.empty(len(records), TOUCH)
    items, rows = np.empty(len(records), np.uint64), np.empty(len(records), np.int64)
    timed, touched = len(recent), 0
    for index in range(timed):
        times[index] = recent[index]
    for row, record in enumerate(records):
        items[row] = record.item
        if record.kind == Kind.EVENT:
            clock.events += 1
            clock.newest = max(clock.newest, record.time)
            times[timed] = record.time
            timed += 1
        if record.weight != 0 and record.user:
            rows[touched], users[touched], touch = row, record.user, touches[touched]
            touch.id, touch.time, touch.weight = record.item, record.time, record.weight
            touch.session = record.session % np.uint64(0xFFFF) + (record.session != 0)
            touched += 1
    recent = times[max(timed - _RECENT, 0) : timed]
    if timed:
        clock.now = _upper_quartile(recent)
    return recent, items, rows[:touched], users[:touched], touches[:touched]


@kernel
def _upper_quartile(times: Array) -> float:
    ordered = np.empty_like(times)
    for count, time in enumerate(times):  # nearly in order already
        at = count
        while at and ordered[at - 1] > time:
            ordered[at] = ordered[at - 1]
            at -= 1
        ordered[at] = time
    return ordered[(len(times) - 1) * 3 // 4]
