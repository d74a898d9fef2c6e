"""Preparing a component's process."""

import gc
import hashlib
import importlib.util
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from platformdirs import user_cache_path


def take_stdout() -> TextIO:
    """Keep the pipe to Storm for the protocol. All else that prints, even C, goes to the log."""
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return pipe


def start_lean() -> None:
    """A worker starts a dozen of these at once, and a recovery waits for them all."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each has a thread spin on every core
    # Imports and batches make objects by the thousand and few cycles, so collecting finds little.
    gc.set_threshold(200_000)


def use_shipped_code() -> None:
    """Run the stormrec that was submitted, from a folder that outlasts the submit.

    Storm unpacks each submit in a new folder, and numba keeps compiled kernels by their path.
    """
    shipped = Path(sys.path[-1]) / "stormrec"  # streamparse has just added the unpacked jar
    lasting = lasting_folder(shipped, user_cache_path("stormrec"))
    found = importlib.util.find_spec("stormrec")
    installed = Path(found.origin).parent if found and found.origin else shipped
    if installed != shipped and _digest(installed) == lasting.name:
        return
    with suppress(OSError):  # another component was quicker, or there is nowhere to write
        _copy(shipped, lasting)
    sys.path.insert(0, str(lasting if lasting.exists() else shipped.parent))


def lasting_folder(package: Path, cache: Path) -> Path:
    """Where the copy of this very code is kept."""
    return cache / "code" / _digest(package)


def _digest(package: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted([*package.rglob("*.py"), *package.rglob("*.lua")]):
        digest.update(b"%b\0%b\0" % (bytes(path.relative_to(package)), path.read_bytes()))
    return digest.hexdigest()[:16]


def _copy(package: Path, folder: Path) -> None:
    """The folder appears whole or not at all."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            shutil.copytree(package, Path(work, "copy", package.name))
            Path(work, "copy").rename(folder)
