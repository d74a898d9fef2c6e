"""What each route takes. These classes both check a request and describe it in OpenAPI."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from stormrec.errors import InputError
from stormrec.events.rules import MAX_ID_BYTES
from stormrec.service import limits
from stormrec.serving.rules import RuleOptions, boosts_from, where_from
from stormrec.settings.counters import TOP_HALF_LIVES


def about(description: str, example: object = None, **constraints: Any) -> Meta:
    examples = None if example is None else [example]
    return Meta(description=description, examples=examples, **constraints)


Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_BYTES)] | int
Ids = Annotated[list[Id], Meta(max_length=limits.IDS)]
Pairs = Annotated[list[Annotated[str, Meta(pattern="=")]], Meta(max_length=limits.RULES)]
User = Annotated[Id, about("The user's id.", "u1")]
Item = Annotated[Id, about("The item's id.", "sku-1001")]
At = Annotated[
    str | float | None, about("Read as of this time: epoch seconds, milliseconds or ISO 8601.")
]


class Parameters(Struct, forbid_unknown_fields=True, kw_only=True):
    """As it is, for a route that takes none."""


class Listing(Parameters, kw_only=True):
    n: Annotated[int, about("How many results.", 5, ge=0, le=limits.RESULTS)] = 10
    offset: Annotated[int, about("Leave out this many of the best.", ge=0, le=limits.OFFSET)] = 0
    where: Annotated[Pairs, about("Only items with a catalogue field, as in category=Coffee.")] = []
    exclude: Annotated[Ids, about("Never these items.")] = []
    among: Annotated[Ids | None, about("Only these items: candidates to rank.")] = None
    per_category: Annotated[
        Annotated[int, Meta(ge=0, le=limits.RESULTS)] | None,
        about("At most this many items of any one category."),
    ] = None
    boost: Annotated[Pairs, about("Multiply some items' scores, as in brand=Halvik*2.")] = []
    fields: Annotated[bool, about("Add each item's catalogue fields.")] = False

    def rules(self) -> RuleOptions:
        """Only those that were given, since a list with none is the quickest."""
        rules: RuleOptions = {}
        if self.offset:
            rules["offset"] = self.offset
        if self.where:
            rules["where"] = where_from(split(self.where))
        if self.exclude:
            rules["exclude"] = self.exclude
        if self.among is not None:
            rules["among"] = self.among
        if self.per_category is not None:
            rules["per_category"] = self.per_category
        if self.boost:
            rules["boost"] = boosts_from(split(self.boost))
        return rules


class Recommend(Listing):
    user: Annotated[Id | None, about("The user's id.", "u1")] = None
    item: Annotated[Ids, about("In place of a user: a cart or a session, the latest last.")] = []
    seen: Annotated[bool, about("Allow items that the user has seen.")] = False
    context: Annotated[Pairs, about("The user's context, as in region=eu.")] = []
    explain: Annotated[bool, about("Say why each item is there.")] = False
    at: At = None

    def __post_init__(self) -> None:
        if (self.user is None) == (not self.item):
            raise InputError("Give a user, or else one item or more")


class Similar(Listing):
    item: Item


class Trending(Listing):
    within: Annotated[Pairs, about("Within a category or the like, as in category=Coffee.")] = []
    half_life: Annotated[
        str, about("How far back to look.", extra_json_schema={"enum": list(TOP_HALF_LIVES)})
    ] = TOP_HALF_LIVES[0]
    rising: Annotated[bool, about("The fastest-rising instead of the hottest.")] = False
    at: At = None


class Counter(Parameters):
    name: Annotated[str, about("Of a counter, ratio or trend.", "clicks", max_length=200)]
    key: Annotated[Pairs, about("A value for each field that it is by.", ["item=sku-1001"])] = []
    at: At = None


class Items(Parameters):
    item: Annotated[Ids, about("The items' ids.", ["sku-1001"])]


class History(Parameters):
    user: User
    n: Annotated[int, about("How many of the latest items.", ge=0, le=limits.RESULTS)] = 100
    offset: Annotated[int, about("Leave out this many of the latest.", ge=0)] = 0


class Forget(Parameters):
    user: Annotated[Id, about("The user's id.", "u-leaving")]


class Event(Struct):
    """Only `user` and `item` are required. Any other key is context."""

    user: User
    item: Item
    action: Annotated[str, about("An unknown one weighs as much as a click.", "click")] = "click"
    timestamp: Annotated[
        str | float | None, about("Epoch seconds, milliseconds or ISO 8601. Default: its arrival.")
    ] = None
    value: Annotated[float, about("A price, a rating or the like, for counters to sum.")] = 1
    id: Annotated[Id | None, about("An event that is sent twice with one id counts once.")] = None
    session: Id | None = None
    context: Annotated[dict[str, Any], about("Fields to count by.", {"region": "eu"})] = {}


class ItemChange(Struct):
    """Any other key is a field to set, and null removes it."""

    item: Annotated[Id, about("The item's id.", "sku-9")]
    title: Annotated[str | None, about("Shown on the dashboard.", "Stovetop Coffee Pot")] = None
    category: Annotated[str | list[str] | None, about("One or several.", "Coffee")] = None
    hidden: Annotated[bool | None, about("True takes it out of every list.")] = None
    available: Annotated[bool | None, about("False takes it out of every list.")] = None
    expires: Annotated[str | float | None, about("From then on it is in no list.")] = None


def split(pairs: list[str]) -> list[tuple[str, str]]:
    return [pair.partition("=")[::2] for pair in pairs]
