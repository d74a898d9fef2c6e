"""What every section of the settings is made of."""

import math
import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_557_600}
_DURATION = re.compile(r"(\d+(?:\.\d+)?)([smhdwy])")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def seconds(duration: str) -> float:
    if duration == "inf":
        return math.inf
    match = _DURATION.fullmatch(duration)
    if not match or float(match[1]) * _UNITS[match[2]] < 0.001:
        raise ValueError(
            f"{duration!r} is not a positive duration such as 30s, 10m, 1h, 7d, 2w, 1y or inf"
        )
    return float(match[1]) * _UNITS[match[2]]


def _duration(text: str) -> str:
    text = text.replace(" ", "").lower()
    seconds(text)
    return text


Duration = Annotated[str, AfterValidator(_duration)]
"""Kept as text, since it also labels the values that a counter returns."""

Action = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
FieldName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
