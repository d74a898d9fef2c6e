"""One connection to the SQLite file, with errors that name the cause and the cure."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from stormrec.errors import StoreError, StormrecError, UnavailableError
from stormrec.state.checkpoint import FORMAT_VERSION

APPLICATION_ID = int.from_bytes(b"StRc")
PATIENCE = 10.0
"""Seconds to wait for another process."""

_POLL = 0.05  # SQLite's own waiting is deaf to Ctrl-C, so it is kept short
_WRITER_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
    "journal_size_limit = 33554432",
)


class Database:
    def __init__(self, path: Path, *, writer: bool, file: Path | None = None) -> None:
        self.path, self.file = path, file or path.resolve()  # the first is only for messages
        self._wal = Path(f"{self.file}-wal")
        self.patience: float | None = None  # in place of `PATIENCE`
        self._connect(writer)

    def _connect(self, writer: bool) -> None:
        writable = os.access(self.file, os.W_OK) and os.access(self.file.parent, os.W_OK)
        if writer and not writable:
            raise _read_only(self.path)
        self._frozen = None
        if writer:
            mode = "mode=rw"
        elif self._wal.exists():
            mode = "mode=ro"  # or closing would move another process's WAL into the file
        elif writable:
            mode = "mode=rw"  # or closing would leave SQLite's two side files behind
        else:
            mode, self._frozen = "immutable=1", self._outward_signs()
        self._connection = _connect(self.path, self.file, mode)
        try:
            for pragma in _WRITER_PRAGMAS if writer else ("query_only = ON",):
                self.run(f"PRAGMA {pragma}")
        except BaseException:
            self.close()
            raise

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        deadline = time.monotonic() + (self.patience or PATIENCE)
        while True:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise _explain(self.path, error) from error
            except UnicodeDecodeError as error:  # SQLite's message quotes a damaged schema
                raise damaged(self.path, "its list of tables") from error

    def stream(self, sql: str, values: Sequence[Any] = ()) -> Iterator[Any]:
        """Rows one at a time, inside a transaction that has already read."""
        try:
            cursor = self._connection.execute(sql, values)
            while row := cursor.fetchone():
                yield row
        except sqlite3.Error as error:
            raise _explain(self.path, error) from error

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        try:
            self.run("BEGIN IMMEDIATE" if write else "BEGIN")
            yield
            self.run("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.run("ROLLBACK")

    def version(self) -> object:
        """Changes when another connection commits."""
        if self._frozen and self._frozen != self._outward_signs():
            self.close()
            self._connect(writer=False)
        return self._connection, self.run("PRAGMA data_version")

    def empty_wal(self, patience: float = 0) -> bool:
        """Move the WAL into the file. Not while another connection uses it, or the disk is full."""
        deadline = time.monotonic() + patience
        try:
            while self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(_POLL)
        except StoreError:
            return False  # what is committed is safe in the WAL
        return True

    def nbytes(self) -> int:
        return self.run("PRAGMA page_count")[0][0] * self.run("PRAGMA page_size")[0][0]

    def close(self) -> None:
        self._connection.close()

    def _outward_signs(self) -> tuple[int, bool]:
        """Without leave to write there are no locks, and only these tell of a writer."""
        return self.file.stat().st_mtime_ns, self._wal.exists()


def prepare(path: Path, statements: Sequence[tuple[str, Sequence[Any]]]) -> None:
    """Make the file with `statements` if it is missing or empty. Refuse it if it is not ours."""
    if path.is_dir():
        raise StoreError(f"{path} is a folder. Name a file in it, as in {path / 'stormrec.db'}.")
    if not path.parent.is_dir():
        raise StoreError(f"There is no folder {path.parent} for the store. Make it first.")
    try:
        if path.exists() and path.stat().st_size:
            _identify(path)
            if not Path(f"{path.resolve()}-journal").exists():  # else its making was cut short
                return
        _create(path, statements)
    except sqlite3.Error as error:
        raise _explain(path, error) from error


def damaged(path: Path, what: str, cure: str = "Restore it from a copy.") -> StoreError:
    return StoreError(f"{path} is damaged ({what}), and was left as it is. {cure}")


def _create(path: Path, statements: Sequence[tuple[str, Sequence[Any]]]) -> None:
    # Before WAL is turned on, so that the file itself says what it is from the first.
    with closing(_connect(path, path.resolve(), "mode=rwc", PATIENCE)) as connection:
        connection.execute("PRAGMA page_size = 16384")
        connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("BEGIN IMMEDIATE")
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            for sql, values in statements:
                connection.execute(sql, values)
        connection.execute("COMMIT")


def _identify(path: Path) -> None:
    # Through SQLite, since closing a file opened in any other way drops this process's locks.
    with closing(_connect(path, path.resolve(), "immutable=1")) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # tolerates a file that is growing
        application, version = (
            connection.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version")
        )
    if application != APPLICATION_ID:
        raise _foreign(path)
    if version != FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {version}, and this stormrec reads format {FORMAT_VERSION}. "
            "Upgrade stormrec to open it."
        )


def _connect(path: Path, file: Path, mode: str, timeout: float = _POLL) -> sqlite3.Connection:
    try:
        return sqlite3.connect(
            f"{file.as_uri()}?{mode}",
            timeout,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
    except sqlite3.Error as error:
        raise _explain(path, error) from error


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _explain(path: Path, error: sqlite3.Error) -> StormrecError:
    match _code(error):
        case sqlite3.SQLITE_BUSY:
            return UnavailableError(f"Another writer is at work on {path}. Try again when it ends.")
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return StoreError(
                f"The disk that holds {path} is full or failing ({error}). "
                "The store is as it was: make room, and try again."
            )
        case sqlite3.SQLITE_READONLY:
            return _read_only(path)
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            return StoreError(f"Cannot open {path}. Check its permissions, and its folder's.")
        case sqlite3.SQLITE_NOTADB:
            return _foreign(path)
    return damaged(path, str(error))


def _read_only(path: Path) -> StoreError:
    return StoreError(f"Cannot write to {path}: it is read-only, or its folder is.")


def _foreign(path: Path) -> StoreError:
    return StoreError(f"{path} is not a stormrec store, and was left as it is. Name another file.")
