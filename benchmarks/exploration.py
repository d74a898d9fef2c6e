"""Clicks earned in a simulation where items arrive and their appeal drifts, beside River's bandits.

    python benchmarks/exploration.py [--seeds 3] [--days 10]

Visitors are strangers with no tastes, so only exploring can pay. Every policy meets the same
items and the same luck, and hears of impressions and clicks with the same delay.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from river import bandit, proba, stats, utils

from stormrec import Recommender

START, STEP = 1_700_000_000, 600  # seconds; policies learn after each step
VISITORS, LIST = 12, 5  # in a step, and in a list
LIFE, ARRIVALS = 4 * 144, 0.15  # steps that an item stays, and new items in a step

Outcomes = list[tuple[str, str, bool]]  # visitor, item, clicked


class Policy(Protocol):
    def stock(self, arrived: list[str], gone: list[str]) -> None: ...
    def choose(self, visitor: str, now: float) -> list[str]: ...
    def learn(self, outcomes: Outcomes, now: float) -> None: ...


class Stormrec:
    def __init__(self, **bandit: Any) -> None:
        self._recommender = Recommender(config={"bandit": bandit})

    def stock(self, arrived: list[str], gone: list[str]) -> None:
        changes = [{"item": item, "hidden": item in gone} for item in arrived + gone]
        self._recommender.update_items(changes)

    def choose(self, visitor: str, now: float) -> list[str]:
        return [result.item for result in self._recommender.recommend(visitor, LIST, now)]

    def learn(self, outcomes: Outcomes, now: float) -> None:
        self._recommender.ingest(
            {"user": visitor, "item": item, "action": action, "timestamp": now}
            for visitor, item, clicked in outcomes
            for action in ["impression", "click"][: 1 + clicked]
        )


class River:
    def __init__(self, policy: bandit.base.Policy) -> None:
        self._policy, self._items = policy, list[str]()

    def stock(self, arrived: list[str], gone: list[str]) -> None:
        self._items = [item for item in self._items + arrived if item not in gone]

    def choose(self, visitor: str, now: float) -> list[str]:
        shown: list[str] = []
        for _ in range(LIST):
            shown.append(self._policy.pull([item for item in self._items if item not in shown]))
        return shown

    def learn(self, outcomes: Outcomes, now: float) -> None:
        for _, item, clicked in outcomes:
            self._policy.update(item, clicked)


POLICIES: dict[str, Callable[[int], Policy]] = {
    "stormrec": lambda seed: Stormrec(seed=seed),
    "stormrec, no exploration": lambda seed: Stormrec(seed=seed, share=0),
    "River Thompson sampling": lambda seed: River(bandit.ThompsonSampling(seed=seed)),
    "River epsilon-greedy": lambda seed: River(bandit.EpsilonGreedy(0.1, seed=seed)),
    "River Thompson, last 500 shows": lambda seed: River(
        bandit.ThompsonSampling(utils.Rolling(proba.Beta, 500), seed=seed)
    ),
    "River epsilon, last 500 shows": lambda seed: River(
        bandit.EpsilonGreedy(0.1, reward_obj=utils.Rolling(stats.Mean, 500), seed=seed)
    ),
}


def market(seed: int, steps: int) -> Iterator[dict[str, float]]:
    """For each step, each item's chance of a click: about 3%, and wandering over a day or two."""
    random = np.random.default_rng(seed)
    births = np.arange(-LIFE + 1, steps).repeat(random.poisson(ARRIVALS, LIFE - 1 + steps))
    quality, mood = random.normal(-3.5, 0.6, len(births)), random.normal(0, 0.6, len(births))
    kept = 0.5 ** (1 / 144)
    for step in range(steps):
        mood = kept * mood + np.sqrt(1 - kept**2) * random.normal(0, 0.6, len(births))
        chances = 1 / (1 + np.exp(-quality - mood))
        alive = ((births <= step) & (step < births + LIFE)).nonzero()[0]
        yield {f"item-{index}": chances[index] for index in alive}


def clicks_of(policy: Policy, seed: int, steps: int) -> int:
    luck, clicks, stocked = np.random.default_rng([seed, 1]), 0, dict[str, float]()
    for step, chances in enumerate(market(seed, steps)):
        policy.stock(
            [i for i in chances if i not in stocked], [i for i in stocked if i not in chances]
        )
        stocked, now, outcomes = chances, START + step * STEP, []
        for number, draws in enumerate(luck.random((VISITORS, LIST))):
            visitor = f"{step}-{number}"
            shown = zip(policy.choose(visitor, now), draws, strict=True)
            outcomes += [(visitor, item, bool(draw < chances[item])) for item, draw in shown]
        policy.learn(outcomes, now)
        clicks += sum(clicked for _, _, clicked in outcomes)
    return clicks


def main() -> None:
    parser = argparse.ArgumentParser(description="Clicks earned beside River's bandits.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--days", type=int, default=10)
    arguments = parser.parse_args()
    steps, seeds = arguments.days * 144, range(arguments.seeds)
    print(f"Clicks from {steps * VISITORS:,} lists of {LIST}: the mean, and each seed's.")
    for name, make in POLICIES.items():
        clicks = [clicks_of(make(seed), seed, steps) for seed in seeds]
        print(f"{name:32} {np.mean(clicks):8,.0f}  {clicks}", flush=True)
    best = [sum(sum(sorted(c.values())[-LIST:]) for c in market(seed, steps)) for seed in seeds]
    print(f"{'knowing every chance':32} {np.mean(best) * VISITORS:8,.0f}")


if __name__ == "__main__":
    main()
