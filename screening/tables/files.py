"""Tables whose rows name image files."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.tables.matching import Files, has_picture_suffix
from screening.tables.reading import PERSON, Row, Table, heading, whole_number
from screening.tables.sheets import Lines, Sheet, filled, read_sheets

_FILE = re.compile(r"(file|image|img|photo|photograph|picture|scan|fundus)s? ?(name|id|path|file)?s?|path")
_WHICH = re.compile(r"\b(first|second|third|other|left|right|l|r|od|os|eye|pa|ap|frontal|lateral|column)\b|\d+")
_EYE = re.compile(r"(left|right|l|r|od|os)( eye)?")
_ID = re.compile(f"{PERSON}|id")


class Listed(NamedTuple):
    """One file that a row names."""

    column: str
    cell: str
    found: list[str]  # none if it is not in the folder, several if the cell does not say which


@dataclass(frozen=True)
class FileTable(Table):
    file_columns: list[str]
    files: Files

    def listed(self, row: Row) -> list[Listed]:
        """In all of the row's file columns. Empty for a row that names no file."""
        return [
            Listed(column, name, self.files.matching(name))
            for column in self.file_columns
            for name in _names_in(row[column], self.files)
        ]

    def _offered(self) -> list[str]:
        """A file column has no other role, unless the files are named after the people."""
        return [name for name in self.header if name not in self.file_columns or _ID.fullmatch(heading(name))]


def read_file_table(path: Path, files: Files, file_column: str | None = None) -> FileTable:
    """The rows of every sheet that names files, or that has the file column of one that does."""
    sheets = read_sheets(path, lambda cell: files.matching(cell) or _FILE.fullmatch(heading(cell)))
    header_lines = {sheet.name: line for sheet in sheets if (line := _header_line(sheet.lines, files)) is not None}
    if not header_lines:
        raise ScreeningError(
            _("No row of {file} names a file in the folder. It needs file names and one other column.").format(
                file=path.name
            )
        )
    table = Table.joined(path, sheets, header_lines)
    chosen = table.column("", file_column, role="file") if file_column else None
    columns = [chosen] if chosen else _file_columns(table, files)
    for sheet in sheets:
        if sheet.name not in header_lines and (line := _line_with(sheet, columns)):
            header_lines[sheet.name] = line
    table = Table.joined(path, sheets, header_lines)
    # A sheet of totals can match files that are named by numbers.
    headed = {sheet.name for sheet in sheets if _line_with(sheet, columns)}
    naming = {row.sheet for row in table.rows if any(_is_found(row[column], files) for column in columns)}
    table = Table.joined(path, sheets, {name: line for name, line in header_lines.items() if name in headed | naming})
    header = [name for name in table.header if table.values(name)]
    return FileTable(path, header, table.rows, table.unread, columns, files)


def _names_in(cell: str, files: Files) -> list[str]:
    """One cell may list several files."""
    pieces = [piece for piece in re.split(r"\s*[;,|\n]\s*", cell) if piece]
    several = len(pieces) > 1 and not files.matching(cell) and whole_number(cell) is None
    if several and any(files.matching(piece) for piece in pieces):
        return pieces
    return [cell] if cell else []


def _is_found(cell: str, files: Files) -> bool:
    return any(files.matching(name) for name in _names_in(cell, files))


def _without_which(column: str) -> str:
    """`file` for `File 2`, `second file` and `left eye file`."""
    return " ".join(_WHICH.sub(" ", heading(column)).split())


def _is_titled(column: str) -> bool:
    return bool(_FILE.fullmatch(_without_which(column)) or _EYE.fullmatch(heading(column)))


def _file_columns(table: Table, files: Files) -> list[str]:
    cells = {name: set(table.values(name)) for name in table.header}
    found = {name: {cell for cell in cells[name] if _is_found(cell, files)} for name in table.header}

    def plainly_files(name: str) -> bool:
        # An eye's column may hold its grade, which is a number as a file's name may be.
        grades = _EYE.fullmatch(heading(name)) and 2 * len(cells[name]) <= len(table.values(name))
        return any(map(has_picture_suffix, found[name])) or bool(_is_titled(name) and found[name] and not grades)

    columns = [name for name in table.header if plainly_files(name)]
    named = {matches[0] for name in columns for cell in found[name] if len(matches := files.matching(cell)) == 1}

    def names_more(name: str) -> bool:
        """Under any other heading, most cells must be words that each name one further file, as `IM0001` does."""
        matches = [files.matching(cell) for cell in found[name] if whole_number(cell) is None]
        further = [match for match in matches if len(match) == 1 and match[0] not in named]
        return 2 * len(further) >= len(cells[name]) > 0 and not _ID.fullmatch(heading(name))

    columns += [name for name in table.header if name not in columns and names_more(name)]
    if not columns:
        # With files named by numbers, serial numbers or ages match as well as the right column does.
        most = max(map(len, found.values()))
        columns = [name for name in table.header if 2 * len(found[name]) > most]
        if len(columns) != 1:
            raise ScreeningError(
                _("It is not clear which column of {file} names the files: {columns}. Call that column `file`.").format(
                    file=table.path.name, columns=", ".join(columns)
                )
            )
    # A further file column counts even when none of its files is in the folder.
    alike = {_without_which(name) for name in columns if _is_titled(name)}
    return [
        name
        for name in table.header
        if name in columns
        or (cells[name] and _is_titled(name) and _without_which(name) in alike)
        or 2 * sum(map(has_picture_suffix, cells[name])) > len(cells[name])
    ]


def _header_line(lines: Lines, files: Files) -> int | None:
    """Titles may stand above the header, and rows for absent files below it. 0 without a header, None without files."""
    first: dict[tuple[int, str], int] = {}
    for line, cells in lines.items():
        for place, cell in enumerate(cells):
            if _is_found(cell, files):
                first.setdefault((place, cell), line)
    if not first:
        return None
    ((column, _),) = Counter(place for place, _ in first).most_common(1)
    # A title such as `Batch, 12` can match a file too, but a line that names one with its extension is a row.
    matches = [line for (place, cell), line in first.items() if place == column or has_picture_suffix(cell)]
    above = {line: cells for line, cells in lines.items() if line < max(matches) and filled(cells) > 1}
    titled = [line for line, cells in above.items() if any(map(_is_titled, cells[column : column + 1]))]
    if titled and not any(has_picture_suffix(cell) and line < titled[0] for (_, cell), line in first.items()):
        return titled[0]
    wordy = [
        line
        for line, cells in above.items()
        if line < min(matches) and re.fullmatch(r"[^\d.]+[.\d]?", "".join(cells[column : column + 1]))
    ]
    widest = max((filled(lines[line]) for line in wordy), default=0)
    full = [line for line in wordy if filled(lines[line]) == widest]
    return next(
        (line for line in full if any(_ID.fullmatch(heading(cell)) for cell in lines[line])), max(full, default=0)
    )


def _line_with(sheet: Sheet, columns: list[str]) -> int:
    wanted = set(map(heading, columns))
    lines = (line for line, cells in sheet.lines.items() if filled(cells) > 1 and wanted & set(map(heading, cells)))
    return next(lines, 0)
