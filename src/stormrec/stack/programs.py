"""The outside programs that the stack needs."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from stormrec.errors import UnavailableError

_DEBIAN_PACKAGES = {
    "java": "default-jdk-headless",
    "javac": "default-jdk-headless",
    "lein": "leiningen",
    "memcached": "memcached",
    "mvn": "maven",
    "redis-server": "redis-server",
}


def require(*programs: str) -> None:
    """Name all the missing ones at once, with the command that installs them."""
    missing = sorted({program for program in programs if not shutil.which(program)})
    if missing:
        packages = " ".join(sorted({_DEBIAN_PACKAGES[program] for program in missing}))
        raise UnavailableError(
            f"Not found on the PATH: {', '.join(missing)}. "
            f"On Debian or Ubuntu, run: sudo apt-get install {packages}"
        )


def run(purpose: str, command: list[str], folder: Path) -> None:
    """Run a set-up step in `folder`, silently unless it fails."""
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise UnavailableError(f"Could not {purpose}:\n{last_lines(done.stdout + done.stderr)}")


def last_lines(output: str) -> str:
    return "\n".join(output.splitlines()[-12:])


def environment() -> dict[str, str]:
    """What a service inherits, and through Storm each component."""
    # Settings travel with the topology. JAVA_HOME would give workers another Java than the PATH's.
    inherited = {k: v for k, v in os.environ.items() if k not in ("STORMREC_CONFIG", "JAVA_HOME")}
    # Storm must find this environment's streamparse_run, activated or not.
    return inherited | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    }
