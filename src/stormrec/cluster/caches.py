"""Copies of served rows. Each is kept under its table's version, so none can ever be stale."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from pymemcache import PooledClient
from pymemcache.exceptions import MemcacheError

from stormrec.columns.kernel import Array
from stormrec.columns.rows import BYTE, Rows
from stormrec.settings import Settings
from stormrec.settings.cluster import host_and_port
from stormrec.state.table import Table

_MOST_RECENT_BYTES = 64 << 20  # of one table
_LARGEST_VALUE = 1_000_000
_EXPIRY, _TIMEOUT, _REST = 60, 0.25, 2  # seconds


class Known:
    """Rows of one version of a table. Threads may share it, since it only grows."""

    def __init__(self, version: bytes, layout: Table) -> None:
        self.version, self._lock = version, threading.Lock()
        self._rows = Table(layout.head, layout.tail)
        self._asked = Table()  # a blank row is worth knowing too

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._asked.nbytes

    def missing(self, keys: Array) -> list[int]:
        with self._lock:
            return list(set(keys[self._asked.get(keys).heads == 0].tolist()))

    def add(self, rows: Rows) -> None:
        with self._lock:
            self._rows.put(rows)
            self._asked.put(Rows.of_heads(rows.keys, np.ones(rows.size, BYTE)))

    def get(self, keys: Array) -> Rows:
        with self._lock:
            return self._rows.get(keys)


class Recent:
    """Rows in this process."""

    def __init__(self) -> None:
        self._tables: dict[str, Known] = {}

    def of(self, table: str, version: bytes, layout: Table) -> Known:
        known = self._tables.get(table)
        if not known or known.version != version:
            known = self._tables[table] = Known(version, layout)
        return known

    def add(self, table: str, known: Known, rows: Rows, too_new: bool) -> None:
        """With `too_new`, the rows may be of a later version, so `known` serves no new query."""
        if too_new or known.nbytes > _MOST_RECENT_BYTES:
            self._tables.pop(table, None)
        known.add(rows)


class Memcached:
    """Rows for all readers. A server that fails is a miss, and is left alone for a moment."""

    def __init__(self, settings: Settings) -> None:
        self._prefix = f"stormrec:{settings.topology.name}:".encode()
        # Not HashClient: hashing a key in Python takes longer than fetching it.
        self._servers = [
            PooledClient(
                host_and_port(server), connect_timeout=_TIMEOUT, timeout=_TIMEOUT, no_delay=True
            )
            for server in settings.memcached.servers
        ]
        self._resting_until = [0.0] * len(self._servers)

    def get(self, version: bytes, keys: Iterable[int]) -> dict[int, bytes]:
        found = {}
        for server, names in self._shares(version, keys).items():
            with self._trying(server):
                for name, value in self._servers[server].get_many(names).items():
                    found[names[name]] = value
        return found

    def set(self, version: bytes, rows: dict[int, bytes]) -> None:
        keys = [key for key, value in rows.items() if len(value) <= _LARGEST_VALUE]
        for server, names in self._shares(version, keys).items():
            with self._trying(server):
                values = {name: rows[key] for name, key in names.items()}
                self._servers[server].set_many(values, expire=_EXPIRY, noreply=True)

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def _shares(self, version: bytes, keys: Iterable[int]) -> dict[int, dict[bytes, int]]:
        """For each server that is not resting, its keys by their names there."""
        shares: dict[int, dict[bytes, int]] = defaultdict(dict)
        prefix, now = self._prefix + version, time.monotonic()
        for key in keys if self._servers else ():
            shares[key % len(self._servers)][b"%b:%x" % (prefix, key)] = key
        return {at: names for at, names in shares.items() if self._resting_until[at] <= now}

    @contextmanager
    def _trying(self, server: int) -> Iterator[None]:
        try:
            yield
        except (MemcacheError, OSError):
            self._resting_until[server] = time.monotonic() + _REST
