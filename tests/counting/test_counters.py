import itertools
import math
import random
from collections import defaultdict

import polars as pl
import pytest
from hypothesis import given, strategies

import obvious
from stormrec import InputError, Recommender, SettingsError

T, DAY, YEAR = obvious.START, 86_400, 31_557_600
SPEND = {
    "by": ["region", "category"],
    "actions": ["purchase"],
    "sum": "value",
    "half_lives": ["1h", "7d", "inf"],
}


def counting(**counter):
    return Recommender(config={"counters": {"c": counter}})


def event(item="tea", user="ann", **fields):
    return {"user": user, "item": item, "timestamp": T, **fields}


def test_items_have_counters_with_no_settings():
    recommender = Recommender()
    recommender.ingest([event(), event(action="impression"), event(action="purchase")])
    tea = {"item": "tea"}
    assert recommender.counter("clicks", tea, at=T + 3600) == pytest.approx(
        {"1h": 0.5, "1d": 2 ** (-1 / 24), "inf": 1}
    )
    assert recommender.counter("interest", tea, at=T)["1h"] == 2
    assert recommender.counter("ctr", tea, at=T)["inf"] == pytest.approx(1.4 / 21)
    assert recommender.counter("clicks", {"item": "cup"}) == {"1h": 0, "1d": 0, "inf": 0}
    assert recommender.counter("clicks", tea) == {"1h": 0, "1d": pytest.approx(0), "inf": 1}


@pytest.mark.parametrize("seed", range(3))
def test_composite_keys_equal_the_closed_form_in_any_order(seed):
    chance = random.Random(seed)
    categories = {f"i{n}": chance.sample("abcd", n % 3) for n in range(120)}
    log = [
        entry
        | {"value": chance.uniform(-5, 50), "context": {"region": chance.choice([1, 2, None])}}
        for entry in obvious.random_log(seed, events=4000)
    ]
    at, amounts = log[-1]["timestamp"], defaultdict(list)
    for entry in log:
        if entry["action"] == "purchase" and (region := entry["context"]["region"]):
            for category in categories[entry["item"]]:
                amounts[region, category].append((entry["timestamp"], entry["value"]))

    recommender = counting(**SPEND)
    recommender.update_items({"item": i, "category": c} for i, c in categories.items())
    chance.shuffle(log)
    for part in obvious.cut_at_random(log, seed):
        recommender.ingest(part)

    keys = [{"region": region, "category": category} for region, category in amounts]
    frame = recommender.counters("c", keys, at=at)
    assert len(keys) == 8
    for key, row, added in zip(keys, frame.rows(), amounts.values(), strict=True):
        expected = [obvious.decayed(added, at, life) for life in (3600, 7 * DAY, math.inf)]
        assert list(recommender.counter("c", key, at).values()) == pytest.approx(expected, abs=1e-9)
        assert list(row[2:]) == pytest.approx(expected, abs=1e-9)


def test_an_event_is_keyed_by_the_catalogue_of_its_moment_however_it_is_batched():
    from stormrec.events.ordering import concatenate
    from stormrec.events.records import from_dicts
    from stormrec.events.schema import Kind

    def moved(category):
        return from_dicts([{"item": "tea", "category": category}], T, str, Kind.ITEM)[0]

    click = from_dicts([event()], T, str, Kind.EVENT)[0]
    recommender = counting(by=["category"])
    recommender.backend.write(concatenate([click, moved("a"), click, moved("b|c"), click, click]))
    counts = [recommender.counter("c", {"category": name}, at=T)["inf"] for name in "abc"]
    assert counts == [1, 2, 2]


def test_context_wins_over_the_catalogue_and_values_are_text():
    recommender = counting(by=["size", "action", "session"])
    recommender.update_items({"item": "tea", "size": 1})
    sizes = [{}, {"size": 20}, {"size": "20"}, {"size": 20.0}]
    recommender.ingest([event(session=7, context=context) for context in sizes])
    key = {"action": "Click", "session": "7"}
    assert recommender.counter("c", key | {"size": "1"})["inf"] == 1
    assert recommender.counter("c", key | {"size": 20})["inf"] == 3


def test_a_counter_by_nothing_counts_everything():
    recommender = counting(by=[])
    recommender.ingest([event(), event("cup", action="impression")])
    assert recommender.counter("c", {})["inf"] == 2


def test_an_event_ten_years_ahead_decays_nothing():
    recommender = Recommender()
    recommender.ingest(event())
    assert recommender.ingest(event(timestamp="2099-01-01")).rejected == 1
    assert recommender.counter("clicks", {"item": "tea"}, at=T)["1h"] == 1
    assert recommender.trending() == [("tea", 1)]


def test_a_read_before_the_last_update_never_exceeds_what_was_added_and_changes_nothing():
    recommender = counting(half_lives=["1s"])
    recommender.ingest(event())
    for at in (T - 10 * YEAR, T + 10 * YEAR, T - 1):
        assert recommender.counter("c", {"item": "tea"}, at=at)["1s"] <= 1
    assert recommender.counter("c", {"item": "tea"}, at=T + 1) == {"1s": 0.5}


@pytest.mark.parametrize("times", sorted(set(itertools.permutations([0, 60, 0, 60]))))
def test_every_arrival_order_gives_three(times):
    recommender = counting(half_lives=["60s"])
    for time in times:
        recommender.ingest(event(timestamp=time))
    assert recommender.counter("c", {"item": "tea"}, at=60) == {"60s": 3.0}


def test_a_ratio_is_its_prior_after_long_silence_and_one_in_one_does_not_win():
    recommender = Recommender()
    recommender.ingest([event("lucky"), event("lucky", action="impression")])
    recommender.ingest([event("good")] * 30 + [event("good", action="impression")] * 100)
    lucky, good = (recommender.counter("ctr", {"item": i}, at=T)["1h"] for i in ("lucky", "good"))
    assert lucky < good < 0.3
    assert recommender.counter("ctr", {"item": "good"}, at=T + 5000 * 3600)["1h"] == 0.02


@pytest.mark.parametrize("value", [1e999, math.nan, "abc"])
def test_a_value_that_is_no_finite_number_is_rejected(value):
    recommender = counting(sum="value")
    assert recommender.ingest([event(value=2), event(value=value)]).rejected == 1
    assert recommender.counter("c", {"item": "tea"})["inf"] == 2


@given(
    strategies.lists(
        strategies.tuples(strategies.integers(0, 50 * YEAR), strategies.floats(-1e15, 1e15)),
        min_size=1,
        max_size=8,
    )
)
def test_nothing_overflows_at_a_second_or_ten_years(amounts):
    recommender = counting(sum="value", half_lives=["1s", "10y"])
    for time, value in amounts:
        recommender.ingest(event(timestamp=time, value=value))
    at, size = max(time for time, _ in amounts), sum(abs(value) for _, value in amounts)
    expected = [obvious.decayed(amounts, at, life) for life in (1, 10 * YEAR)]
    found = list(recommender.counter("c", {"item": "tea"}, at=at).values())
    assert found == pytest.approx(expected, abs=1e-9 + size * 1e-12)


@pytest.mark.parametrize("half_life", ["0", 0, "0s", "-1h", "soon"])
def test_a_half_life_must_be_positive(half_life):
    assert counting(half_lives=["30s"]).counter("c", {"item": "tea"}) == {"30s": 0}
    with pytest.raises(SettingsError, match=r"counters\.c\.half_lives"):
        counting(half_lives=[half_life])


def test_faded_keys_are_dropped_and_inf_keys_are_kept():
    counters = {"brief": {"half_lives": ["1m"]}, "lasting": {"half_lives": ["1m", "inf"]}}
    recommender = Recommender(config={"counters": counters})
    recommender.ingest([event(n, n, timestamp=T + 60 * n) for n in range(3000)])
    tables = recommender.backend.engine.model.tables
    assert 30 <= len(tables["counters/brief"].keys()) < 500
    assert len(tables["counters/lasting"].keys()) == 3000


def test_forgetting_drops_the_counters_of_that_user_alone():
    recommender = counting(by=["user", "item"])
    recommender.ingest([event(), event("cup"), event(user="bob")])
    recommender.forget("ann")
    keys = pl.DataFrame({"user": ["ann", "ann", "bob", None], "item": ["tea", "cup", "tea", "tea"]})
    assert recommender.counters("c", keys)["c_inf"].to_list() == [0, 0, 1, None]


def test_a_trend_is_one_when_steady_and_more_after_a_burst():
    recommender = Recommender()
    recommender.ingest([event(timestamp=T - 120 * n) for n in range(7000)])
    assert recommender.counter("rising", {"item": "tea"}, at=T)["1h/1d"] == pytest.approx(1, 0.02)
    recommender.ingest([event()] * 100)
    assert recommender.counter("rising", {"item": "tea"}, at=T)["1h/1d"] > 2


@pytest.mark.parametrize(
    ("name", "key", "message"),
    [
        ("clcks", {"item": "tea"}, "Did you mean clicks"),
        ("clicks", {"user": "ann"}, "keyed by item, but was given user"),
        ("clicks", {"item": "tea", "region": "eu"}, "keyed by item, but was given item, region"),
    ],
)
def test_a_wrong_read_names_its_cause(name, key, message):
    with pytest.raises(InputError, match=message):
        Recommender().counter(name, key)
