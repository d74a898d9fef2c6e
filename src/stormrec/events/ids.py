"""Ids are text. This is how anything else becomes one."""

from decimal import Decimal
from numbers import Integral, Real
from uuid import UUID

from stormrec.errors import InputError

LOST_DIGITS = "has lost digits to a floating-point number"


def to_id(value: object, field: str = "the id") -> str:
    """7, 7.0 and "7" are one id, and "007" is another. None and NaN give "", for missing."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, int | Integral | UUID) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, Decimal) and value.is_finite():
        return f"{value.to_integral() if value == value.to_integral() else value:f}"
    if isinstance(value, Real) and not isinstance(value, bool):
        return _of_float(float(value), field)
    raise InputError(f"{field} is neither text nor a number")


def _of_float(number: float, field: str) -> str:
    if number != number:
        return ""
    if abs(number) >= 2**53:
        raise InputError(f"{field} {LOST_DIGITS}")
    return str(int(number)) if number.is_integer() else repr(number)
