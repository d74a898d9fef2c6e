"""The generated shop's visitors, as clients of a running service."""

import math
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import chain, cycle, islice

import msgspec

from stormrec.demo.shop import Shop

_TICK = 0.05  # seconds between posts
_EVENTS_A_TICK = 10  # on average
_EVENTS_A_QUERY = 4
_TICKS_A_MISTAKE = 80

# What careless clients send, so that the dashboard has rejects to show.
_MISTAKES: tuple[dict[str, object], ...] = (
    {"user": ""},
    {"value": "19,99 €"},
    {"timestamp": "yesterday"},
    {"item": None},
)


def start_traffic(shop: Shop, host: str, port: int) -> None:
    """It ends when the service does."""
    connection = HTTPConnection(host, port)
    threading.Thread(target=_visit, args=(shop, connection), daemon=True).start()


def _visit(shop: Shop, connection: HTTPConnection) -> None:
    def ask(method: str, path: str, body: bytes | None = None) -> None:
        connection.request(method, path, body)
        connection.getresponse().read()

    stream = chain.from_iterable(frame.iter_rows(named=True) for frame in shop.stream())
    with closing(connection), suppress(OSError, HTTPException):
        for mistake in cycle(_MISTAKES):
            for tick in range(_TICKS_A_MISTAKE):
                events = list(islice(stream, _busyness(time.monotonic())))
                for event in events[::_EVENTS_A_QUERY]:
                    ask("GET", f"/v1/recommend?user={event['user']}")
                if not tick:
                    events[0] |= mistake
                ask("POST", "/v1/events", msgspec.json.encode(events))
                time.sleep(_TICK)


def _busyness(now: float) -> int:
    return round(_EVENTS_A_TICK * (1 + 0.4 * math.sin(now / 7) + 0.2 * math.sin(now / 2.3)))
