"""`stormrec recommend` and `stormrec similar`: lists out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from stormrec.cli.options import AsJson, HowMany, Target, command
from stormrec.cli.output import note, say_json, say_table

if TYPE_CHECKING:
    from stormrec.recommender import Recommender
    from stormrec.serving.results import Result

app = Typer()

At = Annotated[
    str | None, Option(metavar="TIME", help="Read as of this time: ISO 8601 or epoch seconds.")
]


@app.command()
@command
def recommend(
    user: Annotated[str, Argument(metavar="USER")],
    target: Target,
    n: HowMany = 10,
    at: At = None,
    seen: Annotated[bool, Option("--seen", help="Allow items that the user has seen.")] = False,
    as_json: AsJson = False,
) -> None:
    """The best items for a user."""
    with target.open() as recommender:
        results = recommender.recommend(user, n, at, seen=seen)
        say_results(recommender, results, as_json, f"There is nothing to recommend to {user}.")


@app.command()
@command
def similar(
    item: Annotated[str, Argument(metavar="ITEM")],
    target: Target,
    n: HowMany = 10,
    as_json: AsJson = False,
) -> None:
    """The items most like an item."""
    with target.open() as recommender:
        results = recommender.similar(item, n)
        say_results(recommender, results, as_json, f"No user has had both {item} and another item.")


def say_results(
    recommender: "Recommender", results: Sequence["Result"], as_json: bool, if_empty: str
) -> None:
    if as_json:
        say_json([{"item": result.item, "score": result.score} for result in results])
    elif results:
        titles = _titles(recommender, [result.item for result in results])
        say_table((r.item, r.score, title) for r, title in zip(results, titles, strict=True))
    else:
        note(if_empty)


def _titles(recommender: "Recommender", items: list[str]) -> list[str]:
    import msgspec

    from stormrec.columns.texts import Texts

    with recommender.backend.reading() as source:
        fields = source.get("fields", Texts.of(items).keys())
    texts = Texts(fields.tails, fields.offsets).to_bytes()
    return [str(msgspec.json.decode(text or b"{}").get("title", "")) for text in texts]
