"""A workbook or a text table, as lines of text cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from datetime import datetime, time
from pathlib import Path
from typing import NamedTuple

from screening.core.errors import ScreeningError
from screening.core.language import _

MAX_BYTES = 50_000_000
_SEPARATORS = "\t;|,"  # the comma last: it is also in titles, names and decimals
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'([\d=+@-].*)""")  # two ways to stop a spreadsheet from changing a cell

Lines = dict[int, list[str]]  # by line number, without the empty ones


class Sheet(NamedTuple):
    name: str  # blank if the file has no other
    lines: Lines


def read_sheets(path: Path, expected: Callable[[str], object]) -> list[Sheet]:
    """Every sheet that holds anything. A text file is split by the separator that gives the most `expected` cells."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ScreeningError(
                _("{file} is over the limit of {megabytes} MB for a table.").format(
                    file=path.name, megabytes=MAX_BYTES // 10**6
                )
            )
        content = path.read_bytes()
    except OSError as error:
        raise ScreeningError(
            _("Cannot open the table {file}: {cause}.").format(file=path.name, cause=error.strerror)
        ) from error
    try:
        found = _workbook(content) if content.startswith(_WORKBOOK_STARTS) else [_text(path, content, expected)]
    except ScreeningError:
        raise
    except Exception as error:
        raise ScreeningError(
            _("{file} is damaged, locked with a password, or not a table. Save it again as XLSX or CSV.").format(
                file=path.name
            )
        ) from error
    sheets = [sheet for sheet in found if sheet.lines]
    if not sheets:
        raise ScreeningError(_("{file} is empty.").format(file=path.name))
    return sheets if len(sheets) > 1 else [Sheet("", sheets[0].lines)]


def filled(cells: Iterable[str]) -> int:
    return sum(map(bool, cells))


def _workbook(content: bytes) -> list[Sheet]:
    from python_calamine import CalamineWorkbook

    book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(content)), []
    merges = b"opendocument" not in content[:100]  # the library cannot tell those of an ODS file
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
        grid = sheet.to_python(skip_empty_area=False)
        # A cell merged downwards, such as one person beside two eyes, holds for each of its rows.
        merged = sheet.merged_cell_ranges if merges else None
        for (top, left), (bottom, _right) in merged or ():
            for row in grid[top + 1 : bottom + 1]:
                row[left : left + 1] = grid[top][left : left + 1]
        sheets.append(Sheet(name, _lines(enumerate(grid, 1))))
    return sheets


def _text(path: Path, content: bytes, expected: Callable[[str], object]) -> Sheet:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8"]).unicode_markup or ""
    if "\0" in text:
        raise ValueError("not text, or not written to its end")
    # With an empty line after it, a quotation mark left open on the last line shows as any other does.
    source = [*io.StringIO(text, newline=None), "\n"]
    csv.field_size_limit(MAX_BYTES)

    def fit(separator: str) -> tuple[int, int]:
        sample = _lines(_records(source[:500], separator).items())
        split = [cells for cells in sample.values() if len(cells) > 1]
        return sum(any(map(expected, cells)) for cells in split), len(split)

    separator = max(_SEPARATORS if any(mark in text for mark in _SEPARATORS) else ",", key=fit)
    records = _records(source, separator)
    starts = list(records)
    for start, following in zip(starts, [*starts[1:], len(source) + 1], strict=True):
        if following - start > 1 and _swallows_rows(source[start - 1 : following - 1], separator):
            raise ScreeningError(
                _(
                    'Line {line} of {file} opens a quotation mark (") and does not close it, which would hide the'
                    " rows below. Close or remove it, or save the table as XLSX."
                ).format(line=start, file=path.name)
            )
    return Sheet("", _lines(records.items()))


def _records(source: list[str], separator: str) -> dict[int, list[str]]:
    """By the line on which each starts."""
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    records, start = {}, 1
    for record in reader:
        records[start], start = record, reader.line_num + 1
    return records


def _swallows_rows(source: list[str], separator: str) -> bool:
    """A record of several lines is in order, unless its quoting is broken or its lines are each a whole row."""
    try:
        (record,) = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error:
        return True
    return len(record) > 1 and all(line.count(separator) >= len(record) - 1 for line in source if line.strip())


def _lines(rows: Iterable[tuple[int, Iterable[object]]]) -> Lines:
    lines = {number: [_cell(value) for value in row] for number, row in rows}
    return {number: cells for number, cells in lines.items() if any(cells)}


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = str(value).strip().strip("\u200b\ufeff\x1a")
    return (kept[1] or kept[2] or "") if (kept := _KEPT_AS_TEXT.fullmatch(text)) else text
