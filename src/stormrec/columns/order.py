"""The order of a list: higher scores first, and among equal scores the lower key."""

import numpy as np

from stormrec.columns.kernel import Array, inner, kernel

FEW = 128  # up to here, inserting into a short list beats sorting everything


def best_first(items: Array, scores: Array, count: int) -> Array:
    """The rows of the `count` best."""
    if count <= FEW:
        return best_few(items, scores, count)
    return np.lexsort((items, -scores))[:count]


@inner
def precedes(score: float, item: np.uint64, other_score: float, other: np.uint64) -> bool:
    return (score > other_score) | ((score == other_score) & bool(item < other))  # no branches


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


@inner
def bring_forward(items: Array, scores: Array, rows: Array, count: int) -> None:
    """Move the `count` best of `rows` to its front, in no order and in linear time."""
    low, high = 0, len(rows)
    while low < count < high:
        pivot = rows[(low + high) // 2]
        rows[(low + high) // 2] = rows[high - 1]
        score, item, end = scores[pivot], items[pivot], low
        for at in range(low, high - 1):
            row = rows[at]
            rows[at], rows[end] = rows[end], row
            end += precedes(scores[row], items[row], score, item)
        rows[high - 1] = rows[end]
        rows[end] = pivot
        low, high = (end + 1, high) if end < count else (low, end)
