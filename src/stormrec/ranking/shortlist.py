"""An item's nearest neighbours, kept exact without rescanning all its pairs.

    sim(i, j) = together(i, j) / sqrt((users(i) + shrinkage) * (users(j) + shrinkage))

Among the pairs of one item `i`, the order depends only on `j`'s *closeness*, which leaves
`users(i)` out. Closeness rises only when the pair itself is added to; otherwise it can only
fall. So each item keeps a shortlist, somewhat longer than it needs, and a bound: the best
closeness that was ever turned away. While enough of the shortlist beats the bound, its top is
proven. Ties go to the lower key.
"""

import numpy as np

from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.ranking.order import precedes
from stormrec.settings.model import Similarity
from stormrec.state.model import BOUND, NEIGHBOUR, Source
from stormrec.state.pair_table import PAIR

_NO_PAIRS = np.empty(0, PAIR)


class Shortlists:
    def __init__(self, settings: Similarity) -> None:
        self._wanted = settings.neighbours
        self._length = settings.neighbours + max(14, settings.neighbours // 4)
        self._shrinkage = settings.shrinkage

    def revise(self, source: Source, lists: Rows, sums: Rows | None = None) -> tuple[Rows, Array]:
        """The lists with new `sums` offered to them, in today's order; and which are unproven."""
        offsets, pairs = sums[2:] if sums else (np.zeros_like(lists.offsets), _NO_PAIRS)
        keys = np.concatenate([lists.keys, lists.tails["other"], pairs["other"]])
        users = source.get("denominators", keys).heads
        bounds, new_offsets, neighbours, unproven = _revise(
            lists.heads, lists.offsets, lists.tails, offsets, pairs, users,
            self._shrinkage, self._length, self._wanted,
        )  # fmt: skip
        return Rows(lists.keys, bounds, new_offsets, neighbours), unproven

    def rescan(self, source: Source, items: Array) -> Rows:
        empty = Rows.blank(items, BOUND, NEIGHBOUR)
        return self.revise(source, empty, source.get("numerators", items))[0]

    def nearest(self, source: Source, items: Array) -> Rows:
        """Each item's `neighbours` nearest, best first. Changes nothing."""
        lists, unproven = self.revise(source, source.get("shortlists", items))
        if unproven.any():
            # Redis has no numerators. There the shortlist stands until the next sweep mends it.
            rows, rescanned = np.arange(len(items)), self.rescan(source, items[unproven])
            found = rescanned.lengths > 0
            rows[unproven.nonzero()[0][found]] = len(items) + found.nonzero()[0]
            lists = Rows.concat([lists, rescanned]).take(rows)
        return Rows(lists.keys, lists.heads, *_firsts(lists.offsets, lists.tails, self._wanted))


@kernel
def _revise(
    old_bounds: Array, old_offsets: Array, old: Array, offsets: Array, pairs: Array, users: Array,
    shrinkage: float, length: int, wanted: int,
) -> tuple[Array, Array, Array, Array]:  # fmt: skip
    """`users` holds the denominators of the lists' own items, then of `old`, then of `pairs`."""
    lists = len(old_bounds)
    bounds, unproven = np.empty(lists, BOUND), np.zeros(lists, np.bool_)
    new = np.empty(min(len(old) + len(pairs), lists * length), NEIGHBOUR)
    new_offsets = np.zeros(lists + 1, np.int64)
    # The list being revised, best first, and one more place for what falls off its end.
    closeness, others = np.empty(length + 1), np.empty(length + 1, np.uint64)
    sums = np.empty(length + 1, np.float32)
    for row in range(lists):
        bound, bound_other = old_bounds[row].closeness, old_bounds[row].other
        kept, count = old_offsets[row + 1] - old_offsets[row], 0
        for step in range(kept + offsets[row + 1] - offsets[row]):
            if step < kept:
                entry = old_offsets[row] + step
                other, together = old[entry].other, old[entry].together
            else:
                entry = offsets[row] + step - kept
                other, together = pairs[entry].other, np.float32(pairs[entry].together)
                entry += len(old)
            if together <= 0 or users[lists + entry] <= 0:
                continue
            close = together / np.sqrt(users[lists + entry] + shrinkage)
            at = count
            if step >= kept > 0 and count and close >= closeness[count - 1]:
                for place in range(count):
                    at = place if others[place] == other else at
            count += at == count
            while at and precedes(close, other, closeness[at - 1], others[at - 1]):
                closeness[at], others[at], sums[at] = (
                    closeness[at - 1],
                    others[at - 1],
                    sums[at - 1],
                )
                at -= 1
            closeness[at], others[at], sums[at] = close, other, together
            if count > length:
                count = length
                if precedes(closeness[length], others[length], bound, bound_other):
                    bound, bound_other = closeness[length], others[length]

        bounds[row].closeness, bounds[row].other = bound, bound_other
        if bound > 0:
            last = wanted - 1
            unproven[row] = count <= last or precedes(
                bound, bound_other, closeness[last], others[last]
            )
        bounds[row].users = users[row] + shrinkage if count else 0
        norm, start = np.sqrt(bounds[row].users), new_offsets[row]
        for at in range(count):
            neighbour = new[start + at]
            neighbour.other, neighbour.together = others[at], sums[at]
            neighbour.similarity = min(closeness[at] / norm, 1.0)
        new_offsets[row + 1] = start + count
    return bounds, new_offsets, new[: new_offsets[-1]], unproven


@kernel
def _firsts(offsets: Array, neighbours: Array, wanted: int) -> tuple[Array, Array]:
    new, new_offsets, count = np.empty_like(neighbours), np.zeros_like(offsets), 0
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], min(offsets[row + 1], offsets[row] + wanted)):
            new[count] = neighbours[entry]
            count += 1
        new_offsets[row + 1] = count
    return new_offsets, new[:count]
