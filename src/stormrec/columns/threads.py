"""Using a second core. It pays on large batches, whose kernels let go of the interpreter."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Made = TypeVar("Made")


def aside(work: Callable[..., Made], *arguments: Any) -> Future[Made]:
    """In a thread of its own: one that was kept would be missing after a fork."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *arguments)
    pool.shutdown(wait=False)
    return future


def ahead(parts: Iterable[Made]) -> Generator[Made, None, None]:
    """The same parts, each made while the one before it is used."""
    rest = iter(parts)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, rest, None)
        while (part := coming.result()) is not None:
            coming = pool.submit(next, rest, None)
            yield part
