"""A Polars frame as events.

Columns of a common type take a vectorised way. The rest go through `drafts`, value by value.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from stormrec.columns.kernel import Array
from stormrec.columns.texts import Texts
from stormrec.errors import InputError
from stormrec.events import drafts, ordering
from stormrec.events.dicts import row_place
from stormrec.events.foreign import to_polars
from stormrec.events.frames import FEW_ROWS, to_texts
from stormrec.events.names import choose_columns
from stormrec.events.progress import Progress
from stormrec.events.records import draft_of, show, to_record
from stormrec.events.rules import Chunk, Describe, Faults, accept
from stormrec.events.schema import Events, Kind
from stormrec.events.times import END_OF_SECONDS

_ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?$"


def read_table(source: Any, progress: Progress) -> Iterator[Chunk]:
    table = to_polars(source)
    if table.width:
        yield from read_batches([table], table.columns, "", progress)


def read_batches(
    batches: Iterable[pl.DataFrame], columns: list[str], name: str, progress: Progress
) -> Iterator[Chunk]:
    """The frames of one table, whose rows are known by their number."""
    mapping = choose_columns(columns, progress.kind, progress.options.columns, name or "The table")
    progress.mapping = mapping
    before = 0
    for batch in batches:
        for start in range(progress.advance(batch.height), batch.height, ordering.CHUNK_ROWS):
            whole = start == 0 and batch.height <= ordering.CHUNK_ROWS
            table = batch if whole else batch.slice(start, ordering.CHUNK_ROWS)
            place = partial(row_place, name and f"{name}, ", before + start)
            yield from_table(table, mapping, progress, {}, place, partial(_show_row, table))
        before += batch.height


def from_table(
    table: pl.DataFrame,
    mapping: Mapping[str, str],
    progress: Progress,
    faults: Faults,
    place: Describe,
    record: Describe,
) -> Chunk:
    arrivals = np.full(table.height, progress.arrival, np.float64)
    draft = _draft(table, mapping, progress.kind, arrivals, faults)
    return accept(draft, arrivals, faults, place, record)


def _show_row(table: pl.DataFrame, row: int) -> str:
    return show(table.row(row, named=True))


def _draft(
    table: pl.DataFrame, mapping: Mapping[str, str], kind: Kind, arrivals: Array, faults: Faults
) -> Events:
    kinds = np.full(table.height, kind, np.uint8)
    columns = dict(zip(table.columns, table.get_columns(), strict=True))
    fields = {field: columns[name] for field, name in mapping.items()}
    others = [column for name, column in columns.items() if name not in mapping.values()]
    if kind != Kind.EVENT:
        return _draft_of_entries({c.name: c for c in others} | fields, kinds, arrivals, faults)

    def ids(field: str) -> Texts:
        return _ids(fields[field], field, faults) if field in fields else Texts.missing(len(kinds))

    return Events(
        kinds,
        ids("user"),
        ids("item"),
        _actions(fields.get("action"), len(kinds), faults),
        _times(fields["timestamp"], arrivals) if "timestamp" in fields else arrivals.copy(),
        _amounts(fields["value"]) if "value" in fields else np.ones(len(kinds)),
        ids("id"),
        ids("session"),
        _contexts(fields.get("context"), others, len(kinds), faults),
    )


def _draft_of_entries(
    columns: dict[str, pl.Series], kinds: Array, arrivals: Array, faults: Faults
) -> Events:
    records = []
    for row, entry in enumerate(_rows(columns)):
        try:
            records.append(to_record(entry, kinds[row]))
        except InputError as error:
            records.append(to_record({}, kinds[row]))
            faults.setdefault(row, str(error))
    return draft_of(records, kinds, arrivals, faults)


def _ids(column: pl.Series, field: str, faults: Faults) -> Texts:
    if len(column) > FEW_ROWS:
        if column.dtype.is_float():
            whole = column.fill_nan(None).cast(pl.Int64, strict=False)
            if ((whole == column) & (column.abs() < 2**53)).sum() == column.is_not_nan().sum():
                column = whole
        if _is_text(column) or column.dtype.is_integer():
            return to_texts(column.cast(pl.String))
    return drafts.ids(column.to_list(), field, faults)


def _actions(column: pl.Series | None, count: int, faults: Faults) -> Texts:
    if column is None:
        return drafts.actions([""], faults).take(np.zeros(count, np.int64))
    if count <= FEW_ROWS or not _is_text(column):
        return drafts.actions(column.to_list(), faults)
    column = column.cast(pl.String).fill_null("")
    distinct = column.unique()
    codes = column.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
    return drafts.actions(distinct.to_list(), faults).take(codes)


def _times(column: pl.Series, arrivals: Array) -> Array:
    def slowly(rows: Array) -> Array:
        return drafts.times(column.gather(rows).to_list(), arrivals[rows])

    if column.dtype in (pl.Datetime, pl.Date):
        return np.where(column.is_null().to_numpy(), arrivals, seconds_of(column))
    if column.dtype == pl.String and len(column) > FEW_ROWS:
        numbers = _floats(column)
        return _mend(numbers if not np.isnan(numbers).all() else iso_seconds(column), slowly)
    if column.dtype.is_numeric():
        return _mend(_floats(column), slowly)
    return drafts.times(column.to_list(), arrivals)


def _amounts(column: pl.Series) -> Array:
    if column.dtype.is_numeric() or (column.dtype == pl.String and len(column) > FEW_ROWS):
        return _mend(_floats(column), lambda rows: drafts.amounts(column.gather(rows).to_list()))
    return drafts.amounts(column.to_list())


def seconds_of(moments: pl.Series) -> Array:
    """Dates or datetimes as epoch seconds, NaN for null."""
    return np.minimum(moments.dt.epoch("us").to_numpy() / 1e6, END_OF_SECONDS - 1)


def iso_seconds(texts: pl.Series) -> Array:
    """The seconds of those texts that are ISO 8601 in the form of the first one; else NaN."""
    regular = texts.str.contains(_ISO).fill_null(False)
    if not regular.any():
        return np.full(len(texts), np.nan)
    first = texts[regular.arg_max() or 0]
    zone = "Z" if first.endswith("Z") else "%:z" if first[-6] in "+-" else ""
    pattern = f"%Y-%m-%d{first[10]}%H:%M:%S{'%.f' * ('.' in first)}{zone}"
    moments = texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return np.where(regular.to_numpy(), seconds_of(moments), np.nan)


def _floats(column: pl.Series) -> Array:
    if column.dtype not in (pl.Float64, pl.Int64):
        column = column.cast(pl.Float64, strict=False)
    return column.to_numpy().astype(np.float64)


def _mend(numbers: Array, slowly: Callable[[Array], Array]) -> Array:
    """Give the rows that the quick way left as NaN to the way that knows every form."""
    rows = np.isnan(numbers).nonzero()[0]
    if len(rows):
        numbers[rows] = slowly(rows)
    return numbers


def _contexts(
    context: pl.Series | None, others: list[pl.Series], count: int, faults: Faults
) -> Texts:
    if context is None and not others:
        return Texts.missing(count)
    if context is None and count > FEW_ROWS and all(map(_is_plain, others)):
        return to_texts(pl.DataFrame(others).to_struct().struct.json_encode())
    inside: list[Any] = [None] * count if context is None else context.to_list()
    if others:
        inside = list(map(drafts.with_fields, inside, _rows({c.name: c for c in others})))
    return drafts.contexts(inside, faults)


def _rows(columns: dict[str, pl.Series]) -> list[dict[str, Any]]:
    values = zip(*(column.to_list() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _is_plain(column: pl.Series) -> bool:
    """Whether Polars writes this column's JSON as msgspec does."""
    return _is_text(column) or column.dtype.is_integer() or column.dtype in (pl.Float64, pl.Boolean)
