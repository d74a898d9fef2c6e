"""What the benchmarks on Storm share: a stack of their own, and the tests' way to deploy on it."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from cluster.deployment import Deployment, losing_writes, until
from cluster.harness import Project, free_port_offset
from servers import Server
from stormrec import Recommender
from stormrec.demo import Shop
from stormrec.stack import Stack

__all__ = ["Deployment", "Project", "Server", "fresh_stack", "losing_writes", "until"]


@contextmanager
def fresh_stack() -> Iterator[Stack]:
    """Every service on free ports, with nothing left behind. The kernels are compiled first."""
    with Recommender(config={}) as warming:
        warming.ingest(Shop().events(5000))
        warming.recommend("anyone")
    with tempfile.TemporaryDirectory(prefix="stormrec-bench-") as home:
        stack = Stack(Path(home), free_port_offset())
        try:
            stack.up()
            yield stack
        finally:
            stack.down()
