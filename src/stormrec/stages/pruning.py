"""Which of an item's pairs are worth keeping.

A similarity is a mean of `together` over `n = sqrt(users(i) * users(j))` trials, so Hoeffding's
inequality puts the true value within `eps = sqrt(ln(1 / delta) / (2 n))` of it. A dropped pair
leaves no mark: it starts again from nothing when its items next meet.
"""

import math
from itertools import pairwise

import numpy as np

from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.settings import Settings
from stormrec.state.model import Source

_FADED = 0.01  # a decayed sum that is not worth its memory
_FEWEST_USERS = 256  # of an item whose pairs are judged: with fewer, eps is too wide to bite


def settled_after(settings: Settings) -> float:
    """The trials after which eps is within `pruning.settled`."""
    tolerance = settings.pruning.settled
    return math.log(1 / settings.pruning.delta) / (2 * tolerance**2) if tolerance else math.inf


def due_for_judging(before: Rows, after: Rows) -> Array:
    """Shortlists whose item's users have passed a power of two.

    Judging no oftener gives a returning pair as long again as the item has lived to prove itself.
    """
    old, new = before.heads["users"], after.heads["users"]
    return (new >= _FEWEST_USERS) & (np.frexp(new)[1] > np.frexp(old)[1])


def pruned(settings: Settings, source: Source, sums: Rows, judged: Array, cap: int) -> Rows:
    """Without what is over the cap and, in `judged` rows, what is confidently of no use."""
    pruning, wanted = settings.pruning, settings.similarity.neighbours
    own, others = _users(source, sums)
    trials = np.sqrt(
        (own + settings.similarity.shrinkage) * (others + settings.similarity.shrinkage)
    )
    similarities = sums.tails["together"] / trials.clip(1e-9)
    at_most = similarities + np.sqrt(math.log(1 / pruning.delta) / (2 * trials.clip(1e-9)))
    kept = np.ones(len(trials), np.bool_)
    for row, (start, stop) in enumerate(pairwise(sums.offsets.tolist())):
        span = slice(start, stop)
        if stop - start > cap:  # to well under it, so that it is seldom, and newcomers have time
            kept[span] = _best(similarities[span], sums.tails["other"][span], cap // 2)
        if judged[row]:
            last = (
                np.partition(similarities[span], -wanted)[-wanted] if stop - start >= wanted else 0
            )
            kept[span] &= at_most[span] >= max(pruning.threshold, last)
    return sums.with_entries(kept)


def aged(source: Source, sums: Rows, fade: float) -> Rows:
    """Decayed by `fade`, and without the pairs of items that have expired."""
    own, others = _users(source, sums)
    kept = (own > 0) & (others > 0)
    if fade < 1:
        sums = sums._replace(tails=sums.tails.copy())
        sums.tails["together"] *= fade
        kept &= sums.tails["together"] >= _FADED
    return sums.with_entries(kept)


def _best(scores: Array, items: Array, count: int) -> Array:
    """Marks the `count` best, in linear time. Among equal scores the lower key is better."""
    bar = np.partition(scores, -count)[-count]
    best, tied = scores > bar, (scores == bar).nonzero()[0]
    best[tied[items[tied].argsort()[: count - np.count_nonzero(best)]]] = True
    return best


def _users(source: Source, sums: Rows) -> tuple[Array, Array]:
    """For each pair, the denominators of its two items."""
    own = source.get("denominators", sums.keys).heads.repeat(sums.lengths)
    return own, source.get("denominators", sums.tails["other"].copy()).heads
