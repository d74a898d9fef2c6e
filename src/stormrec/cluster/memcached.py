"""Rows that all readers share. Each is kept under its table's version, so none is ever stale."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pymemcache import PooledClient
from pymemcache.exceptions import MemcacheError

from stormrec.settings import Settings
from stormrec.settings.cluster import host_and_port

_LARGEST_VALUE = 1_000_000
_EXPIRY, _TIMEOUT, _REST = 60, 0.25, 2  # seconds


class Memcached:
    """A server that fails is a miss, and is left alone for a moment."""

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
