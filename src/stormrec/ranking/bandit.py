"""Where impressions are reported: let items that are never clicked sink, and try new ones.

Each item's click rate has a Beta posterior, from decayed clicks and impressions. Scores are
multiplied by its mean, relative to that of all candidates. A set share of a list's places goes
to the items whose sampled rate is the highest, which is Thompson sampling.
"""

from collections.abc import Callable

import numpy as np

from stormrec.columns.index import KEY_GROUPS, among, unique
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.order import best_first
from stormrec.counting.counter import DecayedCounter
from stormrec.ranking import postings
from stormrec.ranking.scored import Reason, Scored
from stormrec.settings import Settings
from stormrec.settings.counters import Ratio
from stormrec.settings.fields import seconds
from stormrec.state.model import Source

_GROUPS_TRIED = 16  # each list considers the newest items of so many key groups, and some others
_NEWEST, _OTHERS = 2, 1
_FOREVER = 1e12  # seconds
_PRIOR_CLICKS = 1.0
# A stranger's scores are popularity, which mostly echoes what was shown: click rates say more.
_POWER_FOR_STRANGERS = 3


class Bandit:
    def __init__(self, settings: Settings, ratio: Ratio) -> None:
        self._settings, self._ratio = settings.bandit, ratio
        self._clicks, self._shown = (DecayedCounter(n, settings) for n in (ratio.of, ratio.per))
        wanted = min(seconds(settings.bandit.half_life), _FOREVER)
        half_life = min(
            (label for label in self._clicks.half_lives if label in self._shown.half_lives),
            key=lambda label: abs(np.log(min(seconds(label), _FOREVER) / wanted)),
        )
        self._columns = [c.half_lives.index(half_life) for c in (self._clicks, self._shown)]

    @classmethod
    def of(cls, settings: Settings) -> "Bandit | None":
        """It reads the two counters of the ratio `ctr`, which have to be by item."""
        ratio = settings.expressions.get("ctr")
        if not settings.bandit.enabled or not isinstance(ratio, Ratio):
            return None
        by_item = all(settings.all_counters[name].by == ("item",) for name in (ratio.of, ratio.per))
        return cls(settings, ratio) if by_item else None

    def has_impressions(self, source: Source) -> bool:
        return source.has(self._shown.table)

    def rearrange(
        self, source: Source, scored: Scored, allowed: Callable[[Array], Array], at: float,
        occasion: tuple[int, int], personal: bool,
    ) -> Scored:  # fmt: skip
        """The same `occasion` gives the same list, so that its pages fit and reads stay pure."""
        random = np.random.default_rng([self._settings.seed, *occasion])
        newcomers = _newcomers(source, random)
        items = np.concatenate([scored.items, newcomers[~among(newcomers, scored.items)]])
        arms = allowed(items).nonzero()[0]
        clicks, shown, pooled = self._evidence(source, items[arms], at)
        if not shown.any():
            return scored
        wins, losses = _PRIOR_CLICKS + clicks, _PRIOR_CLICKS * (1 / pooled - 1) + shown - clicks
        ranked = arms[arms < len(scored.items)]
        factors = (wins / (wins + losses) / pooled)[: len(ranked)]
        factors **= 1 if personal else _POWER_FOR_STRANGERS
        scores = scored.scores[ranked] * factors
        by_score = best_first(items[ranked], scores, len(scores))
        by_sample = np.argsort(-random.beta(wins, losses))
        share = self._settings.share  # with this phase, the first place never explores
        rows, explored = _interleave(by_score, by_sample, share, random.random() * (1 - share))

        def explain(places: Array) -> list[Reason]:
            reasons = [Reason.plain("exploration", 1.0)] * len(places)
            others = (~explored[places]).nonzero()[0]
            own = rows[places[others]]
            for at, row, reason in zip(others, own, scored.explain(arms[own]), strict=True):
                added = {**reason.added, "click rate": np.log(factors[row])}
                reasons[at] = Reason(reason.leads, added)
            return reasons

        falling = _falling(scores, rows, explored)
        return Scored(np.array([0, len(rows)]), items[arms[rows]], falling, explain)

    def _evidence(self, source: Source, items: Array, at: float) -> tuple[Array, Array, float]:
        shown = self._shown.read(source, items, at)[:, self._columns[1]].clip(0)
        # Clicks may also come from places that report no impressions.
        clicks = self._clicks.read(source, items, at)[:, self._columns[0]].clip(0, shown)
        prior, strength = self._ratio.prior, self._ratio.strength
        pooled = (clicks.sum() + prior * strength) / (shown.sum() + strength)
        return clicks, shown, min(max(pooled, 1e-6), 0.5)


def _newcomers(source: Source, random: np.random.Generator) -> Array:
    """Items that neither filtering nor trends may have proposed."""
    groups = postings.by_age(source, random.permutation(KEY_GROUPS)[:_GROUPS_TRIED])
    groups = groups.where(groups.lengths > 0)
    newest = groups.offsets[1:, None] - 1 - np.arange(_NEWEST) % groups.lengths[:, None]
    others = groups.offsets[:-1] + random.integers(groups.lengths, size=(_OTHERS, groups.size))
    return unique(groups.tails[np.concatenate([newest.ravel(), others.ravel()])])


@kernel
def _interleave(
    by_score: Array, by_sample: Array, share: float, phase: float
) -> tuple[Array, Array]:
    """Rows in list order, and which of them explore. The random `phase` serves short lists too."""
    rows, explored = np.empty(len(by_sample), np.int64), np.empty(len(by_sample), np.bool_)
    taken, scored, sampled = np.zeros(len(by_sample), np.bool_), 0, 0
    for place in range(len(rows)):
        while scored < len(by_score) and taken[by_score[scored]]:
            scored += 1
        if scored == len(by_score):
            return rows[:place], explored[:place]
        while taken[by_sample[sampled]]:
            sampled += 1
        explored[place] = int((place + 1) * share + phase) > int(place * share + phase)
        rows[place] = by_sample[sampled] if explored[place] else by_score[scored]
        taken[rows[place]] = True
    return rows, explored


@kernel
def _falling(scores: Array, rows: Array, explored: Array) -> Array:
    """Scores that keep the order: an exploring item's is just above that of the item after it."""
    falling, after = np.empty(len(rows)), 1e-30
    for place in range(len(rows) - 1, -1, -1):
        after = max(after * (1 + 1e-9), 0.0 if explored[place] else scores[rows[place]])
        falling[place] = after
    return falling
