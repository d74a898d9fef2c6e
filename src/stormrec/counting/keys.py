"""Composite keys: one 64-bit key for the values of a counter's `by` fields."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.columns.texts import key_of
from stormrec.events.context import to_text
from stormrec.settings.counters import EVENT_FIELDS
from stormrec.state.model import FACET

_ODD = 0x9E3779B97F4A7C15
_NO_FACET = np.uint64(0)  # an event's own fields never come from the catalogue
_INVERSE = pow(_ODD, -1, 2**64)


class Subjects(NamedTuple):
    """Things to find counter keys for, one in each row: events, or candidates for a list."""

    columns: Mapping[str, Array]  # by field, the context's too: the value's key, or 0 for none
    catalogue: Rows  # the item's FACETs
    context_first: bool  # which of the two wins where both have a field


def in_key_order(fields: Iterable[str]) -> list[str]:
    """The item comes last, so that what is before it is the scope of a top list."""
    return sorted(fields, key=lambda field: (field == "item", field))


def combine(key: int, value: int) -> int:
    """A composite key starts at 0, and takes in each field's value in turn."""
    return (key * _ODD + value) & 0xFFFF_FFFF_FFFF_FFFF


def extend(keys: Array, values: Array) -> Array:
    """`combine`, for whole columns."""
    return keys * np.uint64(_ODD) + values


def scopes_of(keys: Array, items: Array) -> Array:
    """`extend`, undone."""
    return (keys - items) * np.uint64(_INVERSE)


def spread(fields: Sequence[str], subjects: Subjects, rows: Array) -> tuple[Array, Array]:
    """The keys of the given rows: none where a field is missing, more where it has many values.

    Returns a row for each key, in order, and the keys.
    """
    keys = np.zeros(len(rows), np.uint64)
    for field in fields:
        if not len(rows):
            break
        name = _NO_FACET if field in EVENT_FIELDS else np.uint64(key_of(field))
        rows, keys = _by_facet(
            rows, keys, subjects.columns[field], subjects.context_first, name,
            subjects.catalogue.offsets, subjects.catalogue.tails,
        )  # fmt: skip
    return rows, keys


def value_keys(value: Any) -> list[int]:
    """The keys of a field's distinct values: a list has several, and None has none."""
    values = value if isinstance(value, list) else [value]
    return [key_of(text) for text in dict.fromkeys(map(to_text, values)) if text]


def facets_of(entries: Iterable[Mapping[str, Any]]) -> Rows:
    """A row of `FACET` for each mapping of fields. Its keys are zeros."""
    facets = [
        [
            (key_of(field), key)
            for field, value in entry.items()
            if field
            for key in value_keys(value)
        ]
        for entry in entries
    ]
    offsets = np.cumsum([0, *map(len, facets)])
    tails = np.array([facet for row in facets for facet in row], FACET)
    return Rows.of_tails(np.zeros(len(facets), np.uint64), tails, offsets)


@kernel
def _by_facet(
    rows: Array, keys: Array, column: Array, column_first: bool,
    field: np.uint64, offsets: Array, facets: Array,
) -> tuple[Array, Array]:  # fmt: skip
    most = len(rows)
    for row in rows:
        for facet in facets[offsets[row] : offsets[row + 1]]:
            most += facet.field == field
    new_rows, new_keys, count = np.empty(most, np.int64), np.empty(most, np.uint64), 0
    for index, row in enumerate(rows):
        start, key = count, keys[index] * np.uint64(_ODD)
        if not (column_first and column[row]):
            for at in range(offsets[row], offsets[row + 1]):
                if facets[at].field == field:
                    new_rows[count], new_keys[count] = row, key + facets[at].value
                    count += 1
        if count == start and column[row]:
            new_rows[count], new_keys[count] = row, key + column[row]
            count += 1
    return new_rows[:count], new_keys[:count]
