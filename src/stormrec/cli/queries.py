"""`stormrec recommend`, `similar` and `trending`: lists out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from stormrec.cli.command import command
from stormrec.cli.options import AsJson, At, HowMany, Target, pairs
from stormrec.cli.output import note, say_json, say_table
from stormrec.errors import InputError

if TYPE_CHECKING:
    from stormrec.recommender import Recommender
    from stormrec.serving.rules import RuleOptions

app = Typer()


def _repeatable(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} Repeatable.")


@dataclass(frozen=True)
class Rules:
    """What may be in a list."""

    offset: Annotated[int, Option(metavar="N", help="Leave out the N best, for paging.")] = 0
    where: Annotated[
        list[str] | None, _repeatable("FIELD=VALUE", "Only items with this catalogue field.")
    ] = None
    exclude: Annotated[list[str] | None, _repeatable("ITEM", "Never this item.")] = None
    among: Annotated[list[str] | None, _repeatable("ITEM", "Only these items.")] = None
    per_category: Annotated[
        int | None, Option(metavar="N", help="At most N items of one category.")
    ] = None
    boost: Annotated[
        list[str] | None, _repeatable("FIELD=VALUE*FACTOR", "Multiply such items' scores.")
    ] = None

    def keywords(self) -> "RuleOptions":
        from stormrec.serving.rules import boosts_from, where_from

        return {
            "offset": self.offset,
            "where": where_from(pairs(self.where, "--where", "category=tea")),
            "exclude": self.exclude,
            "among": self.among or None,
            "per_category": self.per_category,
            "boost": boosts_from(pairs(self.boost, "--boost", "brand=acme*2")),
        }


@app.command()
@command
def recommend(
    target: Target,
    rules: Rules,
    user: Annotated[str | None, Argument(metavar="USER")] = None,
    item: Annotated[
        list[str] | None, _repeatable("ITEM", "In place of a user: an item of a cart or session.")
    ] = None,
    n: HowMany = 10,
    at: At = None,
    seen: Annotated[bool, Option("--seen", help="Allow items that the user has seen.")] = False,
    context: Annotated[list[str] | None, _repeatable("FIELD=VALUE", "The user's context.")] = None,
    explain: Annotated[bool, Option("--explain", help="Say why each item is there.")] = False,
    as_json: AsJson = False,
) -> None:
    """The best items for a user, or for a cart."""
    if (user is None) == (not item):
        raise InputError("Give a user, or else one --item or more.")
    given = dict(pairs(context, "--context", "region=eu"))
    with target.open() as recommender:
        results = recommender.recommend(
            item or user, n, at, seen=seen, context=given, explain=explain, **rules.keywords()
        )
        say_results(recommender, results, as_json, "There is nothing to recommend.")


@app.command()
@command
def similar(
    item: Annotated[str, Argument(metavar="ITEM")],
    target: Target,
    rules: Rules,
    n: HowMany = 10,
    as_json: AsJson = False,
) -> None:
    """The items most like an item."""
    with target.open() as recommender:
        results = recommender.similar(item, n, **rules.keywords())
        say_results(recommender, results, as_json, f"There is no item like {item}.")


@app.command()
@command
def trending(
    target: Target,
    rules: Rules,
    n: HowMany = 10,
    at: At = None,
    within: Annotated[
        list[str] | None, _repeatable("FIELD=VALUE", "Within this category, region or the like.")
    ] = None,
    half_life: Annotated[str, Option(metavar="1h|1d|7d", help="How far back to look.")] = "1h",
    rising: Annotated[bool, Option("--rising", help="The fastest-rising instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """The hottest items."""
    scope = dict(pairs(within, "--within", "category=tea"))
    with target.open() as recommender:
        results = recommender.trending(
            n, at, within=scope, half_life=half_life, rising=rising, **rules.keywords()
        )
        say_results(recommender, results, as_json, "Nothing is trending there.")


def say_results(
    recommender: "Recommender", results: Sequence[Any], as_json: bool, if_empty: str
) -> None:
    if as_json:
        say_json([asdict(r) if is_dataclass(r) else r._asdict() for r in results])  # type: ignore[arg-type]
    elif results:
        fields = recommender.items(result.item for result in results)
        titles = [str(entry.get("title", "")) for entry in fields]
        say_table(
            (r.item, r.score, title, _why(r)) for r, title in zip(results, titles, strict=True)
        )
    else:
        note(if_empty)


def _why(result: Any) -> str:
    if not hasattr(result, "added"):
        return ""
    added = ", ".join(f"{group} {amount:+.2f}" for group, amount in result.added.items())
    return f"{added}; after {', '.join(result.because_of)}" if result.because_of else added
