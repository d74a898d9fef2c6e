import pytest
from hypothesis import settings

# The same examples in every run; and no deadline, since a kernel's first call compiles it.
settings.register_profile("stormrec", derandomize=True, deadline=None, database=None)
settings.load_profile("stormrec")


@pytest.fixture(autouse=True)
def no_settings_of_the_developer(monkeypatch, tmp_path):
    monkeypatch.delenv("STORMREC_CONFIG", raising=False)
    monkeypatch.setenv("STORMREC_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
