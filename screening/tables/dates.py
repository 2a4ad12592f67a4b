"""Dates as people type them. The order of day and month is never guessed."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Literal

from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.tables.reading import Table

Order = Literal["day-first", "month-first"]
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def read_dates(table: Table, column: str, order: Order | None = None) -> dict[str, str]:
    places = {row[column]: f"{table.path.name}, {_(row.place)}" for row in reversed(table.rows) if row[column]}
    return parse_dates(places, order)


def parse_dates(places: Mapping[str, str], order: Order | None = None) -> dict[str, str]:
    """Each cell, given with where it stands, as an ISO date. Cells that are no dates are left out.

    One cell such as 25/01/2027 shows the order for all. Without it or `order`, 01/02/2027 is an error.
    """
    readings = {cell: _readings(cell) for cell in places}
    shown = {next(iter(both)) for both in readings.values() if len(both) == 1}
    if not order and len(shown) == 1:
        order = shown.pop()
    dates = {}
    for cell, both in reversed(readings.items()):
        if len(set(both.values())) == 1:
            dates[cell] = max(both.values()).isoformat()
        elif both and order:
            dates[cell] = both[order].isoformat()
        elif both:
            raise ScreeningError(
                _(
                    "In {place}, the date '{cell}' could be {one:%d %B %Y} or {other:%d %B %Y}. "
                    "Write dates year first, such as {one}."
                ).format(place=places[cell], cell=cell, one=both["day-first"], other=both["month-first"])
            )
    return dates


def _readings(cell: str) -> dict[Order, date]:
    """The date under each order that allows it."""
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", cell):  # a date cell that has lost its format
        day: date | None = _SPREADSHEET_EPOCH + timedelta(int(cell[:5]))
    elif match := re.match(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d{2})(?!\d)", cell):
        first, second, year = match.groups()
        days: dict[Order, date | None] = {
            "day-first": _parsed(f"{second}/{first}/{year}") if int(second) <= 12 else None,
            "month-first": _parsed(f"{first}/{second}/{year}") if int(first) <= 12 else None,
        }
        return {order: day for order, day in days.items() if day}
    elif re.match(r"\d{4}", cell) or re.search("[A-Za-z]{3}", cell):
        day = _parsed(re.sub(r"^(\d{4})\D+(\d{1,2})\D+(\d{1,2})日?", r"\1-\2-\3", cell))
    else:
        day = None
    return {"day-first": day, "month-first": day} if day else {}


def _parsed(text: str) -> date | None:
    """Parsed against two defaults, so that a missing day, month or year shows."""
    from dateutil.parser import parse

    try:
        one, other = (parse(text, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (1, 3))
    except (ValueError, OverflowError):
        return None
    return one if one == other else None
