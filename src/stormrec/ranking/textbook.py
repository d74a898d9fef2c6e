"""rec(u, i) = sum(sim(i, j) * r(u, j)) / sum(sim(i, j)), over the nearest items `j` of `i`."""

import numpy as np

from stormrec.columns.index import distinct, index_of, probe
from stormrec.columns.kernel import Array, kernel
from stormrec.ranking.shortlist import Shortlists
from stormrec.state.model import Source


def candidates(source: Source, shortlists: Shortlists, history: Array) -> Array:
    """The neighbours of the user's items."""
    liked = history["id"][history["weight"] > 0]
    others = shortlists.nearest(source, liked).tails["other"].copy()
    return others[distinct(others)[0]]


def scores(source: Source, shortlists: Shortlists, history: Array, items: Array) -> Array:
    nearest = shortlists.nearest(source, items)
    return _scores(history["id"].copy(), history["weight"].copy(), nearest.offsets, nearest.tails)


@kernel
def _scores(items: Array, weights: Array, offsets: Array, neighbours: Array) -> Array:
    slots, found = index_of(items, 2 * len(items)), np.zeros(len(offsets) - 1)
    for row in range(len(found)):
        liked = total = 0.0
        for neighbour in neighbours[offsets[row] : offsets[row + 1]]:
            total += neighbour.similarity
            place = slots[probe(slots, items, neighbour.other)]
            if place:
                liked += np.float64(neighbour.similarity) * weights[place - 1]
        found[row] = liked / total if total else 0.0
    return found
