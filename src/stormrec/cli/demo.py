"""`stormrec demo`: the main job, embedded, on a generated shop."""

import math
import socket
import sys
import time
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from stormrec.cli.command import command
from stormrec.cli.options import Target
from stormrec.cli.output import progress, say, say_table
from stormrec.cli.serve import DEFAULT_HOST, DEFAULT_PORT
from stormrec.errors import StormrecError, UnavailableError

if TYPE_CHECKING:
    from stormrec.demo import Shop
    from stormrec.demo.ripple import Ripple
    from stormrec.recommender import Recommender

app = Typer()

_EVENTS = 40_000
_SHOWN = 5
_PATIENCE = 120  # seconds for a topology to catch up
_UNWATCHED = 20  # seconds of dashboard, where there is no terminal to press Ctrl-C in


@app.command()
@command
def demo(
    target: Target,
    seed: Annotated[int, Option(min=0, help="Which shop.")] = 0,
    port: Annotated[
        int | None, Option(min=0, max=65_535, help=f"Default: {DEFAULT_PORT}, or any free one.")
    ] = None,
    seconds: Annotated[
        float | None,
        Option(
            min=0,
            help="How long to serve the dashboard: 0 for not at all, inf until Ctrl-C. "
            f"Default: inf on a terminal, and {_UNWATCHED} elsewhere.",
        ),
    ] = None,
) -> None:
    """Watch one event change another user's list, then the dashboard of a generated shop.

    It runs in memory, unless --db or --cluster names a place that holds no events yet.
    """
    from stormrec.demo import Shop
    from stormrec.demo.ripple import find_ripple

    shop = Shop(seed)
    log = shop.events(_EVENTS)
    with _open(target) as recommender:
        with progress("Learning"):
            recommender.update_items(shop.catalogue)
            _send(recommender, log)
            ripple = find_ripple(recommender, log, _SHOWN, partial(_send, recommender))
        say(
            f"A generated shop: {shop.catalogue.height:,} items, {log['user'].n_unique():,} "
            f"shoppers, and {log.height:,} events over two weeks."
        )
        if not ripple:
            raise StormrecError("No single purchase changed another list. Try another --seed.")
        _tell(ripple, dict(shop.catalogue["item", "title"].rows()))
        if seconds is None:
            seconds = math.inf if sys.stdout.isatty() else _UNWATCHED
        if seconds:
            _show_dashboard(recommender, shop, port, seconds)
    say()
    say("Next, with a log of your own: stormrec ingest FILE, then stormrec recommend USER.")


def _open(target: Target) -> "Recommender":
    from stormrec.recommender import Recommender
    from stormrec.settings import find_settings

    if not (target.db or target.cluster):
        # Exploration changes lists at random, which would hide what the one event did.
        return Recommender(config=find_settings(target.config) or {"bandit": {"enabled": False}})
    recommender = target.open(create=True)
    if recommender.status()["events"]:
        recommender.close()
        raise StormrecError(
            "The demo would mix generated events with those already there. "
            "Run it without --db and --cluster, or name a new store."
        )
    return recommender


def _show_dashboard(
    recommender: "Recommender", shop: "Shop", port: int | None, seconds: float
) -> None:
    from stormrec.demo.traffic import start_traffic
    from stormrec.service.guard import Guard
    from stormrec.service.server import serve, url_of

    def on_ready() -> None:
        start_traffic(shop, *listener.getsockname())
        until = "Ctrl-C ends it" if seconds == math.inf else f"for {seconds:g} s; see --seconds"
        say()
        say(f"The shop is open, with live traffic. Its dashboard: {url_of(listener)} ({until})")

    with _bind(port) as listener:
        serve(recommender, listener, Guard({}), on_ready, lambda served: served < seconds)


def _bind(port: int | None) -> socket.socket:
    from stormrec.service.server import bind

    try:
        return bind(DEFAULT_HOST, DEFAULT_PORT if port is None else port)
    except StormrecError:
        if port is not None:
            raise
        return bind(DEFAULT_HOST, 0)


def _send(recommender: "Recommender", events: object) -> None:
    recommender.ingest(events)
    deadline = time.monotonic() + _PATIENCE
    while recommender.status()["lag"]:
        if time.monotonic() > deadline:
            raise UnavailableError("The topology lags. See `stormrec status --cluster`.")
        time.sleep(0.02)


def _tell(ripple: "Ripple", titles: dict[str, str]) -> None:
    buyer, bought = ripple.event["user"], titles[str(ripple.event["item"])]
    known = {result.item for result in ripple.before}
    say()
    say(f"{ripple.onlooker} has looked at the {titles[ripple.shared]}, and is recommended:")
    say_table([(titles[r.item], r.score) for r in ripple.before], indent="  ")
    say()
    say(f"One event arrives: {buyer}, who looked at it too, buys the {bought}.")
    say()
    say(f"{ripple.onlooker} has done nothing, but is now recommended:")
    rows = [(titles[r.item], r.score, "" if r.item in known else "<- new") for r in ripple.after]
    say_table(rows, indent="  ")
