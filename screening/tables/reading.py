"""Tables about image files, as people save them: CSV, TSV or Excel."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from screening.core.errors import ScreeningError

MAX_BYTES = 50_000_000
PERSON = r"(person|patient|participant|subject)( ?(id|number|no|code))?|mrn|pid"
SIDE = r"(.* )?(side|eye|laterality)"
_FILE = r"(file|image|img|photo|picture|scan)s? ?(name|id|path|file)?|path"
_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|webp|dcm|dicom)$")
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "cp932", "gb18030"]
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def plain(text: str) -> str:
    """Text with case, spacing and punctuation between words ironed out."""
    return " ".join(re.sub(r"(?<=\w)[_-](?=\w)", " ", unicodedata.normalize("NFKC", text)).casefold().split())


def _parts(name: str) -> tuple[str, ...]:
    parts = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


class Files:
    """Finds the files that a cell may mean: in any letter case, with or without folders and extension."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._root = _parts(str(folder.resolve()))
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_stem[_SUFFIX.sub("", _parts(name)[-1])].append(name)

    def matching(self, cell: str) -> list[str]:
        if not (wanted := _parts(cell)):
            return []
        found = self._by_stem.get(_SUFFIX.sub("", wanted[-1]), [])
        if exact := [name for name in found if name == cell]:
            return exact
        found = [name for name in found if self._agree(wanted[:-1], _parts(name)[:-1])]
        return [name for name in found if _parts(name)[-1] == wanted[-1]] or found

    def _agree(self, wanted: tuple[str, ...], folders: tuple[str, ...]) -> bool:
        """The folders that a cell names must end the file's own; it may have lain elsewhere, above those."""
        depth = min(len(wanted), max(len(folders), 1))
        return not wanted or wanted[-depth:] == (self._root + folders)[-depth:]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: dict[int, dict[str, str]]  # by line number
    file_column: str

    def column(self, pattern: str, chosen: str | None = None, *, role: str = "") -> str | None:
        """The chosen column, or the only one whose name matches. Several, or a chosen one absent, is an error."""
        wanted = re.escape(plain(chosen)) if chosen else pattern
        found = [
            name for name in self.header if re.fullmatch(wanted, plain(name)) and (chosen or name != self.file_column)
        ]
        if len(found) > 1 or (chosen and not found):
            problem = f"has no single column '{chosen}'" if chosen else f"has several columns that could be the {role}"
            raise ScreeningError(
                f"{self.path.name} {problem}. Choose the {role} column from: {', '.join(found or self.header)}."
            )
        return found[0] if found else None


def read_table(path: Path, files: Files, file_column: str | None = None) -> Table:
    """Of all sheets or separators, the one that names the most files is read."""
    grid, named = max(
        ((grid, _named(grid, files)) for grid in _grids(path)),
        key=lambda pair: max(map(len, pair[1].values()), default=0),
    )
    if not named:
        raise ScreeningError(
            f"No row of {path.name} names a file in the folder. It needs file names and one other column."
        )
    lines = {number: row for number, row in enumerate(grid, 1) if any(row)}
    most = max(named, key=lambda place: len(named[place]))
    start = _header_line(lines, most, min(named[most].values()))
    width = max(map(len, lines.values()))
    names = (lines.get(start, []) + [""] * width)[:width]
    header = [
        name if name and name not in names[:n] else f"{name} column {n + 1}".strip() for n, name in enumerate(names)
    ]
    rows = {
        number: dict(zip(header, row + [""] * width, strict=False))
        for number, row in lines.items()
        if number > start and row != lines.get(start)
    }
    table = Table(path, [name for name in header if any(row[name] for row in rows.values())], rows, "")
    # With files named by numbers, a column of serial numbers or of person IDs matches as well as the right one.
    titled = [header[place] for place in named if re.fullmatch(_FILE, plain(header[place]))]
    rivals = titled or [header[place] for place in named if 2 * len(named[place]) > len(named[most])]
    if len(rivals) > 1 and not file_column:
        raise ScreeningError(
            f"Several columns of {path.name} name files: {', '.join(rivals)}. "
            "Give each image a row of its own, and call its column `file`."
        )
    return replace(table, file_column=(file_column and table.column("", file_column, role="file")) or rivals[0])


def _named(grid: list[list[str]], files: Files) -> dict[int, dict[str, int]]:
    """For each column, the cells that name a file, and the line on which each first stands."""
    named: dict[int, dict[str, int]] = defaultdict(dict)
    for number, row in enumerate(grid, 1):
        for place, cell in enumerate(row if sum(map(bool, row)) > 1 else ()):
            if files.matching(cell):
                named[place].setdefault(cell, number)
    return named


def _header_line(lines: dict[int, list[str]], place: int, first_match: int) -> int:
    """Titles may stand above the header, and rows for absent files below it. 0 if there is no header."""
    above = {n: row for n, row in lines.items() if n < first_match and sum(map(bool, row)) > 1}
    titled = [n for n, row in above.items() if any(re.fullmatch(_FILE, plain(cell)) for cell in row)]
    wordy = [n for n, row in above.items() if not re.search(r"\d|\.\w+$", "".join(row[place : place + 1]))]
    return (titled or wordy or [0])[-1]


def _grids(path: Path) -> Collection[list[list[str]]]:
    grids: list
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ScreeningError(f"{path.name} is over the limit of {MAX_BYTES // 10**6} MB for a table.")
        if path.suffix.lower() in _WORKBOOKS:
            from python_calamine import CalamineWorkbook

            book = CalamineWorkbook.from_path(path)
            grids = [book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names]
        else:
            from charset_normalizer import from_path

            text = str(from_path(path, cp_isolation=_ENCODINGS, threshold=1).best() or "")
            grids = [
                list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True))
                for mark in ",;\t|"
            ]
    except ScreeningError:
        raise
    except Exception as error:
        raise ScreeningError(f"Cannot read the table {path}: {error}. Save it as CSV or XLSX.") from error
    return [[[_text(cell) for cell in row] for row in grid] for grid in grids]


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
