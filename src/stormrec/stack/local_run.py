"""Makes `sparse run` work on Storm 2, and `sparse` explain a missing program or Nimbus.

streamparse calls `storm jar ... Flux --local`. Storm 2 ignores `--local`, and deploys to whatever
Nimbus is configured. This adapter runs the same jar and YAML in a `LocalCluster` instead.
"""

import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from thriftpy2.transport import TTransportException

from stormrec.errors import StormrecError, UnavailableError
from stormrec.stack import jars, processes, programs, services

_EXPECTED = re.compile(
    r"storm jar (?P<jar>.+) org\.apache\.storm\.flux\.Flux --local --no-splash "
    r"--sleep (?P<seconds>\d+) (?P<yaml>.+)"
)
_FOREVER = 10**9  # seconds; streamparse's own "forever" overflows in Storm


def install() -> None:
    """Adapt `sparse`. A topology file calls this on import. Elsewhere it does nothing."""
    if run := sys.modules.get("streamparse.cli.run"):
        vars(run).update(
            local=_run_instead,
            local_storm_version=lambda: jars.STORM_VERSION,
            storm_lib_version=lambda: jars.STORM_VERSION,
        )
        for command in (run, sys.modules.get("streamparse.cli.submit", run)):
            vars(command).update(jar_for_deploy=_build_jar)
        sys.excepthook = _explain


def _build_jar(simple_jar: bool = False) -> str:
    from streamparse.cli.jar import jar_for_deploy

    programs.require("java", "lein")
    return jar_for_deploy(simple_jar)


def _explain(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if isinstance(error, TTransportException):
        cure = "Check `nimbus` in config.json, or run `stormrec stack up`."
        print(f"error: Cannot reach Nimbus ({error.message}). {cure}", file=sys.stderr)
    elif isinstance(error, StormrecError):
        print(f"error: {error}", file=sys.stderr)
    elif not isinstance(error, KeyboardInterrupt):
        sys.__excepthook__(kind, error, trace)


def _run_instead(command: str) -> None:
    expected = _EXPECTED.fullmatch(command)
    if not expected:
        sys.exit(f"error: `sparse run` needs streamparse 5.0.1. This one would run: {command}")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    yaml = Path(expected["yaml"])
    try:
        _run(Path(expected["jar"]), yaml, min(int(expected["seconds"]), _FOREVER))
    except KeyboardInterrupt:
        print("Stopped.")
    finally:
        yaml.unlink()


def _run(jar: Path, yaml: Path, seconds: int) -> None:
    with tempfile.TemporaryDirectory(prefix="stormrec-run-") as name:
        folder = Path(name)
        command = _command(folder, jar, yaml, seconds)
        environment = processes.marked_environment(folder)
        with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL) as storm:
            try:
                while storm.poll() is None:
                    processes.check_loopback(processes.marked(folder))
                    with suppress(subprocess.TimeoutExpired):
                        storm.wait(timeout=2)
            finally:
                storm.kill()
                processes.kill_marked(folder)
    if storm.returncode:
        raise UnavailableError(f"Storm exited with status {storm.returncode}. Its log is above.")


def _command(folder: Path, jar: Path, yaml: Path, seconds: int) -> list[str]:
    return [
        "java",
        *services.WORKER_JVM,
        *services.storm_options(),
        "-Dstormrec.log.level=warn",
        f"-Djava.io.tmpdir={folder}",
        f"-Dstorm.log.dir={folder}",
        f"-Dstorm.jar={jar}",
        f"-Dstorm.local.sleeptime={seconds}",
        # Flux comes last, or its own resources/ would hide the topology's.
        *("-cp", f"{jars.storm()}/*:{jar}:{jars.flux()}/*"),
        *("org.apache.storm.LocalCluster", "org.apache.storm.flux.Flux", "--no-splash", str(yaml)),
    ]
