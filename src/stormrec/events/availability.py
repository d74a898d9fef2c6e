"""The catalogue fields that take an item out of every list."""

import math
from collections.abc import Mapping
from typing import Any

from stormrec.errors import InputError
from stormrec.events.context import to_text
from stormrec.events.times import to_seconds

_ANSWERS = {
    **dict.fromkeys(["true", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "no", "n", "0"], False),
}


def available_until(fields: Mapping[str, Any]) -> float:
    """Epoch seconds: infinite if the item does not expire, and minus that if it is out already."""
    hidden, available = _answer(fields, "hidden"), _answer(fields, "available")
    expires = _expiry(fields.get("expires"))
    return -math.inf if hidden or available is False or expires <= 0 else expires


def _answer(fields: Mapping[str, Any], name: str) -> bool | None:
    text = to_text(fields.get(name)).strip().lower()
    if text and text not in _ANSWERS:
        raise InputError(f"{name} is neither true nor false")
    return _ANSWERS.get(text)


def _expiry(value: object) -> float:
    try:
        return math.inf if value is None or value == "" else to_seconds(value)
    except InputError:
        raise InputError("expires is neither epoch seconds, milliseconds nor ISO 8601") from None
