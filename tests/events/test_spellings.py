"""Dates and numbers as people write them."""

import json
from datetime import UTC, datetime

import pytest

from events.readings import column, outcome
from stormrec.errors import InputError

MOMENT = datetime(2024, 3, 25, 18, 5, tzinfo=UTC).timestamp()


def log(field: str, *cells: str) -> str:
    return f"user;item;{field}\n" + "".join(f"u;i;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    "text",
    [
        "25/03/2024 18:05",
        "3/25/24 6:05 PM",
        "25.03.2024, 18:05:00",
        "2024/03/25 18:05:00",
        "2024-03-25 18:05:00 UTC",
        "2024-03-25 12:35:00 -0530",
        "March 25th, 2024 at 6:05\u202fp.m.",
        "25-Mar-24 18:05",
        "Mon, 25 Mar 2024 18:05:00 GMT",
        "Mon Mar 25 19:05:00 +0100 2024",
        "Mon Mar 25 2024 19:05:00 GMT+0100 (Central European Time)",
        "25/Mar/2024:18:05:00 +0000",
        "20240325180500",
    ],
)
def test_spellings_of_a_time(text, write):
    lines = write(json.dumps({"user": "u", "item": "i", "timestamp": text}), "log.jsonl")
    for path in (write(log("timestamp", text)), lines):
        assert column(path, "timestamp") == [MOMENT]


def test_day_and_month_come_from_the_file_or_an_option(write):
    def days(*cells, **options):
        times = column(write(log("date", *cells)), "timestamp", **options)
        return [f"{datetime.fromtimestamp(time, UTC):%b %d}" for time in times]

    assert days("01/02/2024", "13/02/2024") == ["Feb 01", "Feb 13"]
    assert days("01/02/2024", "01/13/2024") == ["Jan 02", "Jan 13"]
    assert days("01/02/2024", day_first=True) == ["Feb 01"]
    assert days("01/02/2024", day_first=False) == ["Jan 02"]
    assert days("24/02/01", time_format="%y/%m/%d") == days("20240201") == ["Feb 01"]
    assert days("45323,5", time_format="excel") == ["Feb 01"]
    assert days("45323", time_format="epoch") == ["Jan 01"]


@pytest.mark.parametrize(
    ("field", "cells", "message"),
    [
        ("date", ["01/01/2024", "01/02/2024"], "line 3: the date '01/02/2024'.*--day-first"),
        ("date", ["24/02/01"], "more than one way"),
        ("date", ["13/01/2024", "01/13/2024"], "line 3.*another order"),
        ("date", ["45323"], "--time-format excel"),
        ("value", ["2", "1,234"], "line 3: the number '1,234'.*--decimal-comma"),
        ("value", ["1.234"], "--decimal-comma"),
    ],
)
def test_nothing_is_guessed(field, cells, message, write):
    with pytest.raises(InputError, match=message):
        outcome(write(log(field, *cells)))


@pytest.mark.parametrize(
    "text", ["31/02/2024", "25/03/2024 18:05 CET", "25/03/2024 25:00", "18:05"]
)
def test_an_unreadable_time_costs_its_row(text, write):
    rows, (reject,) = outcome(write(log("time", text, "25/03/2024")))
    assert (len(rows), reject.reason) == (1, "timestamp is not a time")


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["2,5", "1.234", "1.234,5", "1 234 567,5"], {}, [2.5, 1234, 1234.5, 1234567.5]),
        (["2.5", "1.234", "1,234", "1,234.5"], {}, [2.5, 1.234, 1234, 1234.5]),
        (["$4", "4 €", "(4)", "4-", "\u22124", "N/A"], {}, [4, 4, -4, -4, -4, 1]),
        (["1,234"], {"decimal_comma": True}, [1.234]),
        (["1,234"], {"decimal_comma": False}, [1234]),
    ],
)
def test_spellings_of_a_value(cells, options, values, write):
    assert column(write(log("value", *cells)), "value", **options) == values


def test_context_has_decimal_points(write):
    contexts = column(write(log("price", "1.200,25", "Paris, FR", "1.2.3")), "context")
    assert [context["price"] for context in contexts] == ["1200.25", "Paris, FR", "1.2.3"]
