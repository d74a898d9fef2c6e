"""Columns that wait their turn: the first in memory, and the rest in a file."""

import mmap
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.texts import Texts
from stormrec.errors import InputError


class Shelf:
    """The file has no name, and so outlives no process."""

    def __init__(self, memory_bytes: int) -> None:
        self._room = memory_bytes
        self._file: IO[bytes] | None = None
        self._mapped: mmap.mmap | None = None
        self._zeros = np.zeros(0, np.int64)  # the offsets of every column that has no text

    @contextmanager
    def filling(self) -> Iterator[None]:
        with ExitStack() as self._stack:
            yield
            if self._file:
                with _explained():
                    self._mapped = mmap.mmap(self._file.fileno(), 0)

    def put(self, column: Texts | Array) -> Callable[[], Any]:
        """Inside `filling`. Afterwards, what this returns gives the column back."""
        if not isinstance(column, Texts):
            return self._put(column)
        if len(column.data):
            data, offsets = map(self._put, column)
            return lambda: Texts(data(), offsets())
        if (count := len(column.offsets)) > len(self._zeros):
            self._zeros = np.zeros(count, np.int64)
        return lambda: Texts(np.empty(0, np.uint8), self._zeros[:count])

    def let_go(self) -> None:
        """Pages that were read would otherwise count as this process's memory until the end."""
        if self._mapped and hasattr(mmap, "MADV_DONTNEED"):
            self._mapped.madvise(mmap.MADV_DONTNEED)

    def _put(self, array: Array) -> Callable[[], Array]:
        self._room -= array.nbytes
        if self._room >= 0:
            return lambda: array
        with _explained():
            file = self._file = self._file or self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            dtype, count, start = array.dtype, len(array), file.tell()
            file.write(np.ascontiguousarray(array).data)
            file.write(bytes(8 - array.nbytes % 8))  # keeps the next one aligned
            file.flush()
        return lambda: np.frombuffer(self._mapped or b"", dtype, count, start)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot sort the log in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with more room."
        ) from None
