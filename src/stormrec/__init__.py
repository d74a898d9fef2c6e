"""stormrec: a recommender that learns from every event as it happens."""

from typing import TYPE_CHECKING, Any

from stormrec.errors import InputError, SettingsError, StoreError, StormrecError, UnavailableError

if TYPE_CHECKING:
    from stormrec.recommender import Recommender

__all__ = [
    "InputError",
    "Recommender",
    "SettingsError",
    "StoreError",
    "StormrecError",
    "UnavailableError",
]


def __getattr__(name: str) -> Any:
    # Imported on demand: numba takes half a second, which `stormrec --help` need not wait for.
    if name == "Recommender":
        from stormrec.recommender import Recommender

        return Recommender
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
