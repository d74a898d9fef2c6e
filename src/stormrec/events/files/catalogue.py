"""What a catalogue in a CSV file or a sheet needs beyond a log."""

import numpy as np
import polars as pl

from stormrec.events.dates import Dates
from stormrec.events.rules import Describe, Faults

_TOTAL = r"(?i)^(grand |sub)?totals?:?$"


def not_items(frame: pl.DataFrame, mapping: dict[str, str], record: Describe) -> Faults:
    """An item needs only an id, so any remark under the table would pass for one."""
    ids, faults = frame[mapping["item"]], {}
    if frame.width > 1:
        alone = frame.drop(ids.name).select(pl.all_horizontal(pl.all().is_null())).to_series()
        # With its separators, such a row removes the item's fields.
        remarks = (row for row in alone.arg_true() if record(row).strip(' "') == ids[row])
        faults = dict.fromkeys(remarks, "the line is not a row of the table")
    if "title" in mapping:
        totals = ids.str.contains(_TOTAL) & frame[mapping["title"]].is_null()
        faults |= dict.fromkeys(totals.arg_true(), "the row is a total")
    return faults


def expiries(column: pl.Series, dates: Dates, place: Describe) -> pl.Series:
    """Dates in any of a log's spellings, as ISO 8601. Epoch numbers and other texts stay."""
    seconds = pl.Series(dates.seconds(column, np.zeros(len(column)), place))
    numbers = column.cast(pl.Float64, strict=False)
    is_date = column.is_not_null() & seconds.is_finite() & seconds.ne_missing(numbers)
    moments = (seconds * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    texts = moments.zip_with(is_date, moments.clear(len(column))).dt.strftime("%FT%T%.f")
    return texts.str.strip_suffix("T00:00:00").fill_null(column).alias(column.name)
