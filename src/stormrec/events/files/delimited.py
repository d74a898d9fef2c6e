"""CSV and its relatives. Polars splits the regular blocks, and `csv` the rest."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from stormrec.errors import InputError
from stormrec.events.files.cells import Cells, TextTable
from stormrec.events.files.header import SEARCHED_ROWS, Header, find_header
from stormrec.events.files.opening import not_utf8
from stormrec.events.progress import Progress
from stormrec.events.rules import Chunk, Faults

BLOCK_CHARS = 8 << 20
_SEPARATORS = (",", ";", "\t", "|", "::")
_ONE_CHARACTER = "\x1f"  # stands in for "::", which neither parser takes
_MOST_LINES_IN_A_CELL = 1000
_UNCLOSED = "a quote is not closed, or a cell is too long"
_TOO_WIDE = "the row has more cells than the header"


def read_delimited(file: IO[bytes], name: str, progress: Progress) -> Iterator[Chunk]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig")
    head = list(islice(text, SEARCHED_ROWS * 4))
    if "\0" in "".join(head[:1]):
        raise not_utf8(name)
    if not (layout := _find_layout(head, progress)):
        return
    separator, header, line = layout
    try:
        table = TextTable(header, name, "line", progress, comma_is_likely=separator == ";")
    except InputError as error:
        if header.is_complete or progress.options.names:
            raise
        raise InputError(
            f"{error} If the file has no header, name its columns, as in "
            "--names user,item,value,timestamp."
        ) from None
    block = "".join(head[line:])
    while block := _whole_rows(block + text.read(BLOCK_CHARS), text):
        yield table.chunk(_split(block, separator, len(header.names), line + 1))
        line += block.count("\n")
        block = ""


def _find_layout(head: list[str], progress: Progress) -> tuple[str, Header, int] | None:
    """The separator that gives the best header, and the number of lines above the data."""
    layouts = []
    for separator in (*_SEPARATORS, " "):
        rows = list(_rows(head, separator))
        if header := find_header([cells or [] for _, _, cells in rows], progress):
            layouts.append((separator, header, rows[header.rows - 1][1] if header.rows else 0))
    # Spaces are inside too many cells to be believed while anything else splits the rows.
    if any(header.merit[-1] > 1 for _, header, _ in layouts[:-1]):
        layouts.pop()
    return max(layouts, key=lambda layout: layout[1].merit, default=None)


def _whole_rows(block: str, text: IO[str]) -> str:
    """The block, read on to the end of a line that is not inside quotes."""
    parts = [block, text.readline()]
    quotes = block.count('"') + parts[1].count('"')
    while quotes % 2 and len(parts) < _MOST_LINES_IN_A_CELL and (line := text.readline()):
        parts.append(line)
        quotes += line.count('"')
    block = "".join(parts)
    return block + "\n" if block and not block.endswith("\n") else block


def _split(block: str, separator: str, width: int, first_line: int) -> Cells:
    lines = cache(lambda: io.StringIO(block).readlines())
    frame = _split_regular(block, separator, width)
    if frame is not None:
        numbers = np.arange(frame.height) + first_line
        return Cells(frame, numbers, {}, lambda row: lines()[row].rstrip("\n"))
    rows = list(_rows(lines(), separator))
    faults: Faults = {}
    table = []
    for row, (start, _, cells) in enumerate(rows):
        if cells is None or any(map(str.strip, cells[width:])):
            faults[row] = _TOO_WIDE if cells else _UNCLOSED
            cells = [lines()[start]]
        table.append(cells[:width] + [""] * (width - len(cells)))
    return Cells(
        pl.DataFrame(table, dict.fromkeys(map(str, range(width)), pl.String), orient="row"),
        np.array([start for start, _, _ in rows]) + first_line,
        faults,
        lambda row: "".join(lines()[rows[row][0] : rows[row][1]]).rstrip("\n"),
    )


def _split_regular(block: str, separator: str, width: int) -> pl.DataFrame | None:
    """The block's cells if each line is a row, no wider than the header, with tidy quotes."""
    if separator == " ":
        return None
    if separator == "::":
        block, separator = block.replace(separator, _ONE_CHARACTER), _ONE_CHARACTER
    if '"' in block:
        end = rf"\x{ord(separator):02x}\n"
        tidy = rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"{end}]*)[{end}])*\z'
        if not pl.Series([block]).str.contains(tidy).item():
            return None
    header = separator.join(map(str, range(width)))
    with suppress(pl.exceptions.PolarsError):
        frame = pl.read_csv(f"{header}\n{block}".encode(), separator=separator, infer_schema=False)
        if frame.height == block.count("\n"):
            return frame
    return None


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, int, list[str] | None]]:
    """Each row's first line, the line after its last, and its cells.

    A quote that is never closed costs one line, whose cells are None, not the rest of the file.
    """
    if separator == "::":
        lines, separator = [line.replace("::", _ONE_CHARACTER) for line in lines], _ONE_CHARACTER
    start = 0
    while start < len(lines):
        origin = start
        rest = map(lines.__getitem__, range(origin, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                stop = origin + reader.line_num
                if stop > start + 1 or (cells and cells[-1].endswith("\n")):
                    span = lines[start:stop]
                    next(csv.reader(span, delimiter=separator, skipinitialspace=True, strict=True))
                yield start, stop, cells
                start = stop
        except csv.Error:
            yield start, start + 1, None
            start += 1
