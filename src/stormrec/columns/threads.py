"""Using a second core. It pays on large batches, whose kernels let go of the interpreter."""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

Made = TypeVar("Made")


def aside(work: Callable[..., Made], *arguments: Any) -> Future[Made]:
    """In a thread of its own. An executor would take no work after a fork, or at exit."""
    future: Future[Made] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run).start()
    except RuntimeError:  # no more threads can be started
        run()
    return future


def ahead(parts: Iterable[Made]) -> Generator[Made, None, None]:
    """The same parts, each made while the one before it is used."""
    rest = iter(parts)
    coming = aside(next, rest, None)
    try:
        while (part := coming.result()) is not None:
            coming = aside(next, rest, None)
            yield part
    finally:
        coming.exception()  # waits, so that nothing goes on behind the caller's back
