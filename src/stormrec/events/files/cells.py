"""Cells of text, from a CSV file or a sheet, cleared of what spreadsheets and people add."""

from typing import NamedTuple

import numpy as np
import polars as pl

from stormrec.columns.kernel import Array
from stormrec.events.files.header import Header
from stormrec.events.files.numbers import Numbers
from stormrec.events.ids import LOST_DIGITS
from stormrec.events.progress import Progress
from stormrec.events.rules import Chunk, Describe, Faults
from stormrec.events.tables import Table

_IDS = ("user", "item", "id", "session")
# Taken at their word, these would make one user of all the visitors who have no id.
_NOTHING = ["NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", "undefined"]
_NOT_A_NUMBER = ["NaN", "nan"]
_DRESSED_ID = r'^(?:(-?[0-9]+)[.,]00?|="(.*)")$'  # 17850.0, ="007"
_ROUNDED_ID = r"^-?[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$"  # 1.23457E+18
_TOTAL = r"(?i)^(grand |sub)?totals?:?$"


class Cells(NamedTuple):
    frame: pl.DataFrame  # a String column for each of the header's
    numbers: Array  # each row's line
    faults: Faults
    record: Describe


class TextTable:
    """Turns the cells of one file into chunks. `unit` is what its rows are called."""

    def __init__(
        self, header: Header, name: str, unit: str, progress: Progress, *, comma_is_likely: bool
    ) -> None:
        self._names = header.names
        self._prefix = f"{name}, {unit}"
        columns = [column for column in header.names if column]
        self._halves = (
            _date_and_time(columns) if "timestamp" not in progress.options.columns else []
        )
        if self._halves:
            columns = [*(c for c in columns if c not in self._halves), " + ".join(self._halves)]
        self._table = Table(columns, progress, name)
        self._fields = {column: field for field, column in self._table.mapping.items()}
        self._numbers = Numbers(progress.options.decimal_comma, comma_is_likely)

    def chunk(self, cells: Cells) -> Chunk:
        frame = cells.frame.select(
            pl.nth(index).str.strip_chars().replace("", None).alias(name)
            for index, name in enumerate(self._names)
            if name
        )
        kept = self._data_rows(frame, cells.faults)
        if len(kept) < frame.height:
            frame = frame[kept]
        if self._halves:
            frame = frame.with_columns(_joined(*self._halves)).drop(self._halves)
        faults = {int(np.searchsorted(kept, row)): fault for row, fault in cells.faults.items()}

        def place(row: int) -> str:
            return f"{self._prefix} {cells.numbers[kept[row]]}"

        if "title" in self._table.mapping:
            item, title = (pl.col(self._table.mapping[field]) for field in ("item", "title"))
            totals = frame.select(item.str.contains(_TOTAL) & title.is_null()).to_series()
            faults |= dict.fromkeys(totals.arg_true(), "the row is a total")
        frame = pl.DataFrame([self._tidy(column, faults, place) for column in frame])
        return self._table.chunk(frame, faults, place, lambda row: cells.record(int(kept[row])))

    def _data_rows(self, frame: pl.DataFrame, faults: Faults) -> Array:
        """All but empty rows, and the header again where files were joined."""
        empty = pl.all_horizontal(pl.all().is_null())
        header = pl.all_horizontal(
            pl.nth(index).str.strip_prefix("\ufeff").eq_missing(name)
            if index == 0
            else pl.nth(index).eq_missing(name)
            for index, name in enumerate(frame.columns)
        )
        data = frame.select(~(empty | header)).to_series().to_numpy(writable=True)
        data[list(faults)] = True
        return np.flatnonzero(data)

    def _tidy(self, column: pl.Series, faults: Faults, place: Describe) -> pl.Series:
        field = self._fields.get(column.name)
        if field in (None, "title", "category", "context"):
            return self._numbers.in_context(column)
        nothing = column.is_in(_NOTHING if field == "value" else _NOTHING + _NOT_A_NUMBER)
        if nothing.any():
            column = column.set(nothing, None)
        if field in ("value", "timestamp"):
            return self._numbers.plain(column, place)
        if field in _IDS and column.str.contains(r"[.,=+]").any():
            for row in column.str.contains(_ROUNDED_ID).arg_true():
                faults.setdefault(row, f"{field} {LOST_DIGITS}")
            return column.str.replace(_DRESSED_ID, "${1}${2}")
        return column


def _date_and_time(columns: list[str]) -> list[str]:
    """The two columns, where a file has its timestamp in two."""
    names = {column.lower(): column for column in columns}
    split = names.keys() & {"date", "time", "datetime", "timestamp"} == {"date", "time"}
    return [names["date"], names["time"]] if split else []


def _joined(date: str, time: str) -> pl.Expr:
    # A sheet's date comes with a midnight, and its time of day with a date in 1899.
    day = pl.col(date).str.strip_suffix(" 00:00:00")
    clock = pl.col(time).str.replace(r"^1899-12-3. ", "")
    both = pl.when(clock.str.contains(r"^\d\d?:")).then(day + " " + clock)
    return both.otherwise(clock.fill_null(day)).alias(f"{date} + {time}")
