"""Which events of a batch the ranker learns from: its first, which meet the freshest state."""

import math

import numpy as np

from stormrec.columns.index import probe, slots_for
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows

_EAGER_PROBES = 15_000  # a young model learns from all that it can
_MOST_EVENTS = 4096  # how far into a batch to look


def choose_probes(users: Array, touches: Array, chosen_so_far: int) -> Rows:
    """By user: the time of their first events in the batch, and the items of those."""
    # By the root, so that a trickle teaches much and a flood costs little.
    most = 100 if chosen_so_far < _EAGER_PROBES else math.ceil(0.5 * math.sqrt(len(users)))
    return Rows(*_choose(users[:_MOST_EVENTS], touches[:_MOST_EVENTS], most))


@kernel
def _choose(users: Array, touches: Array, most: int) -> tuple[Array, Array, Array, Array]:
    slots, chosen = np.zeros(slots_for(most + 1), np.int32), np.empty(most, np.uint64)
    times, offsets = np.empty(most), np.zeros(most + 1, np.int64)
    items, count = np.empty(len(users), np.uint64), 0
    for row, user in enumerate(users):
        slot = probe(slots, chosen, user)
        if slots[slot] or touches[row].weight <= 0:
            continue
        chosen[count], times[count], end = user, touches[row].time, offsets[count]
        for later in range(row, len(users)):
            if users[later] == user and touches[later].time != times[count]:
                break
            if users[later] == user and touches[later].weight > 0:
                items[end] = touches[later].id
                end += 1
        count += 1
        slots[slot], offsets[count] = count, end
        if count == most:
            break
    return chosen[:count], times[:count], offsets[: count + 1], items[: offsets[count]]
