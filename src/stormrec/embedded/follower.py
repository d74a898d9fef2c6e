"""The reading half of the backend on a file: before each query it catches up with the file."""

from pathlib import Path
from typing import Any

from stormrec.embedded.backend import Embedded
from stormrec.embedded.engine import Engine
from stormrec.embedded.replica import Replica
from stormrec.embedded.store import Head, Store
from stormrec.settings import Settings, check_meaning


class Follower(Embedded):
    """Without `settings` it uses the store's."""

    settings: Settings

    def __init__(self, path: Path, settings: Settings | None) -> None:
        super().__init__()
        Store.prepare(path, settings or Settings())
        self._given = settings
        self._reader, self._version = Store(path), object()
        self._replica: Replica | None = None
        self._settled = False  # whether it has seen the store with something in it
        self._changing = False  # whether a thread of this process is in a write transaction
        try:
            self._current()
        except BaseException:
            self._reader.close()
            raise

    @property
    def path(self) -> Path:
        return self._reader.database.path

    def status(self) -> dict[str, Any]:
        with self.reading():
            facts = {"store": str(self.path), "bytes": self._reader.database.nbytes()}
            return super().status() | facts

    def connection(self) -> Store:
        """For a long read, which should not hold up queries."""
        return self._reader.another()

    def _engine(self) -> Engine:
        return self._current().engine

    def _current(self) -> Replica:
        self._check_open()
        replica = self._replica
        if replica and self._changing and not replica.engine.torn:
            return replica  # no other process can commit meanwhile
        version = self._reader.database.version()
        if replica and not replica.ahead and version == self._version:
            return replica
        with self._reader.reading() as head:
            if not (replica and replica.follow(self._reader)):
                replica = self._replica = None  # frees its memory first
                replica = self._replica = self._load(head)
        self._version = version
        return replica

    def _load(self, head: Head) -> Replica:
        stored = head.read_settings()
        if self._given and head.last:
            if not self._settled:
                check_meaning(stored.meaning(), self._given, str(self.path))
            elif stored.meaning() != self._given.meaning():
                self._given = None  # another process has rebuilt it
        # The log's tail is replayed under the settings that it was first applied under.
        replica = Replica(stored if head.last else self._given or stored)
        replica.load(self._reader)
        self._settled = bool(head.last)
        self.settings = self._given or stored
        return replica
