"""A topology with default settings starts behind ten million records."""

import subprocess
from pathlib import Path

import psutil
import pytest

from cluster.deployment import Deployment, until
from stormrec.cluster.kafka.client import Client
from stormrec.stack import jars

RECORDS = 10_000_000


@pytest.mark.timeout(1800)
def test_it_drains_with_flat_memory_and_no_restart(stack, tmp_path):
    deployment = Deployment(stack, tmp_path, "backlog")
    kafka = Client(deployment.settings)
    kafka.create_topics()
    flood = [Path(__file__).with_name("Flood.java"), stack.ports.address("kafka"), kafka.topic]
    command = ["java", "-cp", f"{jars.kafka()}/*", *flood, str(RECORDS)]
    subprocess.run(command, check=True, capture_output=True)
    kafka.close()

    def memory_after(records):
        until(lambda: deployment.readable() >= records, 1500, pause=0.5)
        return {pid: psutil.Process(pid).memory_info().rss for pid in stack.component_pids()}

    deployment.submit()
    try:
        until(lambda: deployment.readable() > 0, 300)
        epoch = deployment.reader.standing().epoch
        early, late = memory_after(RECORDS * 0.4), memory_after(RECORDS * 0.9)
        status = deployment.cluster.wait(300)
        assert (status["events"], status["epoch"]) == (RECORDS, epoch)
        assert early.keys() == late.keys()
        assert max(late[pid] - early[pid] for pid in late) < 64 << 20
        assert len(deployment.recommender.similar("i0")) == 10
    finally:
        deployment.kill()
        deployment.recommender.close()
