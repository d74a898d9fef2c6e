"""However a command ends, short of a bug, there is no traceback."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stormrec.cli.output import note
from stormrec.errors import StormrecError

INTERRUPTED = 130


@contextmanager
def clean_exits() -> Iterator[None]:
    sys.unraisablehook = _on_unraisable
    try:
        yield
    except BrokenPipeError:
        _drop_output()
        sys.exit(1)
    except StormrecError as error:
        _fail(str(error))
    except OSError as error:
        _drop_output()
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except MemoryError:
        _fail("Out of memory. `stormrec status` shows what holds it.")
    except (KeyboardInterrupt, Exception) as error:
        if not _is_interrupt(error):
            raise
        sys.exit(INTERRUPTED)


def _fail(message: str) -> None:
    note(f"Error: {message}")
    sys.exit(1)


def _drop_output() -> None:
    """Or Python would try to flush it again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _is_interrupt(error: BaseException | None) -> bool:
    # Compiled code reports a Ctrl-C as the cause of another error.
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _on_unraisable(unraisable: Any) -> None:
    # A Ctrl-C that lands in one of the compiler's callbacks would be printed and then ignored.
    # Leaving at once is safe: a store survives a kill.
    if _is_interrupt(unraisable.exc_value):
        os.write(2, b"\x1b[?25h\n" if os.isatty(2) else b"")  # a progress bar hides the cursor
        os._exit(INTERRUPTED)
    sys.__unraisablehook__(unraisable)
