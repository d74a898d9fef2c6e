"""Storm's JSON messages, in place of pystorm's serializer, which copies each several times."""

import sys
import threading
import time
from typing import Any, TextIO

import msgspec
from pystorm.exceptions import StormWentAwayError

_SIGN_OF_LIFE = 2  # seconds


class Pipes:
    def __init__(self, output: TextIO) -> None:
        self.output_stream = output.buffer
        self._input = open(sys.stdin.fileno(), "rb", 1 << 16, closefd=False)  # noqa: SIM115
        self._output, self._lock = output, threading.RLock()
        self._busy_since: float | None = None
        threading.Thread(target=self._show_life, daemon=True).start()

    def read_message(self) -> Any:
        self._busy_since, lines = None, []
        while (line := self._input.readline()) != b"end\n":
            if not line:
                raise StormWentAwayError
            lines.append(line)
        self._busy_since = time.monotonic()
        return msgspec.json.decode(b"".join(lines))

    def send_message(self, message: dict[str, Any]) -> None:
        data = msgspec.json.encode(message) + b"\nend\n"
        with self._lock:
            try:
                self.output_stream.write(data)
                self.output_stream.flush()
            except OSError:
                raise StormWentAwayError from None

    def _show_life(self) -> None:
        """Storm ends a worker when a component is silent, as it is while it loads or compiles."""
        while True:
            time.sleep(_SIGN_OF_LIFE)
            since = self._busy_since
            if since and time.monotonic() - since > _SIGN_OF_LIFE:
                self.send_message({"command": "log", "msg": "Still working.", "level": 1})
