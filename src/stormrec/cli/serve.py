"""`stormrec serve`: the HTTP API and the dashboard."""

import os
from functools import partial
from typing import Annotated

from typer import Option, Typer

from stormrec.cli.command import command
from stormrec.cli.options import Target
from stormrec.cli.output import note, say

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000

app = Typer()


@app.command()
@command
def serve(
    target: Target,
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free one.")] = DEFAULT_PORT,
    host: Annotated[str, Option(help="Any but loopback needs API keys.")] = DEFAULT_HOST,
    workers: Annotated[int, Option(min=1, help="Processes. Each holds an embedded model.")] = 1,
) -> None:
    """The HTTP API, and the dashboard.

    API keys come from STORMREC_READ_KEY, STORMREC_WRITE_KEY and STORMREC_ADMIN_KEY.
    """
    from stormrec.service import server
    from stormrec.service.guard import Guard
    from stormrec.service.workers import serve_in_workers

    guard, opener = Guard(os.environ), partial(target.open, create=True)
    guard.check_address(host)
    with server.bind(host, port) as listener:
        if not (target.cluster or (store := target.store(create=True)).exists()):
            note(f"There is no store {store} yet, so it starts empty. --db names another.")
        announce = partial(say, f"Serving the API and the dashboard at {server.url_of(listener)}")
        if workers > 1:
            return serve_in_workers(opener, listener, guard, announce, workers)
        with opener() as recommender:
            return server.serve(recommender, listener, guard, announce)
