"""`stormrec serve` as a process of its own on loopback, and a plain client for it."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families

COMMAND = [sys.executable, "-m", "stormrec.cli"]


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Server:
    """Runs a command that prints its address. Keyword arguments are environment variables."""

    def __init__(self, *arguments: object, command: list[str] = COMMAND, **variables: str) -> None:
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STORMREC_")}
        self.process = subprocess.Popen(
            [*command, *map(str, arguments), "--port", "0"],
            env=inherited | variables,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        self.printed = ""
        while not (address := re.search(r"http://127\.0\.0\.1:(\d+)", self.printed)):
            line = self.process.stdout.readline()
            assert line, self.log
            self.printed += line
        self.url, self.port = address[0], int(address[1])

    @property
    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def connect(self) -> closing[http.client.HTTPConnection]:
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def request(self, method: str, path: str, body: Any = None, headers: Any = None) -> Reply:
        with self.connect() as connection:
            data = json.dumps(body).encode() if isinstance(body, dict | list) else body
            connection.request(method, path, data, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, path: str, headers: Any = None, **query: Any) -> Reply:
        return self.request("GET", f"{path}?{urlencode(query, doseq=True)}", None, headers)

    def post(self, path: str, body: Any, headers: Any = None) -> Reply:
        return self.request("POST", path, body, headers)

    def ids(self, path: str, **query: Any) -> list[str]:
        reply = self.get(path, **query)
        assert reply.status == 200, reply.body
        return [entry["item"] for entry in reply.json["items"]]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        samples = [s for family in families for s in family.samples if s.name == f"stormrec_{name}"]
        return sum(s.value for s in samples if labels.items() <= s.labels.items())

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.process.send_signal(number)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.process.stdout.close()
        self._log.close()


def eventually(condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
