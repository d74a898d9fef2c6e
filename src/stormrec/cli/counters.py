"""`stormrec counter`: one counter out."""

from typing import Annotated

from typer import Argument, Typer

from stormrec.cli.command import command
from stormrec.cli.options import AsJson, At, Target, pairs
from stormrec.cli.output import say_json, say_table

app = Typer()


@app.command()
@command
def counter(
    target: Target,
    name: Annotated[str | None, Argument(metavar="NAME")] = None,
    key: Annotated[list[str] | None, Argument(metavar="FIELD=VALUE...")] = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """A counter, ratio or trend, as in `counter clicks item=sku-9`. With no name, lists them."""
    from stormrec.counting.features import Features

    with target.open() as recommender:
        if name is None:
            known = Features(recommender.settings).values()
            listed = {f.name: {"by": sorted(f.fields), "values": f.labels} for f in known}
            if as_json:
                return say_json(listed)
            return say_table((name, *map(", ".join, f.values())) for name, f in listed.items())
        values = recommender.counter(name, dict(pairs(key, "A key", "item=sku-9")), at)
    return say_json(values) if as_json else say_table(values.items())
