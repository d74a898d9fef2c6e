"""All the commands.

Each group of commands has a file with a Typer `app`. So that `--help` is quick, those files import
numba, Polars and pydantic only inside their functions.
"""

import typer

from stormrec.cli import (
    counters,
    demo,
    feed,
    ingest,
    offline,
    queries,
    rebuild,
    serve,
    stack,
    upkeep,
)

app = typer.Typer(
    help="A recommender that learns from every event as it happens.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(demo.app)
app.add_typer(ingest.app)
app.add_typer(feed.app)
app.add_typer(queries.app)
app.add_typer(counters.app)
app.add_typer(serve.app)
app.add_typer(offline.app)
app.add_typer(upkeep.app)
app.add_typer(rebuild.app)
app.add_typer(stack.app, name="stack")
