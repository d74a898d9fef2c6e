"""A route is a function: its annotations say what it takes and gives, its docstring what for."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from stormrec.service.guard import Role

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    role: Role | None
    handler: Callable[..., Any]
    takes: Any
    """`Parameters`, from a GET's query or a POST's JSON; a list of records; or None."""
    gives: Any
    reads: bool
    """A plain function reads the model, on the event loop: a thread would cost more than it."""


ROUTES: list[Route] = []


def route(methods: str, path: str, role: Role | None) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        hints = get_type_hints(handler, include_extras=True)
        takes, gives = hints.get("given"), hints["return"]
        reads = not inspect.iscoroutinefunction(handler)
        ROUTES.extend(Route(m, path, role, handler, takes, gives, reads) for m in methods.split())
        return handler

    return register
