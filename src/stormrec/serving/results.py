"""Ranked keys, turned back into the ids that callers know."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.texts import Texts
from stormrec.ranking.scored import Reason
from stormrec.state.model import Source


class Result(NamedTuple):
    item: str
    score: float


@dataclass(frozen=True)
class Explained:
    item: str
    score: float
    because_of: list[str]
    """The user's items that led to it, the most similar first."""
    added: dict[str, float]
    """What each group of features added. See docs/model.md for the units."""


class Touched(NamedTuple):
    item: str
    weight: float
    """Of the user's strongest action on it."""
    timestamp: float
    """Of their last."""
    disliked: bool


def names_of(source: Source, items: Array) -> list[str]:
    """On a topology, an item's name is "" for the moment until its batch is whole."""
    names = source.get("names", np.ascontiguousarray(items))
    return Texts(names.tails, names.offsets).to_list()


def results_of(
    source: Source, items: Array, scores: Sequence[float], reasons: Sequence[Reason] | None = None
) -> list[Any]:
    names = names_of(source, items)
    if reasons is None:
        return [Result(name, score) for name, score in zip(names, scores, strict=True) if name]
    return [
        Explained(name, score, names_of(source, leads), {k: float(v) for k, v in added.items()})
        for name, score, (leads, added) in zip(names, scores, reasons, strict=True)
        if name
    ]


def history_of(source: Source, user: Array) -> list[Touched]:
    entries = source.get("histories", user).tails[::-1]
    touched = [
        Touched(name, weight, time, bool(blocked))
        for name, (_, time, weight, *_, blocked) in zip(
            names_of(source, entries["id"]), entries.tolist(), strict=True
        )
        if name
    ]
    return sorted(touched, key=lambda entry: -entry.timestamp)
