"""Each row of a file counts once."""

import gzip
import shutil
from pathlib import Path

import polars as pl
import pytest

from obvious import random_log
from stores import state_after, state_of, write_csv
from stormrec import InputError, Recommender
from stormrec.embedded import files

LOG = random_log(9, events=300)


@pytest.fixture
def store():
    with Recommender("shop.db") as recommender:
        yield recommender


def test_a_file_is_known_by_its_content():
    with Recommender("shop.db") as store:
        store.ingest(write_csv("log.csv", LOG))
    shutil.copy("log.csv", "copy.csv")
    Path("log.csv.gz").write_bytes(gzip.compress(Path("log.csv").read_bytes()))
    with Recommender("shop.db") as store:
        for name in ("log.csv", "copy.csv", "log.csv.gz"):
            report = store.ingest(name)
            assert (report.accepted, report.rejected) == (0, 0)
            assert report.notes[0].startswith(f"Skipped {name}")
        assert state_of(store) == state_after(LOG)


WRITERS = {
    "log.csv": write_csv,
    "log.jsonl": lambda path, log: pl.DataFrame(log).write_ndjson(path),
    "log.json": lambda path, log: pl.DataFrame(log).write_json(path),
    "log.parquet": lambda path, log: pl.DataFrame(log).write_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_grown_file_goes_on_from_where_it_ended(store, name):
    for size in (100, 200, 300):
        WRITERS[name](name, LOG[:size])
        assert store.ingest(name).accepted == 100
    assert state_of(store) == state_after(LOG[:100], LOG[100:200], LOG[200:])


def test_grown_and_renamed_and_without_times(store):
    Path("a.csv").write_text("user,item\nu1,a\nu1,a\n")
    store.ingest("a.csv")
    Path("b.csv").write_text("user,item\nu1,a\nu1,a\nu1,a\n")
    assert store.ingest("b.csv").accepted == 1


@pytest.mark.parametrize(
    ("end", "items", "note"),
    [
        ("u2,", ["bread", "cake"], "up to row 1"),  # rejected, so it is read again
        ("u2,bread", ["bread", "cake"], "up to row 2"),  # whole after all
        ("u2,br", ["br", "cake"], "cut short"),  # counted, so not again
    ],
)
def test_a_last_line_that_was_incomplete(store, end, items, note):
    Path("log.csv").write_text(f"user,item\nu1,apple\n{end}")
    store.ingest("log.csv")
    Path("log.csv").write_text("user,item\nu1,apple\nu2,bread\nu2,cake\n")
    assert note in store.ingest("log.csv").notes[0]
    assert sorted(touched.item for touched in store.history("u2")) == items
    assert store.status()["events"] == 3


def test_a_file_that_grows_while_it_is_read(store, monkeypatch):
    def scan_and_grow(*arguments, scan=files._scan):
        monkeypatch.setattr(files, "_scan", scan)
        content = scan(*arguments)
        Path("log.csv").write_text("user,item\nu1,a\nu2,b\nu3,")
        return content

    Path("log.csv").write_text("user,item\nu1,a\n")
    monkeypatch.setattr(files, "_scan", scan_and_grow)
    assert store.ingest("log.csv").accepted == 2
    Path("log.csv").write_text("user,item\nu1,a\nu2,b\nu3,c\nu4,d\n")
    assert store.ingest("log.csv").accepted == 2


def test_new_content_under_an_old_name_counts_whole(store):
    store.ingest(write_csv("today.csv", LOG[:100]))
    report = store.ingest(write_csv("today.csv", LOG[100:]))
    assert report.accepted == 200
    assert "all of it was read" in report.notes[0]


def test_several_files_are_merged_in_time_and_each_is_known(store):
    store.ingest(write_csv("odd.csv", LOG[:100]))
    rest = [event | {"timestamp": 1.8e9 - 1e7 + index} for index, event in enumerate(LOG[100:])]
    write_csv("odd.csv", LOG[:100] + rest[1::2])
    write_csv("even.csv", rest[::2])
    report = store.ingest(["odd.csv", "even.csv", "even.csv"])
    assert (report.accepted, report.total, len(report.notes)) == (200, 200, 2)
    assert state_of(store) == state_after(LOG[:100], rest)
    assert store.ingest(["even.csv", "odd.csv"]).accepted == 0


def test_one_bad_file_keeps_all_out(store):
    with pytest.raises(InputError, match=r"missing\.csv"):
        store.ingest([write_csv("log.csv", LOG), "missing.csv"])
    assert store.ingest("log.csv").accepted == len(LOG)


def test_a_file_that_gave_nothing_can_be_tried_again(store):
    Path("log.csv").write_text("user,item,sku\nu1,,a\n")
    assert store.ingest("log.csv").accepted == 0
    assert store.ingest("log.csv", columns={"item": "sku"}).accepted == 1


def test_a_catalogue_is_applied_each_time(store):
    for title in ("Tea", "Coffee", "Tea"):
        store.update_items(write_csv("items.csv", [{"item": "a", "title": title}]))
        assert store.items(["a"]) == [{"title": title}]


def test_a_file_written_anew_with_other_actions_is_read_again(store):
    log = Path("log.csv")
    log.write_text("user,item,action\nann,tea,view\n")
    store.ingest(log)
    log.write_text("user,item,action\nann,tea,purchase\n")
    assert store.ingest(log).accepted == 1
