"""Served rows in the reader's own memory, dropped one by one as Redis says that they changed."""

import re
from collections.abc import Sequence

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.state.access import LOOKUPS, MISSES, NOTED, rows_in
from stormrec.state.table import Table

_MOST_BYTES = 64 << 20  # of one table
_MOST_MISSES = 4096  # that one call of a kernel reports

Change = tuple[bytes, bytes]
"""The version that a write gave its table, and the keys that it wrote."""


class Copy(Table):
    """Some rows of a table, none of them older than `version`."""

    def __init__(self, layout: Table, version: bytes) -> None:
        super().__init__(layout.head, layout.tail, noted=_MOST_MISSES)
        self.durable = True  # keeps blank rows, which are worth knowing too
        self.version = version
        self.glimpsed: set[bytes] = set()
        """Later versions, that some of the rows are of."""
        self.is_full = False
        self._counts = self._notes.data  # as plain integers

    def keep(self, rows: Rows) -> None:
        self.put(rows)
        self.is_full = self.nbytes > _MOST_BYTES

    @property
    def since(self) -> bytes:
        """Where its version stands among the changes: the start, unless a write gave it."""
        return (re.match(rb"\d+-\d+(?=:)", self.version) or [b"0"])[0]

    def take_notes(self) -> tuple[int, list[int]]:
        """How many rows kernels have looked up since the last call, and which keys they missed."""
        counts = self._counts
        lookups, misses = counts[LOOKUPS], counts[MISSES]
        counts[LOOKUPS] = counts[MISSES] = 0
        if not misses:
            return lookups, []
        return lookups, list(set(self._notes[NOTED : NOTED + misses].view(np.uint64).tolist()))

    def follow(self, changes: Sequence[Change]) -> bool:
        """Take in the changes from its own version on. False if they are not all there.

        Then Redis has dropped the oldest of them, or has lost writes.
        """
        if not {self.version, *self.glimpsed} <= {version for version, _ in changes}:
            return False
        self._evict(np.frombuffer(bytearray().join(keys for _, keys in changes[1:]), np.uint64))
        self.version, self.glimpsed = changes[-1][0], set()
        return True

    def _evict(self, keys: Array) -> None:
        rows = rows_in(self.arrays, keys)
        self.take_notes()
        rows = rows[rows < self._count]
        # The index cannot let go of a key. Under its complement, the row waits to be dropped.
        self._keys[rows] = ~self._keys[rows]
        self._heads[rows], self._spans[rows], self._unsaved[rows] = 0, 0, False
