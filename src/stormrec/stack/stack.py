"""The services of one home, started and stopped together or one by one."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from signal import SIGTERM, Signals

import psutil
from filelock import FileLock

from stormrec.cluster.home import default_home
from stormrec.errors import InputError, StoreError, UnavailableError
from stormrec.stack import processes, programs
from stormrec.stack.ports import Ports, is_free
from stormrec.stack.services import SERVICES

_START_SECONDS = 120


@dataclass(frozen=True)
class Status:
    name: str
    address: str
    pid: int | None
    answers: bool


class Stack:
    """Kafka, Redis, Memcached, ZooKeeper, Nimbus and a Supervisor, which outlive this object.

    Args:
        home: The folder for data and logs. Default: `STORMREC_HOME`, or the user's data folder.
        port_offset: Added to every standard port. Default: the one `home` last ran with, or 0.
    """

    def __init__(self, home: Path | None = None, port_offset: int | None = None) -> None:
        self.home = (home or default_home()).expanduser().resolve()
        self.logs = self.home / "logs"
        self.ports = self._remembered_ports() if port_offset is None else Ports(port_offset)
        self._daemons = {
            name: processes.Daemon(self.home / name, self.logs / f"{name}.log") for name in SERVICES
        }

    def up(self) -> None:
        """Start whatever is down, and wait until everything answers."""
        self.start(*SERVICES)

    def down(self) -> None:
        """Stop every service, worker and component. Data and submitted topologies stay."""
        if self.home.is_dir():
            with self._lock():
                self._shut_down(list(SERVICES))

    def status(self) -> list[Status]:
        return [
            Status(name, self.ports.address(name), self.pid(name), self._answers(name))
            for name in SERVICES
        ]

    def start(self, *names: str) -> None:
        """Start these services side by side, and wait until they answer.

        If one fails, those that this call started are stopped again.
        """
        with self._lock():
            absent = [name for name in names if self.pid(name) is None]
            programs.require(*(SERVICES[name].program for name in absent))
            self._claim_ports(absent)
            try:
                for name in absent:
                    self._launch(name)
                for name in names:
                    self._await(name)
                processes.check_loopback(self._processes(absent))
            except BaseException:
                self._shut_down(absent)
                raise

    def stop(self, name: str, signal: Signals = SIGTERM) -> None:
        """End one service, and wait until it is gone. Workers outlive their Supervisor."""
        processes.end(self._processes([name]), signal)

    def pid(self, name: str) -> int | None:
        process = self._daemons[name].process()
        return process.pid if process else None

    def worker_pids(self) -> list[int]:
        """The worker JVMs, without the JVMs that start them and relay their output."""
        return [
            pid
            for pid, command in self._supervised().items()
            if "org.apache.storm.daemon.worker.Worker" in command
            and "org.apache.storm.LogWriter" not in command
        ]

    def component_pids(self) -> dict[int, str]:
        """The Python components, each with its class, such as `bolts.clean.CleanBolt`."""
        return {
            pid: command[-1].split()[-1]
            for pid, command in self._supervised().items()
            if any(Path(word).name == "streamparse_run" for word in command[:2])
        }

    def _supervised(self) -> dict[int, list[str]]:
        commands = {}
        for process in processes.marked(self._daemons["supervisor"].folder):
            with suppress(psutil.NoSuchProcess):
                commands[process.pid] = process.cmdline()
        return commands

    def _processes(self, names: list[str]) -> list[psutil.Process]:
        return [process for name in names if (process := self._daemons[name].process())]

    def _answers(self, name: str) -> bool:
        return self.pid(name) is not None and SERVICES[name].answers(self.ports)

    def _lock(self) -> FileLock:
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            (self.home / "lock").touch()
        except OSError as error:
            raise StoreError(
                f"Cannot write in {self.home}: {error.strerror}. Choose another STORMREC_HOME."
            ) from error
        return FileLock(self.home / "lock")

    def _remembered_ports(self) -> Ports:
        file = self.home / "port-offset"
        return Ports(int(file.read_text() or 0)) if file.exists() else Ports()

    def _claim_ports(self, names: list[str]) -> None:
        remembered = self._remembered_ports()
        if self.ports != remembered and self._processes(list(SERVICES)):
            raise InputError(
                f"The stack in {self.home} is running with port offset {remembered.offset}. "
                "Run `stormrec stack down` before changing it."
            )
        for name in names:
            # Workers that outlived their Supervisor rightly hold its slots.
            adopts = name == "supervisor" and self.worker_pids()
            for port in [self.ports[name]] if adopts else self.ports.of(name):
                if not is_free(port):
                    raise UnavailableError(_port_in_use(name, port))
        if self.ports != remembered:
            (self.home / "port-offset").write_text(str(self.ports.offset))

    def _launch(self, name: str) -> None:
        service, daemon = SERVICES[name], self._daemons[name]
        daemon.folder.mkdir(exist_ok=True)
        daemon.launch([service.program, *service.prepare(daemon.folder, self.ports)])

    def _await(self, name: str) -> None:
        processes.wait_until(lambda: not self.pid(name) or self._answers(name), _START_SECONDS)
        if not self._answers(name):
            problem = f"gave no answer in {_START_SECONDS} s" if self.pid(name) else "exited"
            log = self._daemons[name].log
            ending = programs.last_lines(log.read_text(errors="replace"))
            raise UnavailableError(f"{name} {problem}. Its log, {log}, ends:\n{ending}")

    def _shut_down(self, names: list[str]) -> None:
        # Storm is made to be killed, and goes first so that no component sees a service vanish.
        if "supervisor" in names:
            processes.kill_marked(self._daemons["supervisor"].folder)
        # Nimbus needs ZooKeeper to give up its leadership, or the next one waits for it.
        processes.end(self._processes([name for name in names if name != "zookeeper"]), SIGTERM)
        if "zookeeper" in names:
            self.stop("zookeeper")


def _port_in_use(name: str, port: int) -> str:
    message = (
        f"Port {port}, which {name} needs, is in use. Stop what listens there, "
        "or move the stack with `stormrec stack up --port-offset 100`."
    )
    if name in ("redis", "memcached"):
        message += (
            f" Debian and Ubuntu start a {name} of their own when it is installed; to stop "
            f"that one, run: sudo systemctl disable --now {SERVICES[name].program}"
        )
    return message
