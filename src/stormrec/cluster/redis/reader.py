"""The served tables, read through this process's memory, then Memcached, then Redis."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from stormrec.cluster.caches import Memcached, Recent
from stormrec.cluster.protocol.plan import STAGES
from stormrec.cluster.redis.client import Client
from stormrec.cluster.redis.ledger import check_format, epoch_number, with_model
from stormrec.cluster.redis.writer import Progress
from stormrec.columns.kernel import Array
from stormrec.columns.rows import BYTE, Rows
from stormrec.errors import UnavailableError
from stormrec.settings import Settings
from stormrec.state.model import Model
from stormrec.state.table import Table


@dataclass(frozen=True)
class Standing:
    """What the topology says of itself."""

    progress: Progress
    epoch: int
    running: bool
    trouble: str | None


class Reader:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        """From the first `view` on, the model's settings are those that the topology published."""
        self.client = Client(settings, timeout=3)
        self.recent, self.memcached = Recent(), Memcached(settings)
        self.rows_read = {"process": 0, "memcached": 0, "redis": 0}
        self._edition: bytes | None = None

    def view(self) -> "View":
        with self.client.reaching():
            front = self.client.redis.hgetall(self.client.key("front"))
        if b"edition" not in front:
            raise self.no_model()
        if front[b"edition"] != self._edition:
            self._adopt_settings()
            self._edition = front[b"edition"]
        return View(self, front, self._layouts)

    def standing(self) -> Standing:
        progress, epoch, trouble = self._state("progress", "epoch", "trouble")
        with self.client.reaching():
            running = bool(self.client.redis.exists(self.client.key("lease")))
        return Standing(
            msgspec.json.decode(progress, type=Progress),
            epoch_number(epoch),
            running,
            trouble and trouble.decode(),
        )

    def seconds_by_stage(self) -> dict[str, float]:
        with self.client.reaching():
            spent = self.client.redis.hgetall(self.client.key("seconds"))
        return {stage.name: float(spent.get(stage.name.encode(), 0)) for stage in STAGES}

    def bytes_by_table(self) -> dict[str, int]:
        """In all tasks, their copies of others' tables included, at the last checkpoint."""
        with self.client.reaching():
            tasks = self.client.redis.hvals(self.client.key("memory"))
        return dict(sum((Counter(json.loads(task)) for task in tasks), Counter[str]()))

    def no_model(self) -> UnavailableError:
        client = self.client
        with client.reaching():
            trouble = client.redis.hget(client.key("state"), "trouble")
        return UnavailableError(
            trouble.decode()
            if trouble
            else f"{client.place} has no model of {self.settings.topology.name!r}: no topology of "
            "that name has run, or Redis came back empty. Start one with `sparse submit`."
        )

    def close(self) -> None:
        self.client.close()
        self.memcached.close()

    def _adopt_settings(self) -> None:
        version, published = self._state("format", "settings")
        check_format(version, self.client)
        self.settings = with_model(self.settings, published)
        self._layouts = Model(self.settings).tables

    def _state(self, *fields: str) -> list[Any]:
        with self.client.reaching():
            values = self.client.redis.hmget(self.client.key("state"), fields)
        if values[0] is None:
            raise self.no_model()
        return values


class View:
    """The `Source` for one query. No row is older than the query's start."""

    def __init__(self, reader: Reader, front: dict[bytes, bytes], layouts: dict[str, Table]):
        self._reader, self._client = reader, reader.client
        self._front, self._layouts = front, layouts
        self._generation = int(front[b"generation"])

    def get(self, table: str, keys: Array) -> Rows:
        layout = self._layouts[table]
        if not (len(keys) and self.has(table)):
            return Rows.blank(keys, layout.head, layout.tail)
        if table == "lists":
            return _rows(keys, self._lists(keys.tolist()), layout)
        version = self._front[b"version:" + table.encode()]
        known = self._reader.recent.of(table, version, layout)
        missing = known.missing(keys)
        self._reader.rows_read["process"] += len(keys) - len(missing)
        if missing:
            found, too_new = self._values(table, version, missing)
            rows = _rows(np.array(list(found), np.uint64), list(found.values()), layout)
            self._reader.recent.add(table, known, rows, too_new)
        return known.get(keys)

    def has(self, table: str) -> bool:
        if table == "lists":
            return self._front[b"flowing"] == b"1"
        return b"version:" + table.encode() in self._front

    def _lists(self, keys: list[int]) -> list[bytes]:
        prefix = self._client.key(self._generation, "lists:").encode()
        with self._client.reaching():
            return self._client.redis.mget([prefix + _field(key) for key in keys])

    def _values(self, table: str, version: bytes, keys: list[int]) -> tuple[dict[int, bytes], bool]:
        """Each key's value, and whether some may be of a later version."""
        reader = self._reader
        found = reader.memcached.get(version, keys)
        reader.rows_read["memcached"] += len(found)
        if not (missing := [key for key in keys if key not in found]):
            return found, False
        reader.rows_read["redis"] += len(missing)
        stored, stored_version = self._fetch(table, missing)
        if stored_version == version:
            reader.memcached.set(version, stored)
        return found | stored, stored_version != version

    def _fetch(self, table: str, keys: list[int]) -> tuple[dict[int, bytes], bytes]:
        client = self._client
        with client.reaching():
            pipeline = client.redis.pipeline(transaction=False)
            pipeline.hmget(client.key(self._generation, "rows", table), list(map(_field, keys)))
            values, version = pipeline.hget(client.key("front"), f"version:{table}").execute()
        if version is None:
            raise self._reader.no_model()
        return {key: value or b"" for key, value in zip(keys, values, strict=True)}, version


def _field(key: int) -> bytes:
    return key.to_bytes(8, "little")


def _rows(keys: Array, values: Sequence[bytes | None], layout: Table) -> Rows:
    """A value is a row's head and then its tail, or nothing for a blank row."""
    width = layout.head.itemsize
    blank = bytes(width)
    rows = [value or blank for value in values]
    tails = [row[width:] for row in rows]
    heads = _array([row[:width] for row in rows], layout.head.base).reshape(-1, *layout.head.shape)
    ends = np.fromiter(accumulate(map(len, tails), initial=0), np.int64, len(rows) + 1)
    return Rows(keys, heads, ends // layout.tail.itemsize, _array(tails, layout.tail))


def _array(parts: list[bytes], dtype: np.dtype) -> Array:
    # A bytearray, since numba compiles a kernel again for a read-only array.
    return np.frombuffer(bytearray().join(parts), BYTE).view(dtype)
