"""Each file, given to the reader of its format."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import polars as pl

from stormrec.errors import InputError
from stormrec.events.dicts import read_dicts
from stormrec.events.progress import Progress
from stormrec.events.records import decode
from stormrec.events.rules import Chunk
from stormrec.events.tables import read_batches


def read_files(paths: Sequence[str | PathLike[str]], progress: Progress) -> Iterator[Chunk]:
    for path in map(Path, paths):
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        if path.suffix == ".jsonl":
            yield from read_dicts(map(decode, path.read_bytes().splitlines()), progress)
            continue
        parquet = path.suffix == ".parquet"
        table = pl.read_parquet(path) if parquet else pl.read_csv(path, infer_schema=False)
        yield from read_batches([table], table.columns, str(path), progress)
