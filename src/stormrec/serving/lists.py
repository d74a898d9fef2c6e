"""A user's list: the ranker's candidates first, and wider tiers for as long as it is not full."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from stormrec.columns.index import among, unique
from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.columns.texts import key_of
from stormrec.ranking import postings
from stormrec.ranking.bandit import Bandit
from stormrec.ranking.hot import Hot, by_users, popular
from stormrec.ranking.ranker import Ranker
from stormrec.ranking.scored import Reason, Scored, barred, liked
from stormrec.ranking.scorers import scorer_for
from stormrec.serving.plain import plain_list
from stormrec.serving.results import results_of
from stormrec.serving.rules import NO_RULES, Rules
from stormrec.serving.selection import Selection
from stormrec.settings import Settings
from stormrec.state.model import ENTRY, Source, events_so_far, stream_time

NOBODY = np.zeros(1, np.uint64)

_TIER = 1000  # items scored at once, when it comes to the whole catalogue
_LEADS = 200  # the user's items whose neighbours are tried, when the latest ones' do not suffice


class Request(NamedTuple):
    user: Array  # one key: `NOBODY` for a visitor without an id
    items: Array | None  # what stands for the history of such a visitor
    n: int
    at: float | None
    seen: bool
    context: Mapping[str, int]
    explain: bool
    rules: Rules

    @property
    def is_plain(self) -> bool:
        special = self.items is not None or self.seen or self.context or self.explain
        return self.rules is NO_RULES and not special


class Lists:
    def __init__(self, settings: Settings) -> None:
        self.scorer, self.hot = scorer_for(settings), Hot(settings)
        self._bandit = Bandit.of(settings)
        self.fields, self.falls_back = settings.context_fields, settings.preset is None

    def recommend(self, source: Source, request: Request) -> list[Any]:
        bandit = self._bandit if self._bandit and self._bandit.has_impressions(source) else None
        # While a topology makes ready lists, the search tries those first.
        plain = request.is_plain and not bandit and not source.has("lists")
        if plain and isinstance(self.scorer, Ranker):
            found = plain_list(source, self.scorer, request.user, request.n, request.at)
            if found is not None:
                return found
        return _Search(self, bandit, source, request).run()


class _Search:
    def __init__(
        self, lists: Lists, bandit: Bandit | None, source: Source, request: Request
    ) -> None:
        self._lists, self._bandit, self._source = lists, bandit, source
        self._request, self._rules = request, request.rules
        self._at = stream_time(source) if request.at is None else request.at
        self._history = self._load_history()
        self._liked = liked(self._history.tails)
        self._selection = self._new_selection()
        self._tiers: list[Scored] = []
        self._met = barred(self._history.tails, request.seen)  # and, later, the tiers' items

    def run(self) -> list[Any]:
        if not self._fill_from_ready_list():
            for tier in self._all_tiers():
                tier = self._with_bandit(tier if self._tiers else self._with_boosted(tier))
                self._tiers.append(tier)
                self._selection.offer(tier.items, tier.scores)
                if self._selection.is_full:
                    break
                self._met = np.concatenate([self._met, tier.items])
        items, scores = self._selection.page()
        reasons = self._reasons(items) if self._request.explain else None
        return results_of(self._source, items, scores, reasons)

    def _with_boosted(self, tier: Scored) -> Scored:
        """A boost is often for what neither filtering nor trends propose, such as a launch."""
        wanted = [facets for facets, factor in self._rules.boosts if factor > 1]
        if not wanted or self._rules.among is not None or not self._lists.falls_back:
            return tier
        items = postings.items_with(self._source, np.concatenate(wanted))[:_TIER]
        both, own = self._score(self._fresh(np.concatenate([tier.items, items]))), len(tier.items)
        scale = tier.scores.sum() / both.scores[:own].sum() if own else 1
        return both._replace(scores=np.concatenate([tier.scores, both.scores[own:] * scale]))

    def _with_bandit(self, tier: Scored) -> Scored:
        if not self._bandit:
            return tier
        occasion = int(self._request.user[0]), events_so_far(self._source)
        return self._bandit.rearrange(
            self._source, tier, self._allowed, self._at, occasion, len(self._liked) > 0
        )

    def _new_selection(self) -> Selection:
        return Selection(self._source, self._rules, self._request.n, self._request.at)

    def _load_history(self) -> Rows:
        history, items = self._source.get("histories", self._request.user), self._request.items
        if items is not None:
            entries = np.zeros(len(items), ENTRY)
            entries["id"], entries["time"], entries["weight"] = items, self._at, 1
            history = history._replace(offsets=np.array([0, len(items)]), tails=entries)
        if self._request.context:
            history = history._replace(heads=history.heads.copy())
            for column, field in enumerate(self._lists.fields, 1):
                if field in self._request.context:
                    history.heads[0, column] = self._request.context[field]
        return history

    def _fill_from_ready_list(self) -> bool:
        """The refresh bolt's list is the top of the first tier, for a plain request."""
        request, rules = self._request, self._rules
        special = request.at is not None or request.seen or request.context or request.explain
        if special or rules.boosts or rules.among is not None or self._bandit:
            return False
        if not self._source.has("lists") or not len(self._liked):
            return False
        ready = self._source.get("lists", request.user)
        if len(ready.tails) and ready.heads[0]["events"] == self._history.heads[0, 0]:
            self._selection.offer(ready.tails["id"].copy(), ready.tails["score"].copy())
            if self._selection.is_full:
                return True
            self._selection = self._new_selection()
        return False

    def _all_tiers(self) -> Iterator[Scored]:
        if self._rules.among is not None:
            known = self._source.get("names", self._rules.among).lengths > 0
            yield self._score(self._fresh(self._rules.among[known]))
        elif not self._lists.falls_back:
            yield self._score(None)
        else:
            if len(self._liked):
                yield self._score(None)
                yield self._score(self._fresh(self._all_neighbours()))
            for scope in self._lists.hot.scopes(self._scope_values()):
                hot = popular(self._source, scope, self._at)
                kept = ~among(hot.items, self._met)
                if kept.any():
                    yield Scored.plain(hot.items[kept], hot.scores[kept], "trending")
            yield from self._rest_of_catalogue()

    def _rest_of_catalogue(self) -> Iterator[Scored]:
        wanted = self._rules.where[0] if self._rules.where else postings.EVERY_ITEM
        items = self._fresh(postings.items_with(self._source, wanted))
        for start in range(0, max(len(items), 1), _TIER):
            part = items[start : start + _TIER]
            # An item that was only ever shown, or disliked, is nothing to recommend.
            known = self._source.get("denominators", part).heads > 0
            known |= self._source.get("facets", part).heads != 0
            yield self._score(part[known & self._selection.allowed(part)])

    def _score(self, given: Array | None) -> Scored:
        if given is not None and self._lists.falls_back and not len(self._liked):
            return by_users(self._source, given, self._at)
        return self._lists.scorer.score(
            self._source, self._history, self._at, self._request.seen, given
        )

    def _all_neighbours(self) -> Array:
        return self._source.get("shortlists", self._liked[-_LEADS:]).tails["other"].copy()

    def _scope_values(self) -> dict[str, list[int]]:
        """The user's context, and the values that the list is filtered by."""
        context = zip(self._lists.fields, self._history.heads[0, 1:].tolist(), strict=True)
        values = {field: [value] for field, value in context if value}
        for field in self._lists.fields:
            for facets in self._rules.where:
                if len(facets) and facets[0]["field"] == key_of(field):
                    values[field] = facets["value"].tolist()
        return values

    def _allowed(self, items: Array) -> Array:
        return self._selection.allowed(items) & ~among(items, self._met)

    def _fresh(self, items: Array) -> Array:
        return unique(items[~among(items, self._met)])

    def _reasons(self, items: Array) -> list[Reason]:
        reasons: dict[int, Reason] = {}
        for tier in self._tiers:
            if len(rows := among(tier.items, items).nonzero()[0]):
                reasons.update(zip(tier.items[rows].tolist(), tier.explain(rows), strict=True))
        return [reasons[item] for item in items.tolist()]
