"""A Polars frame as events.

Long columns of a common type take a vectorised way. The rest go through `drafts`, value by value.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from stormrec.columns.kernel import Array
from stormrec.columns.texts import Texts
from stormrec.events import drafts, ordering
from stormrec.events.dates import Dates
from stormrec.events.dicts import row_place
from stormrec.events.foreign import to_polars
from stormrec.events.frames import FEW_ROWS, to_floats, to_texts
from stormrec.events.progress import Progress
from stormrec.events.records import draft_of, show, to_records
from stormrec.events.rules import Chunk, Describe, Faults, accept
from stormrec.events.schema import Events, Kind


def read_table(source: Any, progress: Progress) -> Iterator[Chunk]:
    frame = to_polars(source)
    if frame.width:
        yield from Table(frame.columns, progress).read([frame])


class Table:
    """Turns the frames of one source into chunks. `file` is its name, if it is a file."""

    def __init__(self, columns: list[str], progress: Progress, file: str = "") -> None:
        self.mapping = progress.choose(columns, file or "The table")
        self._progress = progress
        self._prefix = file and f"{file}, "
        self._dates = Dates(progress.options, in_file=bool(file))

    def read(self, frames: Iterable[pl.DataFrame]) -> Iterator[Chunk]:
        """For a source whose rows are known by their number."""
        before, most = 0, ordering.CHUNK_ROWS
        for frame in frames:
            for start in range(0, frame.height, most):
                part = frame if frame.height <= most else frame.slice(start, most)
                place = partial(row_place, self._prefix, before + start)
                yield self.chunk(part, {}, place, partial(_show_row, part))
            before += frame.height

    def chunk(
        self, frame: pl.DataFrame, faults: Faults, place: Describe, record: Describe
    ) -> Chunk:
        progress = self._progress
        arrivals = np.full(frame.height, progress.arrival, np.float64)
        kinds = np.full(frame.height, progress.kind, np.uint8)
        others = dict(zip(frame.columns, frame.get_columns(), strict=True))
        fields = {field: others[name] for field, name in self.mapping.items()}
        for name in self.mapping.values():
            others.pop(name, None)
        if progress.kind == Kind.EVENT:
            time = arrivals.copy()
            if "timestamp" in fields:
                time = self._dates.seconds(fields["timestamp"], arrivals, place)
            draft = _draft(kinds, time, fields, others, faults)
        else:
            records = to_records(_rows(others | fields), progress.kind, faults)
            draft = draft_of(records, kinds, arrivals, faults)
        return accept(draft, arrivals, faults, place, record, progress.advance(frame.height))


def _draft(
    kinds: Array,
    time: Array,
    fields: Mapping[str, pl.Series],
    others: Mapping[str, pl.Series],
    faults: Faults,
) -> Events:
    count = len(kinds)
    missing = Texts.missing(count)

    def ids(field: str) -> Texts:
        return _ids(fields[field], field, faults) if field in fields else missing

    return Events(
        kinds,
        ids("user"),
        ids("item"),
        _actions(fields.get("action"), count, faults),
        time,
        _amounts(fields["value"]) if "value" in fields else np.full(count, drafts.DEFAULT_VALUE),
        ids("id"),
        ids("session"),
        _contexts(fields.get("context"), others, faults)
        if others or "context" in fields
        else missing,
    )


def _ids(column: pl.Series, field: str, faults: Faults) -> Texts:
    if len(column) > FEW_ROWS:
        if column.dtype.is_float():
            whole = column.cast(pl.Int64, strict=False)
            if ((whole == column) & (column.abs() < 2**53)).sum() == column.is_not_nan().sum():
                column = whole
        if _is_text(column) or column.dtype.is_integer():
            return to_texts(column.cast(pl.String))
    return drafts.ids(column.to_list(), field, faults)


def _actions(column: pl.Series | None, count: int, faults: Faults) -> Texts:
    if column is None:
        return _repeated(drafts.actions([""], faults), count)
    if count <= FEW_ROWS or not _is_text(column):
        return drafts.actions(column.to_list(), faults)
    column = column.cast(pl.String).fill_null("")
    if (column == column[0]).all():
        return _repeated(drafts.actions([column[0]], faults), count)
    distinct = column.unique()
    codes = column.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
    return drafts.actions(distinct.to_list(), faults).take(codes)


def _repeated(one: Texts, count: int) -> Texts:
    return Texts(np.tile(one.data, count), np.arange(count + 1, dtype=np.int64) * len(one.data))


def _amounts(column: pl.Series) -> Array:
    if len(column) <= FEW_ROWS or not (column.dtype.is_numeric() or column.dtype == pl.String):
        return drafts.amounts(column.to_list())
    numbers = to_floats(column)
    numbers[column.is_null().to_numpy()] = drafts.DEFAULT_VALUE
    if len(rows := np.isnan(numbers).nonzero()[0]):
        numbers[rows] = drafts.amounts(column.gather(rows).to_list())
    return numbers


def _contexts(context: pl.Series | None, others: Mapping[str, pl.Series], faults: Faults) -> Texts:
    if not others and context is not None:
        return drafts.contexts(context.to_list(), faults)
    if context is None and all(len(c) > FEW_ROWS and _is_plain(c) for c in others.values()):
        return to_texts(pl.DataFrame(others).to_struct().struct.json_encode())
    rows = _rows(others)
    if context is not None:
        rows = list(map(drafts.with_fields, context.to_list(), rows))
    return drafts.contexts(rows, faults)


def _rows(columns: Mapping[str, pl.Series]) -> list[dict[str, Any]]:
    values = zip(*(column.to_list() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]


def _show_row(frame: pl.DataFrame, row: int) -> str:
    return show(frame.row(row, named=True))


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _is_plain(column: pl.Series) -> bool:
    """Whether Polars writes this column's JSON as msgspec does."""
    return _is_text(column) or column.dtype.is_integer() or column.dtype in (pl.Float64, pl.Boolean)
