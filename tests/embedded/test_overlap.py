"""On large batches the slowest stage runs beside the others."""

import subprocess
import sys
import time

import numpy as np
import pytest

import obvious
from stormrec import Recommender, StoreError
from stormrec.embedded import engine
from stormrec.stages.similarity import Similarity

LOG = obvious.random_log(3, 1500)


def tables(recommender):
    with recommender.backend.reading() as model:
        return {
            name: [column.tobytes() for column in table.get(np.sort(table.keys()))]
            for name, table in model.tables.items()
        }


@pytest.mark.parametrize("path", [None, "shop.db"])
def test_it_changes_no_table_however_late_that_stage_is(monkeypatch, tmp_path, path):
    in_turn = Recommender(config={})
    in_turn.ingest(LOG)

    apply = Similarity.apply
    monkeypatch.setattr(Similarity, "apply", lambda *given: time.sleep(0.01) or apply(*given))
    monkeypatch.setattr(engine, "_WORTH_A_THREAD", 1)
    with Recommender(path and tmp_path / path, {}) as overlapped:
        overlapped.ingest(LOG)
        assert tables(overlapped) == tables(in_turn)
    if path:
        with Recommender(tmp_path / path) as reopened:
            assert reopened.similar("i0") == in_turn.similar("i0")


def test_its_failure_in_the_last_batch_fails_the_ingest_and_loses_nothing(monkeypatch, tmp_path):
    def fail(*_):
        time.sleep(0.05)
        raise MemoryError

    with Recommender(tmp_path / "shop.db", {}) as recommender:
        recommender.ingest(LOG[:1000])
        before = recommender.similar("i0")
        with monkeypatch.context() as patch:
            patch.setattr(Similarity, "apply", fail)
            patch.setattr(engine, "_WORTH_A_THREAD", 1)
            with pytest.raises(MemoryError):
                recommender.ingest(LOG[1000:1050])
        assert (recommender.status()["events"], recommender.similar("i0")) == (1000, before)


def test_its_failure_in_memory_is_explained_from_then_on(monkeypatch):
    recommender = Recommender(config={})
    monkeypatch.setattr(Similarity, "apply", lambda *_: 1 / 0)
    monkeypatch.setattr(engine, "_WORTH_A_THREAD", 1)
    with pytest.raises(ZeroDivisionError):
        recommender.ingest(LOG[:50])
    with pytest.raises(StoreError, match="in the middle of a batch"):
        recommender.similar("i0")


def test_a_store_can_be_written_and_closed_as_the_program_ends(tmp_path):
    program = (
        "import atexit, sys, stormrec; store = stormrec.Recommender(sys.argv[1], {}); "
        "store.ingest([{'user': user, 'item': 'tea'} for user in ('ann', 'bob')]); "
        "atexit.register(lambda: (store.forget('ann'), store.close()))"
    )
    ended = subprocess.run([sys.executable, "-c", program, tmp_path / "a.db"], capture_output=True)
    assert not ended.stderr
    with Recommender(tmp_path / "a.db") as store:
        assert (len(store.history("ann")), len(store.history("bob"))) == (0, 1)
