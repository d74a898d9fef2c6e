import math

import polars as pl
import pytest

import obvious
from stormrec import Recommender
from stormrec.events.schema import Kind
from stormrec.events.source import read
from stormrec.offline.features import FeatureLog
from stormrec.settings import load_settings

CONFIG = {
    "counters": {
        "taste": {"by": ["user", "category"], "actions": ["cart"], "half_lives": ["1d", "inf"]}
    }
}
CATALOGUE = [{"item": f"i{n}", "category": ["a", "b"][: n % 3]} for n in range(120)]


@pytest.fixture
def exported(tmp_path):
    log = [event | {"id": n % 550} for n, event in enumerate(obvious.random_log(1, 600, 10))]
    features = FeatureLog(load_settings(CONFIG))
    for changes, _ in read(CATALOGUE, arrival=0, kind=Kind.ITEM):
        features.describe(changes)
    parts = obvious.cut_at_random(log, 1, parts=5)
    chunks = (events for part in parts for events, _ in read(part, arrival=2e9))
    assert features.write(chunks, tmp_path / "out.parquet") == 550
    return log[:550], pl.read_parquet(tmp_path / "out.parquet")


def test_each_row_has_what_was_served_just_before_its_event(exported):
    log, frame = exported
    live = Recommender(config=CONFIG)
    for event, row in zip(log, frame.iter_rows(named=True), strict=True):
        assert (row["user"], row["item"]) == (event["user"], event["item"])
        names = ["interest", "clicks", "impressions", "ctr", "rising"]
        served = live.counters(names, [{"item": event["item"]}], event["timestamp"]).drop("item")
        assert [row[name] for name in served.columns] == pytest.approx(list(served.row(0)))
        live.ingest(event)


def test_no_row_counts_its_own_event_and_several_keys_are_summed(exported):
    log, frame = exported
    categories = {entry["item"]: set(entry["category"]) for entry in CATALOGUE}
    for at, (event, row) in enumerate(zip(log, frame.iter_rows(named=True), strict=True)):
        own = categories[event["item"]]
        carts = [e for e in log[:at] if e["user"] == event["user"] and e["action"] == "cart"]
        amounts = [(e["timestamp"], len(own & categories[e["item"]])) for e in carts]
        expected = [obvious.decayed(amounts, event["timestamp"], h) for h in (86_400, math.inf)]
        found = [row["taste_1d"], row["taste_inf"]]
        assert found == (pytest.approx(expected) if own else [None, None])
