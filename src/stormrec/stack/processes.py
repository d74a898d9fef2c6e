"""Starting, finding and ending the stack's processes, and no others."""

import ipaddress
import signal
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from stormrec.errors import UnavailableError
from stormrec.stack import programs

# Storm's workers and their components outlive their parents, but keep their environment.
_MARK = "STORMREC_STARTED_IN"


class Daemon:
    """A process that outlives its starter, with a folder of its own and a log."""

    def __init__(self, folder: Path, log: Path) -> None:
        self.folder = folder
        self.log = log
        self._child: subprocess.Popen[bytes] | None = None

    def launch(self, command: list[str]) -> None:
        self.log.parent.mkdir(exist_ok=True)
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                command,
                cwd=self.folder,
                env=marked_environment(self.folder),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self.folder / "pid").write_text(str(self._child.pid))

    def process(self) -> psutil.Process | None:
        if self._child:
            self._child.poll()  # reaps it, if it has died
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int((self.folder / "pid").read_text()))
            # Pids are reused, but a stranger does not work in our folder.
            if Path(process.cwd()) == self.folder:
                return process
        return None


def marked_environment(folder: Path) -> dict[str, str]:
    """An environment by which `marked` finds a process and all that descend from it."""
    return programs.environment() | {_MARK: str(folder)}


def marked(folder: Path) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.environ().get(_MARK) == str(folder):
                found.append(process)
    return found


def kill_marked(folder: Path) -> None:
    while found := marked(folder):  # again, in case one had just started another
        end(found, signal.SIGKILL)


def end(processes: list[psutil.Process], first: signal.Signals, patience: float = 20) -> None:
    """Send the signal `first`, then SIGKILL to any that outlast `patience` seconds."""
    for sent in (first, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(sent)
        if wait_until(lambda: all(map(_has_ended, processes)), patience):
            return
    pids = [process.pid for process in processes if not _has_ended(process)]
    raise UnavailableError(f"The processes {pids} did not end, even on SIGKILL.")


def _has_ended(process: psutil.Process) -> bool:
    try:
        # A JVM shows as a zombie while its last threads still hold its sockets.
        zombie = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return zombie or not process.is_running()
    except psutil.NoSuchProcess:
        return True


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def check_loopback(processes: Iterable[psutil.Process]) -> None:
    """Raise if one of `processes` can be reached from another machine."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for connection in process.net_connections("tcp"):
                if connection.status != psutil.CONN_LISTEN:
                    continue
                host, port = connection.laddr
                if not ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback:
                    raise UnavailableError(
                        f"Stopped, because {process.name()} listened on {host}:{port}, which is "
                        "not loopback. Put Java 17 or 25 first on the PATH, and try again."
                    )
