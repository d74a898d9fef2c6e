"""Recompute a store's model from its log."""

from contextlib import closing
from pathlib import Path

from stormrec.backend import OnProgress
from stormrec.embedded.replica import Replica
from stormrec.embedded.store import Store
from stormrec.settings import Settings


def rebuild(path: Path, settings: Settings | None, on_progress: OnProgress | None) -> Replica:
    """Needs no checkpoint, and by default uses the store's settings.

    Others go on writing until the last step, which is one transaction.
    """
    Store.prepare(path, settings or Settings())
    with closing(Store(path)) as reader:
        with reader.reading() as head:
            settings = settings or head.read_settings()
            replica = Replica(settings)
            replica.recompute(reader, on_progress)
        with closing(reader.another(writer=True)) as store, store.writing() as head:
            if head.generation != replica.head.generation:  # a user may have been forgotten
                replica = Replica(settings)
            replica.recompute(store, on_progress)
            replica.save(store, whole=True)
            head.settings = settings.model_dump_json()
            head.generation += 1
    return replica
