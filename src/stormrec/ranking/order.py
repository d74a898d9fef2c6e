"""The order of a list: higher scores first, and among equal scores the lower key."""

import numpy as np

from stormrec.columns.kernel import Array, kernel

_FEW = 128  # up to here, inserting into a short list beats sorting everything


def best_first(items: Array, scores: Array, count: int) -> Array:
    """The rows of the `count` best."""
    if count <= _FEW:
        return best_few(items, scores, count)
    return np.lexsort((items, -scores))[:count]


@kernel
def precedes(score: float, item: np.uint64, other_score: float, other: np.uint64) -> bool:
    return score > other_score or (score == other_score and bool(item < other))


@kernel
def best_few(items: Array, scores: Array, count: int) -> Array:
    best, found = np.empty(count + 1, np.int64), 0
    for row in range(len(items)):
        at = found
        while at and precedes(scores[row], items[row], scores[best[at - 1]], items[best[at - 1]]):
            best[at] = best[at - 1]
            at -= 1
        best[at] = row
        found = min(found + 1, count)
    return best[:found]
