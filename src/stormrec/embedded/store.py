"""What the file holds: a log, a checkpoint, the files taken in, and a head that sums them up.

Every row is sealed with a checksum, and the head tells if one is missing.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import msgspec

from stormrec.columns.codec import pack, unpack
from stormrec.columns.kernel import Array
from stormrec.embedded.database import Database, damaged, prepare
from stormrec.embedded.entries import Entry
from stormrec.embedded.files import KnownFile
from stormrec.settings import Settings, load_settings
from stormrec.state.checkpoint import Piece

_SCHEMA = (
    *(
        f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, seal INTEGER, data BLOB)"
        for table in ("head", "log", "files")
    ),
    "CREATE TABLE pieces (id INTEGER PRIMARY KEY, name TEXT, key_group INTEGER, seal INTEGER,"
    " data BLOB)",
    "CREATE INDEX pieces_by_group ON pieces (name, key_group)",
)
_SMALL_ENTRY = 2048  # bytes; most of such an entry is overhead


class Head(msgspec.Struct):
    settings: str  # as JSON: those that the batches after the checkpoint were applied under
    last: int = 0  # the number of the log's last batch
    checkpoint: int = 0  # the last batch that the pieces include
    generation: int = 0  # rises with any change that replaying the log would not reproduce
    layout: int = 0  # a checksum of the layouts of the pieces' tables
    seals: int = 0  # the sum of the pieces' seals
    files: int = 0  # how many there are

    def read_settings(self) -> Settings:
        return load_settings(json.loads(self.settings))


class Store:
    """Use it inside `reading` or `writing`."""

    head: Head

    def __init__(self, path: Path, *, writer: bool = False, file: Path | None = None) -> None:
        self.database = Database(path, writer=writer, file=file)
        self._run = self.database.run

    @staticmethod
    def prepare(path: Path, settings: Settings) -> None:
        head = _put("head", 0, pack(Head(settings.model_dump_json())))
        prepare(path, [*((sql, ()) for sql in _SCHEMA), head])

    def another(self, *, writer: bool = False) -> "Store":
        """A new connection to the same file, even if the working directory has changed."""
        return Store(self.database.path, writer=writer, file=self.database.file)

    @contextmanager
    def reading(self) -> Iterator[Head]:
        """A snapshot, which holds up no writer."""
        with self.database.transaction(write=False):
            yield self._read_head()

    @contextmanager
    def writing(self) -> Iterator[Head]:
        """All or nothing, changes to the head included."""
        with self.database.transaction(write=True):
            before = msgspec.structs.replace(self._read_head())
            yield self.head
            if self.head != before:
                self._run(*_put("head", 0, pack(self.head)))

    def close(self) -> None:
        self.database.close()

    def append(self, entry: Entry) -> None:
        self._rewrite(entry)
        self.head.last = entry.last

    def entries(self, after: int = 0) -> Iterator[Entry]:
        """Those with batches after that one. The first may begin earlier."""
        while after < self.head.last:
            rows = self._run("SELECT * FROM log WHERE id > ? ORDER BY id LIMIT 1", (after,))
            entry = Entry.from_bytes(self._unseal("log", rows[0])) if rows else None
            if not entry or not entry.first <= after + 1 <= entry.last:
                raise damaged(self.database.path, f"its log lacks batch {after + 1}")
            yield entry
            after = entry.last

    def purge(self, users: Array) -> None:
        for entry in self.entries():
            if (rest := entry.without(users)) is not entry:
                self._rewrite(rest)

    def join_small_entries(self, after: int) -> None:
        """Of those after that batch, none of which may have tombstones."""
        sizes = self._run("SELECT id, length(data) FROM log WHERE id > ? ORDER BY id", (after,))
        for small, run in groupby(sizes, lambda row: row[1] < _SMALL_ENTRY):
            ids = [number for number, _ in run]
            if small and len(ids) > 1:
                entries = list(islice(self.entries(after), len(ids)))
                self._run("DELETE FROM log WHERE id BETWEEN ? AND ?", (ids[0], ids[-1]))
                self._rewrite(Entry.join(entries))
            after = ids[-1]

    def pieces(self) -> Iterator[Piece]:
        seals, groups = 0, set()
        cure = "`stormrec rebuild` makes a new one from the log."
        for row in self.database.stream("SELECT * FROM pieces ORDER BY id"):
            number, name, group, seal, data = row
            if seal != _seal((name, group, number), data):
                raise damaged(self.database.path, "its checkpoint fails a checksum", cure)
            seals += seal
            yield Piece(name, group, (name, group) not in groups, data)
            groups.add((name, group))
        if seals != self.head.seals:
            raise damaged(self.database.path, "its checkpoint is not whole", cure)

    def save(self, pieces: Iterable[Piece], *, whole: bool) -> None:
        """Make a checkpoint of the log's last batch."""
        if whole:
            self._run("DELETE FROM pieces")
            self.head.seals = 0
        number = self._run("SELECT coalesce(max(id), 0) FROM pieces")[0][0]
        for name, group, base, data in pieces:
            if base and not whole:
                older = "FROM pieces WHERE name = ? AND key_group = ?"
                self.head.seals -= sum(
                    s for (s,) in self._run(f"SELECT seal {older}", (name, group))
                )
                self._run(f"DELETE {older}", (name, group))
            number += 1
            seal = _seal((name, group, number), data)
            self._run(
                "INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", (number, name, group, seal, data)
            )
            self.head.seals += seal
        self.head.checkpoint = self.head.last

    def files(self) -> list[KnownFile]:
        rows = self._run("SELECT * FROM files ORDER BY id")
        if len(rows) != self.head.files:
            raise damaged(self.database.path, "its list of files is not whole")
        return [unpack(self._unseal("files", row), KnownFile) for row in rows]

    def add_file(self, file: KnownFile) -> None:
        self._run(*_put("files", self.head.files, pack(file)))
        self.head.files += 1

    def _rewrite(self, entry: Entry) -> None:
        self._run(*_put("log", entry.last, entry.to_bytes()))

    def _read_head(self) -> Head:
        rows = self._run("SELECT * FROM head")
        if len(rows) != 1:
            raise damaged(self.database.path, "it has no head")
        self.head = unpack(self._unseal("head", rows[0]), Head)
        return self.head

    def _unseal(self, table: str, row: tuple[int, int, bytes]) -> bytes:
        number, seal, data = row
        if seal != _seal((table, number), data):
            raise damaged(self.database.path, f"row {number} of its {table} fails a checksum")
        return data


def _put(table: str, number: int, data: bytes) -> tuple[str, tuple[int, int, bytes]]:
    return f"REPLACE INTO {table} VALUES (?, ?, ?)", (number, _seal((table, number), data), data)


def _seal(place: tuple[Any, ...], data: object) -> int:
    """Covers the row's place as well. Damage may give a cell any type: that matches no seal."""
    return zlib.crc32(data, zlib.crc32(pack(place))) if isinstance(data, bytes) else -1
