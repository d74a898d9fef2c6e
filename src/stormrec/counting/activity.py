"""What the ranker knows of each item, in one row, so that a candidate costs one look-up.

It is a decayed counter whose columns count different things. Most count each user once, so
nobody can make an item look hot on their own.
"""

import numpy as np

from stormrec.columns.kernel import Array, kernel
from stormrec.counting.decay import TIME, add
from stormrec.settings.fields import seconds
from stormrec.state.model import ACTIVITY_WIDTH

# Columns of values, which follow the time.
USERS_10M, USERS_1H, USERS_6H, USERS_1D, USERS_7D, USERS = range(6)  # first contacts
BROWSING_1H, BROWSING = 6, 7  # those of them that came in the course of a session
TOUCHES = 8  # repeats too
RATES = 1 / np.array([*map(seconds, ["10m", "1h", "6h", "1d", "7d", "inf", "1h", "inf", "inf"])])
BORN = 1 + len(RATES)  # where a row has the time of the item's first contact

SESSION_GAP = 1800.0  # seconds of silence that end a session


@kernel
def rows_of(visits: Array) -> Array:
    """A row for each VISIT, as if it were the item's only one."""
    rows = np.empty((len(visits), ACTIVITY_WIDTH))
    for row, visit in enumerate(visits):
        rows[row, TIME] = rows[row, BORN] = visit.time
        for column in range(BROWSING_1H):
            rows[row, 1 + column] = visit.first
        rows[row, 1 + BROWSING_1H] = rows[row, 1 + BROWSING] = visit.first and visit.browsing
        rows[row, 1 + TOUCHES] = 1
    return rows


@kernel
def merge(into: Array, rows: Array, parts: Array) -> None:
    amounts = parts[:, 1:BORN]
    for index, row in enumerate(rows):
        born = parts[index, BORN]
        into[row, BORN] = min(into[row, BORN], born) if into[row, 1 + TOUCHES] else born
        add(into, row, parts[index, TIME], amounts, index, RATES)
