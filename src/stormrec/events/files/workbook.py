"""The sheet of a workbook that holds the log."""

from collections import defaultdict
from collections.abc import Iterator
from typing import IO

import fastexcel
import numpy as np
import polars as pl

from stormrec.errors import InputError
from stormrec.events.files.cells import ERROR, Cells, TextTable
from stormrec.events.files.header import SEARCHED_ROWS, find_header
from stormrec.events.progress import Progress
from stormrec.events.rules import Chunk


def read_workbook(file: IO[bytes], name: str, progress: Progress) -> Iterator[Chunk]:
    sheets = _sheets(file.read(), name, progress.options.sheet)
    headers = {
        sheet: header
        for sheet, frame in sheets.items()
        if (header := find_header(frame.head(SEARCHED_ROWS).fill_null("").rows(), progress))
    }
    if not headers:
        return
    complete = [sheet for sheet, header in headers.items() if header.is_complete]
    if len(complete) > 1:
        cures = " or ".join(f"--sheet {sheet!r}" for sheet in complete)
        raise InputError(f"{name}: more than one sheet could be meant. Add {cures}.")
    sheet = max(headers, key=lambda sheet: headers[sheet].merit)
    header = headers[sheet]
    frame = sheets[sheet].slice(header.rows)
    table = TextTable(
        header._replace(names=header.names[: frame.width]),
        name,
        "row",
        progress,
        comma_is_likely=False,
    )
    numbers = np.arange(frame.height) + header.rows + 1
    yield table.chunk(
        Cells(frame, numbers, {}, lambda row: ",".join(cell or "" for cell in frame.row(row)))
    )


def _sheets(data: bytes, name: str, wanted: str | None) -> dict[str, pl.DataFrame]:
    """Every cell as text, since a column's type would cost ids their leading zeros."""
    try:
        book = fastexcel.read_excel(data)
        if wanted and wanted not in book.sheet_names:
            listed = ", ".join(map(repr, book.sheet_names))
            raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {listed}.")
        sheets = [
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
            for sheet in ([wanted] if wanted else book.sheet_names)
        ]
        return {s.name: _texts(s) for s in sheets if s.width and (wanted or s.visible == "visible")}
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Cannot read the workbook {name} ({reason}). Save it again.") from None


def _texts(sheet: fastexcel.ExcelSheet) -> pl.DataFrame:
    """With a mark in each error cell, which would otherwise pass for an empty one."""
    cells, failed = sheet.to_arrow_with_errors()
    frame = pl.DataFrame(cells)
    rows = defaultdict(list)
    for error in failed.errors if failed else ():
        row, column = error.offset_position
        rows[column].append(row)
    return frame.with_columns(frame.to_series(c).scatter(rows[c], ERROR) for c in rows)
