"""A real stack for the session, beside any that a developer runs, and `sparse` aimed at it."""

from collections.abc import Iterator
from itertools import count

import pytest

from cluster.harness import Project, free_port_offset
from stormrec.settings import load_settings
from stormrec.stack import Stack

_names = count()


@pytest.fixture(scope="session")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    """Every service, running. A test that stops one starts it again."""
    stack = Stack(tmp_path_factory.mktemp("stack"), free_port_offset())
    try:
        stack.up()
        yield stack
    finally:
        stack.down()


@pytest.fixture
def project(stack: Stack, tmp_path_factory: pytest.TempPathFactory) -> Project:
    return Project(tmp_path_factory.mktemp("project"), stack)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Redis alone, for the tests that need no JVM."""
    stack = Stack(tmp_path_factory.mktemp("redis"), free_port_offset())
    stack.start("redis")
    yield stack
    stack.down()


@pytest.fixture
def no_exception_hidden_by_a_recovery(caplog):
    yield
    assert not [record.exc_text for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture
def settings_of(servers):
    def make(model=None, **topology):
        defaults = {"name": f"t{next(_names)}", "checkpoint_interval": "0.1s", "journal": 10**6}
        return load_settings(
            {
                "similarity": {"neighbours": 3},
                "topology": defaults | {"batch_records": 16} | topology,
                "redis": {"server": servers.ports.address("redis")},
                "memcached": {"servers": []},
            }
            | (model or {})
        )

    return make
