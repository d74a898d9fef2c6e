"""Several processes on one port. Each opens the store, or the cluster, for itself."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Semaphore
from pathlib import Path

from stormrec.errors import StormrecError
from stormrec.recommender import Recommender
from stormrec.service.guard import Guard
from stormrec.service.server import STOP_SIGNALS, bind, serve, start_logging
from stormrec.service.tally import Board

_processes = multiprocessing.get_context("spawn")  # neither SQLite nor threads survive a fork
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Job:
    opener: Callable[[], Recommender]
    address: tuple[str, int]
    guard: Guard
    folder: Path
    ready: Semaphore

    def start(self, number: int) -> BaseProcess:
        worker = _processes.Process(target=self._work, args=(number, os.getpid()))
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # inherited: we pass Ctrl-C on
        worker.start()
        signal.signal(signal.SIGINT, handler)
        return worker

    def _work(self, number: int, parent: int) -> None:
        try:
            # A socket each, for the kernel to share out connections: one would favour a worker.
            with bind(*self.address, shared=True) as listener, self.opener() as recommender:
                serve(
                    recommender,
                    listener,
                    self.guard,
                    on_ready=self.ready.release,
                    is_wanted=lambda _: os.getppid() == parent,
                    board=Board(self.folder, number),
                )
        except StormrecError as error:
            sys.exit(f"Error: {error}")


def serve_in_workers(
    opener: Callable[[], Recommender],
    listener: socket.socket,
    guard: Guard,
    on_ready: Callable[[], object],
    count: int,
) -> None:
    """As `serve`. A worker that dies is replaced, unless they have not all been ready yet."""
    start_logging()
    address = listener.getsockname()[:2]
    listener.close()  # it has shown that the port is ours alone
    stop = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    with tempfile.TemporaryDirectory(prefix="stormrec-serve-") as folder:
        job = _Job(opener, address, guard, Path(folder), _processes.Semaphore(0))
        workers: list[BaseProcess] = []
        try:
            # In turn, so that only the first compiles kernels, makes the store or reports a fault.
            while len(workers) < count and not stop.is_set():
                workers.append(job.start(len(workers)))
                while not (job.ready.acquire(timeout=0.1) or stop.is_set()):
                    if not workers[-1].is_alive():
                        raise StormrecError("A worker could not start.")
            if not stop.is_set():
                on_ready()
            _keep_alive(workers, job, stop)
        finally:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join()


def _keep_alive(workers: list[BaseProcess], job: _Job, stop: threading.Event) -> None:
    while not stop.wait(0.5):
        for number, worker in enumerate(workers):
            if not worker.is_alive():
                _log.error("A worker ended with status %s, and is replaced.", worker.exitcode)
                workers[number] = job.start(number)
