"""Counters describe: each candidate as a column of numbers of about unit size.

Counts are taken relative to the largest among a user's candidates, and most features are
logarithms, so that the same weights suit a log of any size and any pace.
"""

import numpy as np

from stormrec.columns.kernel import Array, kernel
from stormrec.counting.activity import (
    BORN,
    BROWSING,
    BROWSING_1H,
    RATES,
    SESSION_GAP,
    TOUCHES,
    USERS,
    USERS_1D,
    USERS_1H,
    USERS_6H,
    USERS_7D,
    USERS_10M,
)
from stormrec.counting.decay import value_at
from stormrec.ranking.candidates import FLAT, RECENT, VOTES

# Rows of the matrix. The first are the columns of votes; all before `_LOGS` are logarithms.
COUNTS = VOTES + 1  # the columns of activity, up to `BROWSING_1H`
AGE = COUNTS + BROWSING_1H + 1
AGE_GAP = AGE + 1  # how far from the user's latest item it was born
REPEATS = AGE + 2
_LOGS = REPEATS + 1
RECENT_SHARE, FLAT_SHARE, BROWSED, FRESH, USER = range(_LOGS, _LOGS + 5)
DECLARED = USER + 8  # after what describes the user come the counters of the settings

GROUPS = {
    "similar": [*range(COUNTS), RECENT_SHARE, FLAT_SHARE],
    "trending": [COUNTS + c for c in (USERS_10M, USERS_1H, USERS_6H, USERS_1D, BROWSING_1H)],
    "popular": [COUNTS + USERS_7D, COUNTS + USERS, REPEATS, BROWSED],
    "new": [AGE, AGE_GAP, FRESH],
}

_LIMIT = np.float32(6)
_TEN_MINUTES = 600.0  # added to ages, so that no two minutes are far apart in logarithm


@kernel
def matrix_of(features: Array, offsets: Array, user: int, rows: int) -> Array:
    """Users' matrices lie end to end, each with a column for each of that user's candidates."""
    count = offsets[user + 1] - offsets[user]
    return features[rows * offsets[user] : rows * offsets[user + 1]].reshape(rows, count)


@kernel
def describe(
    offsets: Array, votes: Array, activity: Array, declared: Array,
    voter_offsets: Array, voters: Array, lengths: Array, times: Array,
) -> Array:  # fmt: skip
    """`activity` has a row for each candidate, and then one for each voter."""
    rows = DECLARED + len(declared)
    features = np.empty(rows * len(votes), np.float32)
    for user, now in enumerate(times):
        start, stop = offsets[user], offsets[user + 1]
        if start == stop:
            continue
        x = matrix_of(features, offsets, user, rows)
        own = voters[voter_offsets[user] : voter_offsets[user + 1]]
        own_activity = activity[len(votes) + voter_offsets[user] :]
        _fill(x, votes[start:stop], activity[start:stop], own, own_activity, now)
        _log(x.reshape(-1)[: _LOGS * (stop - start)])
        _describe_user(x, own, own_activity, lengths[user], now)
        _scale(x, len(own) > 0)
        for row in range(len(declared)):
            for column in range(stop - start):
                value = declared[row, start + column]
                x[DECLARED + row, column] = np.sign(value) * min(np.log1p(abs(value)) / 2, _LIMIT)
    return features


@kernel
def _born(items: Array, row: int, now: float) -> float:
    return items[row, BORN] if items[row, 1 + TOUCHES] else now


@kernel
def _fill(x: Array, votes: Array, items: Array, own: Array, own_items: Array, now: float) -> None:
    for k in range(len(votes)):
        for row in range(VOTES):
            x[row, k] = 1 + 200 * votes[k, row]
        x[VOTES, k] = 1 + votes[k, VOTES]
        x[RECENT_SHARE, k], x[FLAT_SHARE, k] = votes[k, RECENT], votes[k, FLAT]
        for column in range(BROWSING_1H + 1):
            x[COUNTS + column, k] = value_at(items, k, column, now, RATES[column]) + 0.1
        born, users = _born(items, k, now), items[k, 1 + USERS]
        x[AGE, k] = max(now - born, 0) + _TEN_MINUTES
        x[AGE_GAP, k] = (abs(born - _born(own_items, 0, now)) if len(own) else 0) + _TEN_MINUTES
        x[REPEATS, k] = (items[k, 1 + TOUCHES] + 2) / (users + 2)
        x[BROWSED, k] = 4 * (items[k, 1 + BROWSING] + 1) / (users + 2) - 2
        x[FRESH, k] = len(own) > 0 and born > own[0].time


@kernel
def _log(values: Array) -> None:
    """Natural logarithms to within 0.006, read off the bits: unlike libm's, this vectorises."""
    bits = values.view(np.int32)
    for k in range(len(bits)):
        fraction = np.float32(bits[k] & 0x7FFFFF) * np.float32(2.0**-23)
        bend = np.float32(0.346) * fraction * (np.float32(1) - fraction)
        log2 = np.float32((bits[k] >> 23) - 127) + fraction + bend
        bits[k] = np.float32(log2 * np.float32(0.693147)).view(np.int32)


@kernel
def _largest(values: Array) -> float:
    largest = values[0]
    for value in values:
        largest = max(largest, value)
    return largest


@kernel
def _describe_user(x: Array, own: Array, own_items: Array, length: int, now: float) -> None:
    """What is the same for all candidates, and lets the network weigh the rest by the occasion."""
    session, later, age = 0, now, 0.0
    latest = own[:20]
    for index, voter in enumerate(latest):
        if session == index and later - voter.time < SESSION_GAP:
            session, later = session + 1, voter.time
        age += np.log(max(voter.time - _born(own_items, index, now), 0) + _TEN_MINUTES) / len(
            latest
        )
    known = len(own) > 0
    values = (
        1.0,
        (np.log(max(now - own[0].time, 0) + 10) - 8) / 4 if known else 0.0,  # time away
        0.6 * np.log1p(length) - 1,
        np.log1p(session),
        0.0 if known else 1.0,
        _largest(x[RECENT]) / 2 - 1.5,  # how much filtering has to say
        0.3 * _largest(x[COUNTS + USERS_1H]),  # how busy the site is
        0.4 * (age - 12) if known else 0.0,  # a taste for new items, or for old ones
    )
    for index, value in enumerate(values):
        x[USER + index] = value


@kernel
def _scale(x: Array, known: bool) -> None:
    for row in range(FLAT_SHARE + 1):
        if row < COUNTS:
            scale, shift = 0.5, 0.0
        elif row < AGE:
            scale, shift = 0.5, 1 - 0.5 * _largest(x[row])
        elif row < REPEATS:
            scale, shift = (0.4, -4.8) if row == AGE or known else (0.0, 0.0)
        else:
            scale, shift = 2.0 if row == REPEATS else 2 / (_largest(x[row]) + 1e-9), 0.0
        values = x[row]
        for k in range(len(values)):
            values[k] = min(max(values[k] * np.float32(scale) + np.float32(shift), -_LIMIT), _LIMIT)
