"""`new = old * 2^(-dt / half_life) + value`, on rows of a time and a value for each half-life.

A counter's time never goes back: a late amount is decayed to it instead. So only negative
powers of two are ever taken, nothing overflows, and the order of arrival does not matter.
"""

import numpy as np

from stormrec.columns.kernel import Array, inner, kernel

TIME = 0  # the column of a counter's time; values follow it


@inner
def _decayed(value: float, half_lives: float) -> float:
    return value * np.exp2(-half_lives) if half_lives > 0 and value != 0 else value


@inner
def add(counters: Array, row: int, time: float, amounts: Array, rates: Array) -> None:
    """Add one amount, or one for each half-life, at `time`."""
    blank = True
    for column in range(len(rates)):
        blank &= counters[row, 1 + column] == 0
    gap = 0.0 if blank else time - counters[row, TIME]
    if gap >= 0:
        counters[row, TIME] = time
    for column, rate in enumerate(rates):
        old, amount = counters[row, 1 + column], amounts[min(column, len(amounts) - 1)]
        counters[row, 1 + column] = _decayed(old, gap * rate) + _decayed(amount, -gap * rate)


@inner
def merge(counters: Array, row: int, parts: Array, part: int, rates: Array) -> None:
    add(counters, row, parts[part, TIME], parts[part, 1:], rates)


@inner
def value_at(counters: Array, row: int, column: int, time: float, rate: float) -> float:
    """Before a counter's own time, this is its value at that time: the past is not kept."""
    return _decayed(counters[row, 1 + column], (time - counters[row, TIME]) * rate)


@kernel
def values_at(counters: Array, time: float, rates: Array) -> Array:
    values = np.empty((len(counters), len(rates)))
    for row in range(len(counters)):
        for column, rate in enumerate(rates):
            values[row, column] = value_at(counters, row, column, time, rate)
    return values


@kernel
def faded(counters: Array, time: float, rates: Array) -> Array:
    """Which counters are under a billionth, both in themselves and of what they last were."""
    gone = np.ones(len(counters), np.bool_)
    for row in range(len(counters)):
        for column, rate in enumerate(rates):
            limit = 1e-9 * min(1.0, abs(counters[row, 1 + column]))
            gone[row] &= abs(value_at(counters, row, column, time, rate)) <= limit
    return gone
