"""stormrec beside its peers, as tables and a plot. `make bench` installs them and runs this.

    python benchmarks/compare.py [LOG.parquet ...] [--only reads turn] [--sides stormrec]

With no log it generates one. New figures replace their old ones in the results file, and the rest
stay. `--only` with no section measures nothing, and reports what the file holds.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import psutil
import synthetic
from peers import report

HERE = Path(__file__).resolve().parent
GENERATED = 1_000_000  # events

SECTIONS = {
    "storm": ["stormrec", "recipe"],
    "batches": ["stormrec", "pathway", "rtrec"],
    "file": ["stormrec"],
    "turn": ["stormrec", "rtrec"],
    "reads": ["stormrec", "implicit"],
    "rebuild": ["stormrec", "implicit"],
    "start": ["stormrec"],
}
PACKAGES = {
    "stormrec": ["stormrec", "numba"],
    "recipe": ["streamparse", "kafka-python", "redis"],
    "pathway": ["pathway"],
    "rtrec": ["rtrec", "scikit-learn"],
    "implicit": ["implicit", "scipy"],
}
PRINT_VERSIONS = """
import sys
from importlib.metadata import version
print(", ".join(f"{package} {version(package)}" for package in sys.argv[1:]))
"""


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(": ")[2] for line in cpuinfo if line.startswith("model name")]
    return (
        f"{names[0] if names else platform.machine()}, cores: {len(os.sched_getaffinity(0))}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, Python {platform.python_version()}"
    )


def logs(paths: list[Path], events: int | None, folder: Path) -> Iterator[Path]:
    if not paths:
        generated = folder / f"generated-{events or GENERATED}.parquet"
        synthetic.log(events or GENERATED).write_parquet(generated)
        yield generated
    for path in paths:
        if events:
            head, path = (
                pl.read_parquet(path, n_rows=events),
                folder / f"{path.stem}-{events}.parquet",
            )
            head.write_parquet(path)
        yield path.resolve()


def measure(side: str, work: str, log: Path, given: argparse.Namespace) -> report.Figures:
    python = sys.executable if side in ("stormrec", "recipe") else given.peers / "bin/python"

    def run(*arguments: object) -> str:
        command = [python, *map(str, arguments)]
        return subprocess.check_output(command, cwd=HERE, text=True).splitlines()[-1]

    figures = json.loads(run("-m", f"peers.with_{side}", work, log, "--seconds", given.seconds))
    return figures | {"versions": run("-c", PRINT_VERSIONS, *PACKAGES[side]), "machine": machine()}


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition(".")[0])
    add = parser.add_argument
    add("logs", nargs="*", type=Path, help="Parquet, in time order: user, item and timestamp")
    add("--only", nargs="*", choices=SECTIONS, default=list(SECTIONS))
    add("--sides", nargs="+", choices=PACKAGES, default=list(PACKAGES))
    add("--events", type=int, help="only the first so many of each log")
    add("--seconds", type=float, default=20, help="the budget of each slow peer")
    add("--peers", type=lambda name: Path(name).resolve(), default=HERE.parent / ".venv-peers")
    add("--results", type=Path, default=HERE / "results.json")
    add("--plot", type=Path, default=HERE.parent / "docs/speed.svg")
    return parser.parse_args()


def main() -> None:
    given, names, failed = options(), [], []
    results = json.loads(given.results.read_text()) if given.results.exists() else {}
    jobs = [(work, side) for work in given.only for side in SECTIONS[work] if side in given.sides]
    with tempfile.TemporaryDirectory(prefix="stormrec-bench-") as folder:
        for number, log in enumerate(logs(given.logs, given.events, Path(folder))):
            names.append(log.stem)
            found = results.setdefault(log.stem, {})
            for work, side in jobs:
                if number and work == "start":  # start-up and latency: on the first log only
                    continue
                key, began = f"{work}/{side}", time.monotonic()
                work = "live" if key == "storm/stormrec" and not number else work
                try:
                    found[key] = measure(side, work, log, given)
                except subprocess.CalledProcessError:
                    found.pop(key, None)
                    failed.append(f"{log.stem} {key}")
                given.results.write_text(json.dumps(results, indent=2))
                print(f"{log.stem} {key}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(report.markdown({name: results[name] for name in names}), flush=True)
    plot = ["-m", "peers.plot", given.results.resolve(), given.plot.resolve(), *names]
    subprocess.run([given.peers / "bin/python", *plot], cwd=HERE, check=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
