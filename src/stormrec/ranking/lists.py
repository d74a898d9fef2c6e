"""A user's history to a ranked list."""

import numpy as np

from stormrec.columns.index import among, sum_by_key
from stormrec.columns.kernel import Array
from stormrec.counting.counter import DecayedCounter
from stormrec.counting.decay import values_at
from stormrec.counting.tops import lists_of
from stormrec.ranking import textbook
from stormrec.ranking.shortlist import Shortlists
from stormrec.settings import Settings
from stormrec.state.model import ONLY, SCORED, Source


class Lister:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._shortlists = settings, Shortlists(settings.similarity)
        self._interest = DecayedCounter("interest", settings)
        self.tables = ("shortlists", "denominators", "counters/interest", "tops/interest")

    def rank(self, source: Source, history: Array, at: float, n: int, seen: bool = False) -> Array:
        if self._settings.preset == "textbook":
            items = textbook.candidates(source, self._shortlists, history)
            scores = textbook.scores(source, self._shortlists, history, items)
        else:
            liked = history["id"][(history["weight"] > 0) & (history["blocked"] == 0)][-20:].copy()
            near = source.get("shortlists", liked).tails
            hot = lists_of(source.get("tops/interest", ONLY), 0)[1].copy()
            heat = values_at(source.get("counters/interest", hot).heads, at, self._interest.rates)
            items, scores = sum_by_key(
                np.concatenate([near["other"], hot]),
                np.concatenate([near["similarity"], 1e-6 * np.log1p(heat[:, 3])]),
            )
        kept = ~among(items, history["id"][history["blocked"] > 0 if seen else slice(None)].copy())
        ranked = np.empty(kept.sum(), SCORED)
        ranked["id"], ranked["score"] = items[kept], scores[kept]
        return ranked[np.lexsort((ranked["id"], -ranked["score"]))[:n]]
