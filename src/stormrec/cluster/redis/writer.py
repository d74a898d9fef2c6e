"""An epoch's writes. Redis itself refuses them once the epoch is over, and each can be repeated."""

import secrets
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from stormrec.cluster.protocol.messages import Checkpoint, Cut, Offsets
from stormrec.cluster.protocol.plan import Address
from stormrec.cluster.redis.client import Client
from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.state.checkpoint import Piece
from stormrec.state.table import Table

LIST_MILLISECONDS = 2000
"""How long a ready list is young enough to serve."""

_ROWS_AT_ONCE = 4096  # Redis answers no query while it writes
_BYTES_AT_ONCE = 1 << 21

encode = msgspec.json.encode


class Progress(msgspec.Struct):
    """How far the served rows have come."""

    offsets: Offsets
    settled: bool = False  # swept and committed: nothing changes until another record comes
    delay: float | None = None  # seconds from the arrival of the last batch's first record


class Writer:
    def __init__(self, client: Client, epoch: str) -> None:
        self.epoch, self._client = epoch, client

    def check(self) -> None:
        self._run(())

    def beat(self, progress: Progress | None = None, flowing: bool = False) -> None:
        """Renew the lease, and tell readers of any progress."""
        self._run(("beat",), *((encode(progress), int(flowing)) if progress else ()))

    def put(self, name: str, table: Table, keys: Array, since: int) -> None:
        """`since` is the batch of the last checkpoint that the rows' task saved or loaded."""
        for start in range(0, len(keys), _ROWS_AT_ONCE):
            rows = table.get(keys[start : start + _ROWS_AT_ONCE])
            # Random, since a Redis that lost its last writes would count to the same version again.
            self._run(("rows", "put"), *_columns(rows), name, since, secrets.token_hex(8))

    def put_lists(self, rows: Rows) -> None:
        if rows.size:
            self._run(("rows", "put_lists"), *_columns(rows), LIST_MILLISECONDS)

    def touched(self, table: str) -> Array:
        return np.frombuffer(b"".join(self._run(("touched",), table)), np.uint64)

    def stage(self, task: Address, number: int, pieces: Iterable[Piece]) -> None:
        """Store a task's pieces, and last their count. They mean nothing until `commit`."""
        arguments: list[Any] = []
        size = total = 0
        for piece in pieces:
            if size > _BYTES_AT_ONCE:
                self._run(("stage",), str(task), "", *arguments)
                arguments, size = [], 0
            arguments += f"{piece.table}:{piece.group}:{number}", int(piece.base), piece.data
            size, total = size + len(piece.data), total + 1
        self._run(("stage",), str(task), total, *arguments)

    def report(
        self, task: Address, seconds: float, memory: dict[str, int], sent: dict[str, int]
    ) -> None:
        edges = [part for to, size in sent.items() for part in (f"{task.component}>{to}", size)]
        self._run(("spent",), task.component, seconds, str(task), encode(memory), *edges)

    def commit(self, parent: Checkpoint, new: Checkpoint, tasks: int, cuts: list[Cut]) -> None:
        kept = self._client.settings.topology.journal
        self._run(("commit",), encode(parent), encode(new), new.number, tasks, encode(cuts), kept)

    def _run(self, files: tuple[str, ...], *arguments: Any) -> Any:
        return self._client.run(("fence", *files), self.epoch, *arguments)


def _columns(rows: Rows) -> list[bytes]:
    lengths = (rows.lengths * rows.tails.itemsize).astype("<u4")
    return [column.tobytes() for column in (rows.keys, rows.heads, lengths, rows.tails)]
