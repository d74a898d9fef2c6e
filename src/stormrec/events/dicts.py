"""An iterable of dicts as events."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from stormrec.events import ordering
from stormrec.events.drafts import with_fields
from stormrec.events.names import REQUIRED, fields_of_kind
from stormrec.events.progress import Progress
from stormrec.events.records import from_dicts
from stormrec.events.rules import Chunk

Rename = Callable[[Any], Any]


def read_dicts(entries: Iterable[Any], progress: Progress) -> Iterator[Chunk]:
    rest = iter(entries)
    rename = None
    while batch := list(islice(rest, ordering.CHUNK_ROWS)):
        if not progress.rows:
            rename = _choose_keys(keys_of(batch), progress)
        del batch[: progress.advance(len(batch))]
        place = partial(row_place, "", progress.rows - len(batch))
        yield from_dicts(batch, progress.arrival, place, progress.kind, rename)


def row_place(prefix: str, rows_before: int, row: int) -> str:
    return f"{prefix}row {rows_before + row + 1}"


def keys_of(entries: Sequence[Any]) -> list[str]:
    keys = {key: None for entry in entries if isinstance(entry, dict | Mapping) for key in entry}
    return [key for key in keys if isinstance(key, str)]


def renamer(mapping: Mapping[str, str], progress: Progress) -> Rename | None:
    """What gives a dict our names, or None if it has them."""
    given = progress.options.columns
    if not given and list(mapping) == list(mapping.values()):
        return None
    # A field that the first dicts lack may still turn up, under its own name.
    taken = {*given, *mapping.values()}
    fields = {field: field for field in fields_of_kind(progress.kind) if field not in taken}
    fields.update(mapping)
    keys = set(fields.values())

    def rename(entry: Any) -> Any:
        if not isinstance(entry, dict | Mapping):
            return entry
        renamed = {field: entry[key] for field, key in fields.items() if key in entry}
        if others := {key: value for key, value in entry.items() if key not in keys}:
            renamed["context"] = with_fields(renamed.get("context"), others)
        return renamed

    return rename


def _choose_keys(keys: list[str], progress: Progress) -> Rename | None:
    """Dicts that use our names mean what they would in Kafka. Others are read like a table."""
    ours = REQUIRED[progress.kind] <= set(keys)
    if progress.options.columns or (not ours and progress.recognised(keys)[0]):
        return renamer(progress.choose(keys, "The dicts"), progress)
    progress.mapping = {field: field for field in fields_of_kind(progress.kind) if field in keys}
    return None
