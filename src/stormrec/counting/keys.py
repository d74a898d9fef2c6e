"""Composite keys: one 64-bit key for the values of a counter's `by` fields."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.columns.texts import key_of
from stormrec.events.context import to_text
from stormrec.state.model import FACET

_ODD = 0x9E3779B97F4A7C15
_INVERSE = pow(_ODD, -1, 2**64)


class Subjects(NamedTuple):
    """Things to find counter keys for, one in each row: events, or candidates for a list."""

    own: Mapping[str, Array]  # keys of the user, item, action and session; 0 for missing
    context: Rows  # tails of `FACET`
    catalogue: Rows  # the same; stands in for fields that the context lacks


def in_key_order(fields: Iterable[str]) -> list[str]:
    """The item comes last, so that what is before it is the scope of a top list."""
    return sorted(fields, key=lambda field: (field == "item", field))


def combine(values: Iterable[int]) -> int:
    key = 0
    for value in values:
        key = (key * _ODD + value) % 2**64
    return key


def extend(keys: Array, values: Array) -> Array:
    """One step of `combine`, for whole columns."""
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
        if field in subjects.own:
            rows, keys = _by_column(rows, keys, subjects.own[field])
        else:
            name = np.uint64(key_of(field))
            rows, keys = _by_facet(rows, keys, name, *subjects.context[2:], *subjects.catalogue[2:])
    return rows, keys


def value_keys(value: Any) -> list[int]:
    """The keys of a field's distinct values: a list has several, and None has none."""
    values = value if isinstance(value, list | tuple | set | frozenset) else [value]
    return [key_of(text) for text in dict.fromkeys(map(to_text, values)) if text]


def facets_of(entries: Sequence[Mapping[str, Any]]) -> Rows:
    """A row of `FACET` for each mapping of fields. Its keys are zeros."""
    facets = [
        [(key_of(field), key) for field, value in entry.items() for key in value_keys(value)]
        for entry in entries
    ]
    offsets = np.cumsum([0, *map(len, facets)])
    tails = np.array([facet for row in facets for facet in row], FACET)
    return Rows.of_tails(np.zeros(len(entries), np.uint64), tails, offsets)


@kernel
def _by_column(rows: Array, keys: Array, column: Array) -> tuple[Array, Array]:
    new_rows, new_keys, count = np.empty_like(rows), np.empty_like(keys), 0
    for index, row in enumerate(rows):
        if column[row]:
            new_rows[count], new_keys[count] = row, keys[index] * np.uint64(_ODD) + column[row]
            count += 1
    return new_rows[:count], new_keys[:count]


@kernel
def _count(field: np.uint64, offsets: Array, facets: Array, row: int) -> int:
    count = 0
    for index in range(offsets[row], offsets[row + 1]):
        count += facets[index].field == field
    return count


@kernel
def _by_facet(
    rows: Array, keys: Array, field: np.uint64,
    context_offsets: Array, context: Array, catalogue_offsets: Array, catalogue: Array,
) -> tuple[Array, Array]:  # fmt: skip
    count = 0
    for row in rows:
        own = _count(field, context_offsets, context, row)
        count += own or _count(field, catalogue_offsets, catalogue, row)
    new_rows, new_keys, count = np.empty(count, np.int64), np.empty(count, np.uint64), 0
    for index, row in enumerate(rows if len(new_rows) else rows[:0]):
        if _count(field, context_offsets, context, row):
            facets = context[context_offsets[row] : context_offsets[row + 1]]
        else:
            facets = catalogue[catalogue_offsets[row] : catalogue_offsets[row + 1]]
        for facet in facets:
            if facet.field == field:
                new_rows[count], new_keys[count] = row, keys[index] * np.uint64(_ODD) + facet.value
                count += 1
    return new_rows[:count], new_keys[:count]
