"""Windows, decay, pruning, sampling and expiry."""

import math
from collections import Counter

import numpy as np
import polars as pl
import pytest

import obvious
from stormrec import Recommender
from stormrec.columns.texts import Texts, key_of

T, DAY = obvious.START, 86_400
PLAIN = {"shrinkage": 0, "distance_decay": 0, "backward": 1}


def event(user, item, at=0, **fields):
    return {"user": user, "item": item, "timestamp": T + at, **fields}


def tables(recommender):
    return recommender.backend.engine.model.tables


def sums(recommender, item):
    """The item's numerators, by the other item's key."""
    return dict(tables(recommender)["numerators"].get(Texts.of([item]).keys()).tails.tolist())


def items(results):
    return [result.item for result in results]


@pytest.mark.parametrize(
    ("window", "sessions", "paired"),
    [
        ({"window": 2}, False, "cd"),
        ({"span": "150m"}, False, "bcd"),
        ({"sessions": 1}, False, "d"),
        ({"sessions": 2}, False, "bcd"),
        ({"sessions": 1, "session_gap": "90m"}, False, "bcd"),
        ({"sessions": 1}, True, "bcd"),
        ({"sessions": 2}, True, "abcd"),
    ],
)
@pytest.mark.parametrize("one_by_one", [False, True])
def test_windows(window, sessions, paired, one_by_one):
    minutes = {"a": 0, "b": 200, "c": 210, "d": 290, "e": 300}
    log = [
        event("ann", item, 60 * at, session=(item > "a") + 1 if sessions else None)
        for item, at in minutes.items()
    ]
    recommender = Recommender(config={"similarity": window})
    for part in log if one_by_one else [log]:
        recommender.ingest(part)
    recommender.ingest(event("ann", "e", DAY, action="purchase"))
    assert "".join(sorted(items(recommender.similar("e")))) == paired
    recommender.forget("ann")
    assert not any(sums(recommender, item) for item in minutes)


def test_a_repeat_can_open_a_session():
    recommender = Recommender(config={"similarity": {"sessions": 1}})
    recommender.ingest([event("ann", "a"), event("ann", "a", DAY), event("ann", "b", DAY + 60)])
    assert recommender.similar("b") == []


def test_similarity_decays_with_its_half_life():
    recommender = Recommender(config={"similarity": PLAIN | {"half_life": "1d"}})
    recommender.ingest([event(user, item) for user in range(8) for item in ("tea", "cup")])
    recommender.ingest([event(f"u{n}", "jam", 2 * DAY) for n in range(70)])
    recommender.ingest([event(f"v{n}", item, 2 * DAY) for n in range(4) for item in ("tea", "pot")])
    assert recommender.similar("tea") == [
        ("pot", pytest.approx(4 / math.sqrt(6 * 4))),
        ("cup", pytest.approx(2 / math.sqrt(6 * 2))),
    ]


def test_the_cap_keeps_the_best_pairs_and_a_dropped_one_comes_back():
    recommender = Recommender(config={"pruning": {"most_pairs": 200}})
    recommender.ingest(event(f"fan{n}", i) for n in range(50) for i in ("hub", f"good{n % 10}"))
    recommender.ingest(event(f"u{n}", item) for n in range(1000) for item in ("hub", n))
    kept = sums(recommender, "hub")
    assert len(kept) <= 200
    assert set(items(recommender.similar("hub"))) == {f"good{n}" for n in range(10)}
    dropped = next(str(n) for n in range(1000) if key_of(str(n)) not in kept)
    recommender.ingest(event(f"v{n}", item) for n in range(20) for item in ("hub", dropped))
    assert items(recommender.similar("hub"))[0] == dropped


def test_hoeffding_drops_only_what_is_confidently_below_the_threshold():
    recommender = Recommender(config={"similarity": PLAIN, "pruning": {"threshold": 0.1}})
    recommender.ingest(event(f"b{n}", "big") for n in range(2000))
    recommender.ingest(event("ann", item) for item in ("hub", "big", "rare"))
    recommender.ingest(event(f"h{n}", item) for n in range(300) for item in ("hub", "pot"))
    # Both are under 0.1, but only for `big` have there been enough trials to be sure.
    assert items(recommender.similar("hub")) == ["pot", "rare"]
    recommender.ingest(event(f"c{n}", item) for n in range(900) for item in ("hub", "big"))
    assert dict(recommender.similar("hub"))["big"] == pytest.approx(900 / math.sqrt(1201 * 2901))


def test_a_settled_pair_takes_few_updates_and_keeps_its_value():
    recommender = Recommender(config={"similarity": PLAIN, "pruning": {"settled": 0.05}})
    recommender.ingest(event(n, item) for n in range(12_000) for item in ("tea", n % 2))
    seen = set()
    for n in range(200):
        recommender.ingest([event(f"u{n}", "tea"), event(f"u{n}", 0)])
        seen.add(sums(recommender, "tea")[key_of("0")])
    assert 3 < len(seen) < 40
    assert [r.score for r in recommender.similar("tea")] == pytest.approx([0.707] * 2, abs=0.05)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("burst", [{"user_burst": 4}, {"item_burst": 5}])
def test_sampling_is_unbiased_and_the_same_on_replay(burst, weighted):
    random = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "user": np.arange(30_000) // 15,
            "item": random.integers(1000, size=30_000),
            "action": random.choice(["view", "purchase"], 30_000),
            "timestamp": T,
        }
    )

    def numerators(sampling):
        uncapped = {"pruning": {"most_pairs": 1000}, "ranker": {"learn": False}}
        recommender = Recommender(config=uncapped | {"sampling": sampling})
        recommender.ingest(log)
        return [sums(recommender, str(item)) for item in range(1000)]

    whole, sampled = numerators({}), numerators(sampling := burst | {"weighted": weighted})
    totals = [sum(sum(row.values()) for row in rows) for rows in (sampled, whole)]
    assert totals[0] == pytest.approx(totals[1], rel=0.03)
    assert sum(map(len, sampled)) < 0.9 * sum(map(len, whole))
    assert numerators(sampling) == sampled


def test_a_bot_with_a_million_events_takes_over_nothing():
    recommender = Recommender()
    recommender.ingest(log := [e for e in obvious.random_log(0) if e["action"] != "impression"])
    now, users = log[-1]["timestamp"], ["u20", "u50", "stranger"]
    before = [set(items(recommender.recommend(user, 20))) for user in users]
    spam = pl.select(user=pl.lit("bot"), item=pl.int_range(10**6) % 50_000, timestamp=now)
    recommender.ingest(spam.with_columns(action=pl.lit("purchase")))
    for user, earlier in zip(users, before, strict=True):
        assert len(earlier & set(items(recommender.recommend(user, 10)))) >= 8
    assert len(recommender.history("bot")) == 10_000
    assert tables(recommender)["numerators"].nbytes < 30e6


def turning_over(days, per_day=300):
    """Each day's users and items are around for about five days."""
    random, step = np.random.default_rng(0), np.arange(days * per_day)
    day = step / per_day
    users, items = (((day + 5 * random.random(len(step))) * n).astype(int) for n in (40, 20))
    return pl.DataFrame({"user": users, "item": items, "timestamp": T + day * DAY})


def test_idle_users_and_dead_items_leave_every_table():
    recommender = Recommender(config={"retention": {"idle": "20d"}, "counters": {"kept": {}}})
    recommender.update_items({"item": 0, "title": "Listed"})
    sizes = []
    for part in turning_over(180).iter_slices(18_000):
        recommender.ingest(part)
        sizes.append({name: len(table.keys()) for name, table in tables(recommender).items()})
    grown = {name for name in sizes[0] if sizes[2][name] > 1.15 * sizes[0][name]}
    assert grown == {"counters/kept"}
    assert recommender.history(60) == recommender.similar(60) == []
    assert recommender.counter("kept", {"item": 60})["inf"] > 0
    listed = Counter(items(recommender.recommend("stranger", 10_000)))
    assert listed["0"] == 1 and "60" not in listed and len(listed) < 700
    assert all(0 < r.score <= 1 for item in listed for r in recommender.similar(item))


def test_within_the_horizon_a_repeat_is_a_repeat():
    recommender = Recommender(config={"similarity": PLAIN, "retention": {"idle": "20d"}})
    log = [event("ann", item, day * DAY) for day in range(0, 90, 18) for item in ("tea", "cup")]
    recommender.ingest(turning_over(90).to_dicts() + log)
    assert sums(recommender, "tea") == {key_of("cup"): 1}


def test_live_traffic_does_not_expire_an_old_export():
    recommender = Recommender()
    recommender.ingest(log := obvious.random_log(0))
    before = recommender.similar("i3")
    for _ in range(3):
        recommender.ingest({"user": f"new{n}", "item": "now"} for n in range(500))
    assert recommender.similar("i3") == before and recommender.history(log[0]["user"])


def test_a_live_item_keeps_its_total_and_a_dead_one_leaves_trending():
    recommender = Recommender(config={"retention": {"idle": "20d"}})
    recommender.ingest([event("ann", "live"), event("ann", "dead")])
    recommender.ingest(event(n, "live", n * DAY / 50, action="view") for n in range(3000))
    assert recommender.counter("clicks", {"item": "live"})["inf"] == 1
    assert recommender.counter("clicks", {"item": "dead"})["inf"] == 0
    assert items(recommender.trending(1, T + 63 * DAY, rising=True)) == ["live"]


@pytest.mark.parametrize("config", [{"ranker": {"learn": False}}, {"preset": "textbook"}])
def test_similarity_decays_within_one_call_where_nothing_learns(config):
    recommender = Recommender(config=config | {"similarity": {"half_life": "1d"}})
    old = [event(f"u{n}", item) for n in range(300) for item in ("a", "old")]
    new = [event(f"v{n}", item, 90 * 86_400) for n in range(200) for item in ("a", "new")]
    recommender.ingest(old + new)
    assert items(recommender.similar("a")) == ["new"]
