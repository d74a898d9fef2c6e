"""Checks on what callers pass to a query."""

import operator

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.texts import key_of
from stormrec.errors import InputError
from stormrec.events.ids import to_id
from stormrec.events.rules import MAX_ID_BYTES

MOST_RESULTS = 100_000


def id_key(value: object, field: str) -> int:
    text = to_id(value, field)
    if not text:
        raise InputError(f"{field} is empty.")
    try:
        if len(text) * 4 > MAX_ID_BYTES and len(text.encode()) > MAX_ID_BYTES:
            raise InputError(f"{field} is longer than {MAX_ID_BYTES:,} bytes.")
        return key_of(text)
    except UnicodeEncodeError:
        raise InputError(f"{field} is not valid Unicode text.") from None


def one_key(value: object, field: str) -> Array:
    return np.array([id_key(value, field)], np.uint64)


def count(value: int, field: str) -> int:
    try:
        if 0 <= operator.index(value) <= MOST_RESULTS:
            return int(value)
    except TypeError:
        pass
    raise InputError(f"{field} must be a whole number from 0 to {MOST_RESULTS:,}, not {value!r}.")
