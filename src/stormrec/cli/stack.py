"""`stormrec stack`: the development stack."""

import logging
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from stormrec.cli.options import AsJson, needing_extra
from stormrec.cli.output import say, say_json

if TYPE_CHECKING:
    from stormrec.stack import Stack

app = typer.Typer(
    help="Run Kafka, Redis, Memcached and Storm on loopback, for development. "
    "Data and logs live in the folder that STORMREC_HOME names.",
    no_args_is_help=True,
)


@app.command()
def up(
    port_offset: Annotated[
        int | None, typer.Option(help="Add this to every port. It is remembered.")
    ] = None,
) -> None:
    """Start whatever is down, and wait until everything answers."""
    from rich.console import Console

    stack = _open(port_offset)
    progress = logging.getLogger("stormrec.stack")
    progress.setLevel(logging.INFO)
    with Console(stderr=True).status("Starting"):
        progress.addHandler(logging.StreamHandler())
        stack.up()
    _report(stack)


@app.command()
def down() -> None:
    """Stop what `up` started, workers included. The data stays."""
    stack = _open()
    stack.down()
    say(f"The stack in {stack.home} is down.")


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show where each service is. Exits with 1 unless all of them answer."""
    _report(_open(), as_json)


def _open(port_offset: int | None = None) -> "Stack":
    with needing_extra("The stack"):
        from stormrec.stack import Stack
    return Stack(port_offset=port_offset)


def _report(stack: "Stack", as_json: bool = False) -> None:
    services = stack.status()
    if as_json:
        say_json([asdict(service) for service in services])
    else:
        for service in services:
            state = "up" if service.answers else "not answering" if service.pid else "down"
            pid = f" (pid {service.pid})" if service.pid else ""
            say(f"{service.name:<12}{service.address:<18}{state}{pid}")
        say(f"Data and logs: {stack.home}")
    if not all(service.answers for service in services):
        raise typer.Exit(1)
