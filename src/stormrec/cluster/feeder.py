"""Writing events at a chosen pace."""

import time
from collections.abc import Callable

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.events.schema import Events

_TICK = 0.005  # seconds; what falls due within one goes out together
_MOST_AT_ONCE = 20_000  # so that progress shows


class Feeder:
    """`rate` is in events a second, and `speed` a multiple of the events' own time.

    With neither it does not wait. It calls `on_sent` with its count so far.
    """

    def __init__(
        self,
        write: Callable[[Events], None],
        rate: float | None = None,
        speed: float | None = None,
        on_sent: Callable[[int], None] = lambda sent: None,
    ) -> None:
        self.sent = 0
        self._write, self._rate, self._speed, self._on_sent = write, rate, speed, on_sent
        self._start = self._first_time = 0.0

    def feed(self, events: Events) -> None:
        if events.size and not self.sent:
            self._send(events.cut(0, 1))  # the clock starts once the connection is made
            self._start, self._first_time = time.monotonic(), events.time[0]
            events = events.cut(1, events.size)
        due, start = self._start + self._delays(events), 0
        while start < events.size:
            if (wait := due[start] - time.monotonic()) > 0:
                time.sleep(max(wait, _TICK))
            stop = min(int(due.searchsorted(time.monotonic(), "right")), start + _MOST_AT_ONCE)
            self._send(events.cut(start, stop))
            start = stop

    def _delays(self, events: Events) -> Array:
        if self._rate:
            return (self.sent + np.arange(events.size)) / self._rate
        if self._speed:
            return np.maximum.accumulate(events.time - self._first_time) / self._speed
        return np.zeros(events.size)

    def _send(self, events: Events) -> None:
        self._write(events)
        self.sent += events.size
        self._on_sent(self.sent)
