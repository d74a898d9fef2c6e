"""A real stack for the session, beside any that a developer runs, and `sparse` aimed at it."""

from collections.abc import Iterator

import pytest

from cluster.harness import Project, free_port_offset
from stormrec.stack import Stack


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
