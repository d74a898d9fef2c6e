"""The peak memory of a new process that ingests a log: python benchmarks/peak_memory.py LOG"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

STORMREC = [sys.executable, "-m", "stormrec.cli"]


def peak_of_ingest(log: Path, store: Path) -> int:
    """In bytes. This process must stay small, since a child's peak starts at its parent's size."""
    environment = {name: value for name, value in os.environ.items() if name != "STORMREC_CONFIG"}
    command = [*STORMREC, "ingest", log, "--db", store]
    child = subprocess.Popen(command, cwd=store.parent, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("The ingest failed.")
    return usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("log", type=Path)
    log = parser.parse_args().log.resolve()
    with tempfile.TemporaryDirectory(prefix="stormrec-bench-") as folder:
        small, store = Path(folder, "small.parquet"), Path(folder, "bench.db")
        generator = Path(__file__).with_name("synthetic.py")
        subprocess.run([sys.executable, generator, "20000", small], check=True)
        # Twice, as the first may have to compile, which takes memory of its own.
        floor = min(peak_of_ingest(small, Path(folder, f"{name}.db")) for name in "ab")
        peak = peak_of_ingest(log, store)
        command = [*STORMREC, "status", "--db", store, "--json"]
        status = json.loads(subprocess.check_output(command, cwd=folder))
    tables = sum(status["memory"].values())
    print(
        f"{log.name}, {status['events']:,} events: a peak of {peak / 1e6:,.0f} MB resident; "
        f"{floor / 1e6:,.0f} MB for 20,000 events. Its tables hold {tables / 1e6:,.0f} MB."
    )


if __name__ == "__main__":
    main()
