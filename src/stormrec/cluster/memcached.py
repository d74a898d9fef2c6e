"""Rows that all readers share. Each is kept under its table's version, so none is ever stale."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from pymemcache import Client
from pymemcache.exceptions import MemcacheError

from stormrec.settings import Settings
from stormrec.settings.cluster import host_and_port

_LARGEST_VALUE = 1_000_000
_EXPIRY, _TIMEOUT, _REST = 60, 0.25, 2  # seconds
_MOST_CREDIT, _TRY_EVERY = 1000, 16

Wanted = tuple[bytes, int]
"""A table's version, and a row's key."""


class Memcached:
    """For one thread at a time. A server that fails is a miss, and is left alone for a moment."""

    def __init__(self, settings: Settings) -> None:
        self._prefix = f"stormrec:{settings.topology.name}:".encode()
        # Not HashClient: hashing a key in Python takes longer than fetching it.
        self._servers = [
            _Server(address, connect_timeout=_TIMEOUT, timeout=_TIMEOUT, no_delay=True)
            for address in map(host_and_port, settings.memcached.servers)
        ]

    def get(self, wanted: Iterable[Wanted]) -> dict[Wanted, bytes]:
        found = {}
        for server, names in self._shares(wanted).items():
            for name, value in (server.attempt(server.get_many, names) or {}).items():
                found[names[name]] = value
        return found

    def set(self, rows: dict[Wanted, bytes]) -> None:
        fitting = (row for row, value in rows.items() if len(value) <= _LARGEST_VALUE)
        for server, names in self._shares(fitting).items():
            values = {name: rows[row] for name, row in names.items()}
            server.attempt(server.set_many, values, _EXPIRY)

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def _shares(self, rows: Iterable[Wanted]) -> dict["_Server", dict[bytes, Wanted]]:
        """For each server, its rows by their names there."""
        shares: dict[_Server, dict[bytes, Wanted]] = defaultdict(dict)
        for row in rows if self._servers else ():
            server = self._servers[row[1] % len(self._servers)]
            shares[server][b"%b%b:%x" % (self._prefix, *row)] = row
        return shares


class Thrift:
    """Whether to ask Memcached for a history. Where users seldom ask twice, it only costs time."""

    def __init__(self) -> None:
        self._credit, self._turn = _MOST_CREDIT, 0

    def allows(self) -> bool:
        self._turn += 1
        return self._credit > 0 or self._turn % _TRY_EVERY == 0

    def note(self, hit: bool) -> None:
        """It pays from one hit in three."""
        self._credit = min(max(self._credit + (2 if hit else -1), 0), _MOST_CREDIT)


class _Server(Client):
    resting_until = 0.0

    def attempt(self, command: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return command(*arguments) if time.monotonic() >= self.resting_until else None
        except (MemcacheError, OSError):
            self.resting_until = time.monotonic() + _REST
            return None
        except BaseException:
            self.close()  # or the next caller would read the reply that is left
            raise

    def check_key(self, key: bytes, key_prefix: bytes) -> bytes:
        return key  # ours hold no text of users', and checking is a third of the cost
