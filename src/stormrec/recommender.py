"""The public face of stormrec."""

import os
import time
from collections.abc import Mapping
from types import TracebackType
from typing import Any, Self

from stormrec.backend import Backend, OnChunk, Report
from stormrec.embedded.backend import InMemory
from stormrec.events.ids import to_id
from stormrec.events.options import ReadOptions
from stormrec.events.records import forget_request
from stormrec.events.schema import Kind
from stormrec.events.times import to_seconds
from stormrec.ranking.lists import Lister
from stormrec.ranking.shortlist import Shortlists
from stormrec.serving.arguments import count, one_key
from stormrec.serving.results import Result, results_of
from stormrec.settings import Config, Settings, load_settings
from stormrec.state.model import ONLY


class Recommender:
    """In memory, on a file at `path`, or, through `connect`, on a running topology.

    `config` is a TOML path or a mapping of the same shape. Without it, the settings come from
    the file that STORMREC_CONFIG names, or ./stormrec.toml, or the store, or the defaults.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, config: Config = None) -> None:
        self._use(InMemory(load_settings(config)))

    @classmethod
    def connect(cls, config: Config = None) -> Self:
        """Writes go to Kafka, and reads to Memcached and Redis."""
        from stormrec.cluster.backend import Cluster

        recommender = cls.__new__(cls)
        recommender._use(Cluster(load_settings(config)))
        return recommender

    def _use(self, backend: Backend) -> None:
        self.backend = backend
        self._shortlists = Shortlists(backend.settings.similarity)
        self._lister = Lister(backend.settings)

    @property
    def settings(self) -> Settings:
        return self.backend.settings

    def ingest(
        self,
        source: Any,
        *,
        columns: Mapping[str, str] | None = None,
        on_chunk: OnChunk | None = None,
        **options: Any,
    ) -> Report:
        """Learn from a path, several paths, a Polars, pandas or Arrow table, a dict, or dicts.

        `columns` maps a field to the column that holds it; `options` are those of `ReadOptions`.
        """
        read_options = ReadOptions(columns or {}, **options)
        return self.backend.ingest(source, Kind.EVENT, read_options, on_chunk)

    def update_items(
        self,
        source: Any,
        *,
        columns: Mapping[str, str] | None = None,
        on_chunk: OnChunk | None = None,
        **options: Any,
    ) -> Report:
        """Set catalogue fields, from anything that `ingest` takes. None removes a field."""
        read_options = ReadOptions(columns or {}, **options)
        return self.backend.ingest(source, Kind.ITEM, read_options, on_chunk)

    def forget(self, user: object) -> None:
        """Erase a user, and take their part out of the similarities."""
        self.backend.write(forget_request(to_id(user, "user"), time.time()))

    def recommend(
        self, user: object, n: int = 10, at: object = None, *, seen: bool = False
    ) -> list[Result]:
        """The best items for a user, best first. With `seen`, their own items may be among them."""
        key, n = one_key(user, "user"), count(n, "n")
        with self.backend.reading() as source:
            now = source.get("clock", ONLY).heads[0]["now"] if at is None else to_seconds(at)
            history = source.get("histories", key)
            ready = source.get("lists", key)
            usable = at is None and not seen and ready.heads[0]["events"] == history.heads[0]
            if usable and len(ready.tails) >= n:
                ranked = ready.tails[:n]
            else:
                ranked = self._lister.rank(source, history.tails, now, n, seen)
            return results_of(source, ranked["id"], ranked["score"])

    def similar(self, item: object, n: int = 10) -> list[Result]:
        """An item's nearest neighbours, best first: `similarity.neighbours` of them at most."""
        key, n = one_key(item, "item"), count(n, "n")
        with self.backend.reading() as source:
            nearest = self._shortlists.nearest(source, key).tails[:n]
            return results_of(source, nearest["other"], nearest["similarity"])

    def status(self) -> dict[str, Any]:
        """Has "events", the number applied, and "lag", the number whose effects are yet to come."""
        return self.backend.status()

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
