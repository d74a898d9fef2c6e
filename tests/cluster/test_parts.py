"""What needs no server: settings, pacing, batching, and the project's files."""

import shutil
import subprocess
import sys
import time
import tomllib

import pytest

import stormrec
from cluster.harness import CHECKOUT
from cluster.world import rows_of
from stormrec import SettingsError
from stormrec.cluster.feeder import Feeder
from stormrec.cluster.kafka.buffers import Buffers
from stormrec.cluster.protocol.pace import Pace
from stormrec.cluster.protocol.plan import STAGES
from stormrec.events.records import from_dicts
from stormrec.settings import load_settings


def test_the_workers_requirements_are_the_packages():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    lines = (CHECKOUT / "virtualenvs" / "recommender.txt").read_text().splitlines()
    wanted = sorted(project["dependencies"] + project["optional-dependencies"]["storm"])
    assert [line for line in lines if not line.startswith("#")] == wanted


def test_every_stage_has_a_bolt_that_starts_without_heavy_imports():
    modules = ", ".join(["spouts.events", *(f"bolts.{stage.name}" for stage in STAGES)])
    code = f"import sys, {modules}; print(*{{'polars', 'typer', 'rich'}} & sys.modules.keys())"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT / "src", text=True)
    assert loaded.strip() == ""


def test_shipped_code_runs_from_one_folder_across_submits(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def origin_in(submit, change):
        shutil.copytree(CHECKOUT / "src", submit, ignore=shutil.ignore_patterns("__pycache__"))
        with (submit / "stormrec" / "errors.py").open("a") as file:
            file.write(change)
        code = "import streamparse.run, sys; sys.path.append(sys.argv[1]); "
        code += "import multilang, stormrec; print(stormrec.__file__)"
        command = [sys.executable, "-c", code, submit]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr.strip()

    first, second = origin_in(tmp_path / "1", "# new\n"), origin_in(tmp_path / "2", "# new\n")
    assert first == second != origin_in(tmp_path / "3", "# newer\n")
    assert first.startswith(str(tmp_path / "cache"))
    assert origin_in(tmp_path / "4", "") == stormrec.__file__  # whose kernels may be compiled


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"redis": {"password": "sesame"}}, "STORMREC_REDIS_PASSWORD"),
        ({"kafka": {"password": "sesame"}}, "STORMREC_KAFKA_PASSWORD"),
        ({"redis": {"server": "redis://:sesame@127.0.0.1:6379"}}, "host:port"),
        ({"kafka": {"sasl": "PLAIN"}}, "go together"),
        ({"redis": {"ca_file": "ca.pem"}}, "tls = true"),
        ({"topology": {"timeout": "inf"}}, "from 5s to 1h"),
        ({"topology": {"name": "a:b"}}, "topology.name"),
    ],
)
def test_bad_settings_are_refused_without_showing_a_secret(config, message):
    with pytest.raises(SettingsError, match=message) as refusal:
        load_settings(config)
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("pace", [{"rate": 200}, {"speed": 2000}])
def test_the_feeder_keeps_its_pace(pace):
    log = [{"user": "u", "item": "i", "timestamp": 1_700_000_000 + 10 * at} for at in range(100)]
    events, times = from_dicts(log, time.time(), str)[0], []
    feeder = Feeder(lambda part: times.extend([time.monotonic()] * part.size), **pace)
    feeder.feed(events.cut(0, 50))
    feeder.feed(events.cut(50, 100))
    assert len(times) == 100
    assert all(sent - times[0] >= at / 200 for at, sent in enumerate(times))
    assert times[-1] - times[0] < 3


def test_a_batch_is_capped_by_bytes_but_never_empty():
    buffers = Buffers()
    buffers.add(0, rows_of(0, 0, [(at, 0, bytes(100)) for at in range(9)]))
    assert [buffers.take((), 5, most).size for most in (250, 10, 10_000)] == [2, 1, 5]


def test_batches_shrink_until_they_finish_in_time():
    pace = Pace(load_settings({}).topology)
    order, first = pace.flowing(1, 0, True, 0, 0), pace.limit(10**9)
    pace.done(order, False, now=20, took=20)
    assert pace.limit(10**9) < first
    for _ in range(10):
        pace.done(order, False, now=21, took=1)
    assert pace.limit(10**9) == 50_000


@pytest.mark.parametrize(("age", "published"), [(4, [0, 2, 4, 6, 8, 10]), (3600, [0, 10])])
def test_a_backlog_is_published_the_less_often_the_older_it_is(age, published):
    pace = Pace(load_settings({}).topology)
    assert [now for now in range(11) if pace.flowing(1, now, True, 0, age).publish] == published
