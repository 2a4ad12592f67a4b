"""Any table as people save it: CSV, TSV, Excel or OpenDocument, with titles above it and on any number of sheets."""

import re
import statistics
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from screening.core.errors import ScreeningError
from screening.core.language import Phrase, _
from screening.tables.sheets import Lines, Sheet, filled, read_sheets

# Headings, as `heading` writes them.
PERSON = r"(person|patient|participant|subject|client)( ?(id|number|no|code))?|mrn|pid"
SIDE = r"(.* )?(side|eye|laterality)"

_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]00?)?|(\d{1,3}(?:[,. '\N{RIGHT SINGLE QUOTATION MARK}]\d{3})+)(?:[.,]00?)?")


def plain(text: str) -> str:
    """Text with case, spacing and punctuation between words ironed out."""
    return " ".join(re.sub(r"(?<=\w)[_-](?=\w)", " ", unicodedata.normalize("NFKC", text)).casefold().split())


@lru_cache(maxsize=4096)
def heading(text: str) -> str:
    """A column's name as patterns see it: plain, and without the marks around words, as in `Patient No.:`."""
    return " ".join(re.sub(r"[.:*#?()]", " ", plain(text)).split())


def whole_number(text: str) -> int | None:
    """What `98`, `0098` and `98.0` have in common. `1.2E+11` has lost its digits, and is no such number."""
    match = _WHOLE_NUMBER.fullmatch(plain(text)) if len(text) < 40 else None
    return int(re.sub(r"\D", "", match[1] or match[2])) if match else None


@dataclass(frozen=True, slots=True)
class Row:
    sheet: str  # blank if the file has no other
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str | None) -> str:
        """Blank for a column that this row's sheet lacks, or that was not found."""
        return self.cells.get(column or "", "")

    @property
    def place(self) -> str:
        place = Phrase("line {line} of the sheet '{sheet}'") if self.sheet else Phrase("line {line}")
        return place.format(line=self.line, sheet=self.sheet)


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[Row]
    unread: list[str]  # sheets that hold something else

    @classmethod
    def joined(cls, path: Path, sheets: Sequence[Sheet], header_lines: Mapping[str, int]) -> Self:
        """The sheets named in `header_lines`, one below another, with their columns matched by name."""
        names: dict[str, str] = {}
        read = [sheet for sheet in sheets if sheet.name in header_lines]
        rows = [row for sheet in read for row in _rows(sheet, header_lines[sheet.name], names)]
        return cls(path, list(names.values()), rows, [sheet.name for sheet in sheets if sheet.name not in header_lines])

    @property
    def notice(self) -> str:
        """Which sheets were left out, if any. Show it wherever the table is used."""
        names = ", ".join(f"'{name}'" for name in self.unread)
        return (
            _("These sheets of {file} lack the columns needed, and were not read: {sheets}.").format(
                file=self.path.name, sheets=names
            )
            if names
            else ""
        )

    def values(self, column: str) -> list[str]:
        """The cells that are filled in."""
        return [row[column] for row in self.rows if row[column]]

    def column(self, pattern: str, chosen: str | None = None, *, role: str = "") -> str | None:
        """The chosen column, or the only one whose heading matches. Several, or a chosen one absent, is an error."""
        if chosen:
            found = [name for name in self.header if heading(name) == heading(chosen)]
        else:
            found = [name for name in self._offered() if re.fullmatch(pattern, _as_typed(name))]
            found = [name for name in found if self.values(name)] or found[:1]
        if len(found) > 1 or (chosen and not found):
            problem = (
                _("{file} has no single column '{chosen}'. Choose the {role} column from: {columns}.")
                if chosen
                else _("{file} has several columns that could be the {role}. Choose the {role} column from: {columns}.")
            )
            columns = ", ".join(found or self.header)
            raise ScreeningError(problem.format(file=self.path.name, chosen=chosen, role=_(role), columns=columns))
        return found[0] if found else None

    def _offered(self) -> list[str]:
        return self.header


def read_table(path: Path, key: str, chosen: str | None = None) -> Table:
    """The rows of every sheet that has the column `chosen`, or else one whose heading matches the pattern `key`.

    If no sheet has, all are read from their first full line, so that the caller can say which columns there are.
    """
    pattern = re.compile(re.escape(heading(chosen)) if chosen else key)

    def is_key(cell: str) -> bool:
        return bool(pattern.fullmatch(heading(cell)))

    sheets = read_sheets(path, is_key)
    header_lines = {}
    for sheet in sheets:
        if line := next((line for line in _full_lines(sheet.lines) if any(map(is_key, sheet.lines[line]))), 0):
            header_lines[sheet.name] = line
    return Table.joined(path, sheets, header_lines or {sheet.name: next(_full_lines(sheet.lines)) for sheet in sheets})


def _full_lines(lines: Lines) -> Iterator[int]:
    """A title fills fewer cells than a header does."""
    usual = statistics.median_low(map(filled, lines.values()))
    return (line for line, cells in lines.items() if 2 * filled(cells) > usual)


def _rows(sheet: Sheet, header_line: int, names: dict[str, str]) -> Iterator[Row]:
    """Below the header, which is line 0 if there is none. `names` collects each heading's first spelling."""
    header = sheet.lines.get(header_line, [])
    headings = {heading(cell) for cell in header if cell}
    width = max(map(len, sheet.lines.values()))
    columns = _columns(header, width)
    for name in columns[: len(header)]:
        if heading(name) in headings:
            names.setdefault(heading(name), name)
    for line, cells in sheet.lines.items():
        if line <= header_line:
            continue
        if filled(cells) == filled(header) and all(heading(cell) in headings for cell in cells if cell):
            columns = _columns(cells, width)  # the header again, above a further page or month
            continue
        named = zip(columns, cells, strict=False)
        yield Row(sheet.name, line, {names.setdefault(heading(name), name): cell for name, cell in named if cell})


def _columns(header: list[str], width: int) -> list[str]:
    """A name that is blank or repeated gets the column's number."""
    columns: dict[str, str] = {}
    for number, name in enumerate(header + [""] * (width - len(header)), 1):
        unique = name if heading(name) and heading(name) not in columns else f"{name} column {number}".strip()
        columns[heading(unique)] = unique
    return list(columns.values())


def _as_typed(column: str) -> str:
    """Its heading without that number: two columns of one name are both candidates."""
    return re.sub(r" column \d+$", "", heading(column))
