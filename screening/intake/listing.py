"""A table that says whose each file is."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from screening.core import names
from screening.core.errors import ScreeningError
from screening.core.header import Side
from screening.core.language import Phrase, _
from screening.core.reasons import Code
from screening.tables.dates import read_dates
from screening.tables.files import read_file_table
from screening.tables.matching import Files
from screening.tables.reading import PERSON, SIDE, Row, Table, plain

_DATE = r"((visit|study|exam|examination|screening|image|scan) )?(date|day)( of (visit|study|exam|screening))?"
_AGE = r"((patient|person) )?age( (in )?(years|yrs))?"


@dataclass(frozen=True)
class Owner:
    """Whose a file is, and what else is said of it outside its header."""

    person: str = ""  # blank if nothing says
    day: str = ""
    side: Side = ""
    age: float | None = None


@dataclass
class Listing:
    owners: dict[str, Owner] = field(default_factory=dict)  # by file
    missing: list[tuple[str, Owner, Code]] = field(default_factory=list)  # rows for which the folder has no file
    notice: str = ""


def read_listing(path: Path, files: Files) -> Listing:
    if not path.is_file():
        raise ScreeningError(
            f"People are grouped by `dicom`, `folder`, `name` or a table, and there is no table {path}."
        )
    table = read_file_table(path, files)
    person = table.column(PERSON, role=Phrase("person")) or table.column("id", role=Phrase("person"))
    if not person:
        raise ScreeningError(
            _("{file} needs a column called `person`. It has: {columns}.").format(
                file=path.name, columns=", ".join(table.header)
            )
        )
    side, date, age = (
        table.column(SIDE, role=Phrase("side")),
        table.column(_DATE, role=Phrase("date")),
        table.column(_AGE, role=Phrase("age")),
    )
    days = read_dates(table, date) if date else {}
    listing, spellings = Listing(notice=table.notice), dict[str, str]()
    for row in table.rows:
        listed = table.listed(row)
        if listed and not row[person]:
            raise _fault(table, row, _("In {table}, {place} has a file but no person. Fill in every row."))
        if listed and row[date] and row[date] not in days:
            problem = _("In {table}, {place} has the date '{cell}', which is not understood. Write it as 2027-01-31.")
            raise _fault(table, row, problem, row[date])
        if not row[person]:
            continue
        who = spellings.setdefault(plain(row[person]), row[person])
        if not listed:
            listing.missing.append((row.place, Owner(who, days.get(row[date], "")), Code.LISTED_WITHOUT_FILE))
        for column, cell, found in listed:
            eye = names.side_named(row[side]) or names.side_in(row[side]) or names.side_in(column)
            owner = Owner(who, days.get(row[date], ""), eye, _years(row[age]))
            if not found:
                listing.missing.append((cell, owner, Code.LISTED_BUT_ABSENT))
            elif len(found) > 1:
                problem = _("In {table}, {place} names '{cell}', which matches several files. Give its folder too.")
                raise _fault(table, row, problem, cell)
            elif listing.owners.setdefault(found[0], owner) != owner:
                problem = _("In {table}, {place} names '{cell}' again, with another person, date, eye or age.")
                raise _fault(table, row, problem, cell)
    return listing


def _years(cell: str) -> float | None:
    """Of `45`, `45.5`, `045Y` or `8 months`."""
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?) ?([dwmy]|an)?[^\W\d]*", plain(cell))
    if not match:
        return None
    return float(match[1].replace(",", ".")) / {"d": 365.25, "w": 52.18, "m": 12}.get(match[2], 1)


def _fault(table: Table, row: Row, problem: str, cell: str = "") -> ScreeningError:
    return ScreeningError(problem.format(table=table.path.name, place=_(row.place), cell=cell))
