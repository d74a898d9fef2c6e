"""What real time is worth on a log: the given settings beside the usual alternatives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from stormrec.columns.kernel import Array
from stormrec.events.schema import Events
from stormrec.offline.probes import Probe, choose_probes
from stormrec.offline.replay import Method, Replay
from stormrec.settings import Settings, load_settings
from stormrec.settings.counters import TOP_HALF_LIVES

HOURLY, NIGHTLY, TEXTBOOK = "refreshed hourly", "refreshed nightly", "textbook preset"

_MOST_TEXTBOOK_PAIRS = 1_000_000_000  # it pairs all of a user's items, so one bot can exhaust it
_RESAMPLES = 50


@dataclass
class Estimate:
    value: float
    error: float
    """The standard error."""

    @classmethod
    def of(cls, samples: Array) -> "Estimate":
        return cls(float(samples.mean()), float(samples.std() / np.sqrt(len(samples))))

    def __format__(self, sign: str) -> str:
        return f"{self.value:{sign}.3f} ± {self.error:.3f}"


@dataclass
class Outcome:
    hit_rate: Estimate
    mrr: Estimate
    ndcg: Estimate
    coverage: Estimate
    """The share of the log's items that were in any of the lists."""
    difference: Estimate
    """Of the hit rate from the first model's, probe by probe."""
    hit_rates: list[float]
    """For a list of one item, of two, and so on."""


@dataclass
class Evaluation:
    events: int
    probes: int
    n: int
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def evaluate(
    log: Events,
    candidates: Mapping[str, Settings],
    catalogue: Sequence[Events] = (),
    most_probes: int = 3000,
    n: int = 10,
    advance: Callable[[float], None] = lambda share: None,
) -> Evaluation:
    """`log` is in time order. The first of `candidates` is the one that the rest are held to."""
    (name, settings), *others = candidates.items()
    probes, items = choose_probes(log, settings, most_probes)
    evaluation = Evaluation(log.size, len(probes), n)
    popular = {f"popularity ({life})": Method(popular=life) for life in TOP_HALF_LIVES}
    refreshed = {HOURLY: Method(refresh=3600), NIGHTLY: Method(refresh=86_400)}
    replays = [(settings, {name: Method()} | refreshed | popular)]
    replays += [(other, {label: Method()}) for label, other in others]
    if _textbook_pairs(log) <= _MOST_TEXTBOOK_PAIRS:
        textbook = load_settings({"preset": "textbook", "actions": settings.actions})
        replays.append((textbook, {TEXTBOOK: Method()}))
    else:
        evaluation.notes.append("The textbook preset is left out: it would make too many pairs.")

    lists: dict[str, list[list[str]]] = {}
    for done, (model, methods) in enumerate(replays):
        lists |= Replay(model, catalogue, n).run(
            log,
            probes,
            methods,
            lambda share, done=done: advance((done + share) / len(replays)),  # type: ignore[misc]
        )
    ranks = {label: _ranks(probes, shown) for label, shown in lists.items()}
    best_popular = max(popular, key=lambda label: np.isfinite(ranks[label]).sum())
    for label in [
        *candidates,
        *refreshed,
        best_popular,
        *([TEXTBOOK] if TEXTBOOK in lists else []),
    ]:
        evaluation.outcomes[label] = _outcome(ranks[label], ranks[name], lists[label], items, n)
    return evaluation


def _textbook_pairs(log: Events) -> float:
    contacts = pl.DataFrame({"user": log.user.keys(), "item": log.item.keys()}).unique()
    return float((contacts["user"].unique_counts().to_numpy().astype(float) ** 2).sum())


def _ranks(probes: list[Probe], lists: list[list[str]]) -> Array:
    """From 1; infinite for a miss."""
    pairs = zip(probes, lists, strict=True)
    return np.array([shown.index(p.item) + 1 if p.item in shown else np.inf for p, shown in pairs])


def _outcome(ranks: Array, reference: Array, lists: list[list[str]], items: int, n: int) -> Outcome:
    hits = np.isfinite(ranks).astype(float)
    return Outcome(
        hit_rate=Estimate.of(hits),
        mrr=Estimate.of(1 / ranks),
        ndcg=Estimate.of(1 / np.log2(1 + ranks)),
        coverage=_coverage(lists, items),
        difference=Estimate.of(hits - np.isfinite(reference)),
        hit_rates=[float((ranks <= length).mean()) for length in range(1, n + 1)],
    )


def _coverage(lists: list[list[str]], items: int) -> Estimate:
    """It is no mean, so its error comes from resampling the lists."""
    names, codes = np.unique([item for shown in lists for item in shown], return_inverse=True)
    owners, random = np.arange(len(lists)).repeat([*map(len, lists)]), np.random.default_rng(0)
    counts = []
    for _ in range(_RESAMPLES):
        drawn = np.bincount(random.integers(len(lists), size=len(lists)), minlength=len(lists))
        counts.append(np.count_nonzero(np.bincount(codes[drawn[owners] > 0])))
    return Estimate(len(names) / items, float(np.std(counts)) / items)
