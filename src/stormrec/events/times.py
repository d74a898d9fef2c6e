"""The timestamps that every route takes: epoch numbers, ISO 8601 and datetimes."""

from datetime import UTC, date, datetime
from decimal import Decimal
from math import isfinite, nan
from numbers import Real

import numpy as np

from stormrec.columns.kernel import kernel
from stormrec.errors import InputError

# The year 5138 in seconds, and 1973 in milliseconds: a number from here on is in a finer unit.
END_OF_SECONDS = 1e11


def to_seconds(value: object) -> float:
    """One timestamp as epoch seconds. A time without a zone is in UTC."""
    seconds = in_seconds(to_epoch(value))
    if not isfinite(seconds):
        raise InputError(
            f"{value!r} is not a time. Give epoch seconds, epoch milliseconds "
            "or ISO 8601, such as 2026-01-31T09:30:00Z."
        )
    return seconds


def to_epoch(value: object) -> float:
    """A timestamp as a number for `in_seconds`, or NaN."""
    try:
        if isinstance(value, str):
            value = value.strip().upper()
            if value[4:5] != "-" and value[8:9] != "T":
                return to_number(value)
            value = datetime.fromisoformat(value)
        elif isinstance(value, np.datetime64):
            value = value.astype("datetime64[us]").item()
        if not isinstance(value, date):
            return to_number(value)
        if not isinstance(value, datetime):
            value = datetime(value.year, value.month, value.day)
        moment = value if value.tzinfo else value.replace(tzinfo=UTC)
        # Or the year 9999 would pass for milliseconds.
        return min(moment.timestamp(), END_OF_SECONDS - 1)
    except ValueError:
        return nan


def to_number(value: object) -> float:
    """A number, or the text of one, as a float. Anything else is NaN."""
    if isinstance(value, bool) or not isinstance(value, float | int | str | Real | Decimal):
        return nan
    try:
        return float(value)
    except (ValueError, OverflowError):
        return nan


@kernel
def in_seconds(epoch: float) -> float:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    if epoch < END_OF_SECONDS:
        return epoch
    if epoch < END_OF_SECONDS * 1e3:
        return epoch / 1e3
    return epoch / (1e6 if epoch < END_OF_SECONDS * 1e6 else 1e9)
