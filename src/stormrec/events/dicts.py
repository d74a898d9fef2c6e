"""An iterable of dicts as events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from stormrec.events import ordering
from stormrec.events.names import REQUIRED, choose_columns, fields_of_kind, header_score
from stormrec.events.progress import Progress
from stormrec.events.records import from_dicts
from stormrec.events.rules import Chunk


def read_dicts(entries: Iterable[Any], progress: Progress) -> Iterator[Chunk]:
    rest = iter(entries)
    while batch := list(islice(rest, ordering.CHUNK_ROWS)):
        if not progress.rows:
            progress.mapping = _choose_keys(keys_of(batch), progress)
        del batch[: progress.advance(len(batch))]
        place = partial(row_place, "", progress.rows - len(batch))
        prepare = partial(renamed, progress.mapping) if renames(progress) else None
        yield from_dicts(batch, progress.arrival, place, progress.kind, prepare)


def row_place(prefix: str, rows_before: int, row: int) -> str:
    return f"{prefix}row {rows_before + row + 1}"


def keys_of(entries: Sequence[Any]) -> list[str]:
    keys = {key: None for entry in entries if isinstance(entry, dict | Mapping) for key in entry}
    return [key for key in keys if isinstance(key, str)]


def renames(progress: Progress) -> bool:
    mapping = progress.mapping
    return bool(progress.options.columns) or list(mapping) != list(mapping.values())


def renamed(mapping: Mapping[str, str], entry: Any) -> Any:
    if not isinstance(entry, dict | Mapping):
        return entry
    result = dict(entry)
    for field, key in mapping.items():
        if key != field:
            result.pop(key, None)
            result.pop(field, None)
    for field, key in mapping.items():
        if key in entry:
            result[field] = entry[key]
    return result


def _choose_keys(keys: list[str], progress: Progress) -> dict[str, str]:
    """Dicts that use our names mean what they would in Kafka. Others are read like a table."""
    kind, given = progress.kind, progress.options.columns
    required = REQUIRED[kind]
    if given or (not set(required) <= set(keys) and header_score(keys, kind, {}) == len(required)):
        return choose_columns(keys, kind, given, "The dicts")
    return {field: field for field in fields_of_kind(kind) if field in keys}
