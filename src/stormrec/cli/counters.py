"""`stormrec counter` and `stormrec features`: counters out."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from stormrec.cli.ingest import Files
from stormrec.cli.options import AsJson, At, ConfigFile, Reader, Target, command, pairs
from stormrec.cli.output import counted, progress, say, say_json, say_table
from stormrec.cli.rejects import say_rejects
from stormrec.errors import InputError

if TYPE_CHECKING:
    from stormrec.events.schema import Events

app = Typer()

Catalogue = Annotated[
    Path | None, Option("--items", metavar="FILE", help="A catalogue, to load before the log.")
]


@app.command()
@command
def counter(
    target: Target,
    name: Annotated[str | None, Argument(metavar="NAME")] = None,
    key: Annotated[list[str] | None, Argument(metavar="FIELD=VALUE...")] = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """A counter, ratio or trend, as in `counter clicks item=sku-9`. With no name, lists them."""
    from stormrec.counting.features import Features

    with target.open() as recommender:
        if name is None:
            known = Features(recommender.settings).values()
            listed = {f.name: {"by": sorted(f.fields), "values": f.labels} for f in known}
            if as_json:
                return say_json(listed)
            return say_table((name, *map(", ".join, f.values())) for name, f in listed.items())
        values = recommender.counter(name, dict(pairs(key, "A key", "item=sku-9")), at)
    return say_json(values) if as_json else say_table(values.items())


@app.command()
@command
def features(
    files: Files,
    out: Annotated[Path, Option(metavar="FILE", help="The Parquet file to write.")],
    reader: Reader,
    config: ConfigFile = None,
    catalogue: Catalogue = None,
    only: Annotated[
        list[str] | None,
        Option("--counter", metavar="NAME", help="Only this counter, ratio or trend. Repeatable."),
    ] = None,
) -> None:
    """Write each event of a log with its counters as they stood just before it."""
    from stormrec.backend import Report
    from stormrec.events.schema import Kind
    from stormrec.events.source import ReadOptions, read
    from stormrec.offline.features import FeatureLog
    from stormrec.settings import load_settings

    if out.exists() and any(Path(file).exists() and out.samefile(file) for file in files):
        raise InputError(f"--out would overwrite the log {out}. Name a new file.")
    log, report, now = FeatureLog(load_settings(config), only or ()), Report(), time.time()
    with progress(out.name) as advance:
        for changes, rejects in read(catalogue, arrival=now, kind=Kind.ITEM) if catalogue else ():
            log.describe(changes)
            report.add_rejects(rejects)
        reading = read(files, arrival=now, options=ReadOptions(**reader.keywords()))

        def chunks() -> Iterator["Events"]:
            for events, rejects in reading:
                report.accepted += events.size
                report.add_rejects(rejects)
                yield events
                advance(report.accepted + report.rejected, reading.total)

        try:
            written = log.write(chunks(), out)
        finally:
            if report.rejected:
                say(f"Rejected {counted(report.rejected, 'row')}:")
                say_rejects(report)
    say(f"Wrote {counted(written, 'event')} to {out}.")
