"""Ranked keys, turned back into the ids that callers know."""

from typing import NamedTuple

from stormrec.columns.kernel import Array
from stormrec.columns.texts import Texts
from stormrec.state.model import Source


class Result(NamedTuple):
    item: str
    score: float


def names_of(source: Source, items: Array) -> list[str]:
    """On a topology, an item's name is "" for the moment until its batch is whole."""
    names = source.get("names", items.copy())
    return Texts(names.tails, names.offsets).to_list()


def results_of(source: Source, items: Array, scores: Array) -> list[Result]:
    pairs = zip(names_of(source, items), scores.tolist(), strict=True)
    return [Result(name, score) for name, score in pairs if name]
