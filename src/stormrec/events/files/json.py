"""JSON Lines, or one JSON document that holds a list of records."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import IO, Any

import msgspec
import numpy as np
import polars as pl

from stormrec.columns.kernel import Array
from stormrec.errors import InputError
from stormrec.events import ordering
from stormrec.events.dates import Dates
from stormrec.events.dicts import keys_of, renamer
from stormrec.events.files.opening import not_utf8, peek
from stormrec.events.progress import Progress
from stormrec.events.records import Record, decode, draft_of, parse, show
from stormrec.events.rules import Chunk, Describe, Faults, accept

_BLOCK_BYTES = 8 << 20
_SAMPLE = 1000  # records whose keys stand for a header

Batch = tuple[list[bytes], Describe]


def read_json(file: IO[bytes], name: str, progress: Progress, *, lines: bool) -> Iterator[Chunk]:
    head = peek(file, 1 << 16)
    if b"\0" in head[:4]:
        raise not_utf8(name)
    file.seek(len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0)
    rows = head.removeprefix(BOM_UTF8).strip().splitlines()
    lines = not rows or (not rows[0].startswith(b"[") and (lines or _are_lines(rows[:20])))
    batches = _lines(file, name) if lines else _document(file.read(), name, progress)
    if not (first := next(batches, None)):
        return
    keys = keys_of(_decoded(first[0][:_SAMPLE]))
    rename = renamer(progress.choose(keys, name), progress) if keys else None
    dates = Dates(progress.options, in_file=True)
    for texts, place in chain([first], batches):
        faults: Faults = {}
        kinds = np.full(len(texts), progress.kind, np.uint8)
        arrivals = np.full(len(texts), progress.arrival, np.float64)
        records = parse(texts, kinds.tolist(), faults, rename)
        _read_dates(records, dates, arrivals, place, every=bool(progress.options.time_format))
        draft = draft_of(records, kinds, arrivals, faults)
        yield accept(
            draft, arrivals, faults, place, partial(_show, texts), progress.advance(len(texts))
        )


def _are_lines(rows: list[bytes]) -> bool:
    """Whether whole objects stand on lines of their own, with no list opened around them."""
    if len(rows) < 2 or any(row.rstrip().endswith(b"[") for row in rows):
        return False
    return bool(_decoded([row for row in rows if row.startswith(b"{")]))


def _lines(file: IO[bytes], name: str) -> Iterator[Batch]:
    before = 0
    while block := file.read(_BLOCK_BYTES) + file.readline():
        lines = block.splitlines()
        numbers = [number for number, line in enumerate(lines, before + 1) if line.strip()]
        before += len(lines)
        if numbers:
            texts = lines if len(numbers) == len(lines) else [x for x in lines if x.strip()]
            yield texts, partial(_place, f"{name}, line", numbers)


def _document(data: bytes, name: str, progress: Progress) -> Iterator[Batch]:
    try:
        records = _records_in(data, progress)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} cannot be read: {error}. Give a list of objects, or one on each line."
        ) from None
    for start in range(0, len(records), ordering.CHUNK_ROWS):
        texts = list(map(bytes, records[start : start + ordering.CHUNK_ROWS]))
        yield texts, partial(_place, f"{name}, record", range(start + 1, start + len(texts) + 1))


def _records_in(data: bytes, progress: Progress) -> Sequence[msgspec.Raw | bytes]:
    """A list; a lone record; or an object around one list of records, as in `{"events": [...]}`."""
    top = msgspec.json.decode(data, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    if isinstance(top, list):
        return top
    lists = [raw for raw in top.values() if memoryview(raw)[:1] == b"["]
    inner = [msgspec.json.decode(raw, type=list[msgspec.Raw]) for raw in lists]
    inner = [records for records in inner if not records or memoryview(records[0])[:1] == b"{"]
    return inner[0] if len(inner) == 1 and not progress.recognised(list(top))[0] else [data]


def _decoded(texts: Sequence[bytes]) -> list[Any]:
    values = []
    for text in texts:
        with suppress(InputError):
            values.append(decode(text))
    return values


def _read_dates(
    records: list[Record], dates: Dates, arrivals: Array, place: Describe, *, every: bool
) -> None:
    """Replace times that are text, or `every` time, by their seconds: a file may spell them out."""
    types = (str, int, float) if every else (str,)
    rows = [row for row, record in enumerate(records) if type(record.timestamp) in types]
    texts = pl.Series([str(records[row].timestamp) for row in rows], dtype=pl.String)
    seconds = dates.seconds(texts, arrivals[rows], lambda index: place(rows[index]))
    for row, second in zip(rows, seconds.tolist(), strict=True):
        records[row].timestamp = second


def _place(prefix: str, numbers: Sequence[int], row: int) -> str:
    return f"{prefix} {numbers[row]}"


def _show(texts: list[bytes], row: int) -> str:
    return show(texts[row])
