"""A catalogue entry: an item, and the fields to set on it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from stormrec.events.availability import available_until
from stormrec.events.drafts import with_fields
from stormrec.events.ids import to_id

_MEANINGFUL = ("hidden", "available", "expires")


def fields_of(entry: Mapping[Any, Any]) -> Any:
    """Everything but `item`, with `category` as a list of strings. None removes a field."""
    beside = {name: value for name, value in entry.items() if name not in ("item", "context")}
    fields = with_fields(entry.get("context"), beside)
    if isinstance(fields, dict) and "category" in fields:
        fields["category"] = _categories(fields["category"])
    if isinstance(fields, dict):
        # A column "Available", kept as a field like any other, would leave its items on sale.
        fields = {(n.lower() if str(n).lower() in _MEANINGFUL else n): v for n, v in fields.items()}
        available_until(fields)  # rejects what it could not read later
    return fields


def _categories(value: Any) -> list[str] | None:
    if isinstance(value, str) and value.startswith('["'):
        with suppress(ValueError):  # a list, as a table's cell holds it
            value = msgspec.json.decode(value, type=list[str])
    if isinstance(value, str):
        value = value.split("|")
    elif not isinstance(value, list | tuple | np.ndarray):
        value = sorted(value, key=str) if isinstance(value, set | frozenset) else [value]
    names = dict.fromkeys(to_id(name, "category").strip() for name in value)
    return [name for name in names if name] or None
