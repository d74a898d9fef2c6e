"""Running the application in one process, until it is told to stop."""

import asyncio
import errno
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import Callable

import uvicorn

from stormrec.errors import StormrecError
from stormrec.recommender import Recommender
from stormrec.service.app import App
from stormrec.service.guard import Guard
from stormrec.service.protocol import BoundedHead
from stormrec.service.state import Service
from stormrec.service.tally import Board
from stormrec.service.warming import warm_up

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_GRACE = 20  # seconds for the requests in hand, once told to stop
_SWITCH_INTERVAL = 0.0005  # a query gives up the GIL at each kernel, and must get it back quickly


def bind(host: str, port: int, *, shared: bool = False) -> socket.socket:
    """Not yet listening, so that until the service can answer, a client is refused at once."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if shared:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listener.bind(address)
    except (OSError, OverflowError, UnicodeError) as error:
        in_use = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = "the port is in use" if in_use else getattr(error, "strerror", error)
        cure = "--port" if in_use else "--host or --port"
        raise StormrecError(
            f"Cannot listen on {host}:{port}: {cause}. Try another {cure}."
        ) from None
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(
    recommender: Recommender,
    listener: socket.socket,
    guard: Guard,
    on_ready: Callable[[], object],
    is_wanted: Callable[[float], bool] = lambda _: True,
    board: Board | None = None,
) -> None:
    """Until a signal comes or `is_wanted`, given the seconds served so far, says no.

    Then the requests in hand are finished.
    """
    start_logging()
    warm_up(recommender.settings)
    service = Service(recommender, board or Board())
    config = uvicorn.Config(
        App(service, guard),
        interface="asgi3",
        http=BoundedHead,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than load balancers keep theirs
        timeout_graceful_shutdown=_GRACE,
    )
    server = uvicorn.Server(config)
    for number in STOP_SIGNALS:  # or uvicorn would raise it again, before the store is closed
        signal.signal(number, server.handle_exit)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.collect()
    gc.freeze()  # numba's objects would make each full collection a long pause

    async def run() -> None:
        await service.monitor.look()
        serving = asyncio.create_task(server.serve([listener]))
        while not (server.started or serving.done()):
            await asyncio.sleep(0.01)
        if server.started:
            on_ready()
        start = time.monotonic()
        while not (await asyncio.wait([serving], timeout=1))[0]:
            server.should_exit |= not is_wanted(time.monotonic() - start)
            await service.monitor.look()
        await serving

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(run())


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("stormrec").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # our own errors quote its causes, once
