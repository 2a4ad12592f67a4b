"""Tables about image files, as people save them: CSV, TSV or Excel."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from screening.errors import ScreeningError

MAX_BYTES = 50_000_000
PERSON = r"(person|patient|participant|subject)( ?(id|number|no|code))?|mrn|pid"
SIDE = r"side|eye|laterality"
_FILE = r"(file|image|img|photo|picture|scan|study)s? ?(name|id|path|file)?|name|path|id( code)?"
_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|webp|dcm|dicom)$")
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
    """The file column is the one, on any sheet and with any separator, that names the most files."""
    hits, grid, place = 0.0, list[list[str]](), 0
    for candidate in _grids(path):
        counts = Counter(
            index
            for row in candidate
            if sum(map(bool, row)) > 1
            for index, cell in enumerate(row)
            if files.matching(cell)
        )
        titled = {index for row in candidate[:20] for index, cell in enumerate(row) if re.fullmatch(_FILE, plain(cell))}
        for index, count in counts.items():
            if count + 0.5 * (index in titled) > hits:
                hits, grid, place = count + 0.5 * (index in titled), candidate, index
    if not hits:
        raise ScreeningError(
            f"No row of {path.name} names a file in the folder. It needs file names and one other column."
        )
    lines = {number: row for number, row in enumerate(grid, 1) if any(row)}
    first = next(
        number
        for number, row in lines.items()
        if place < len(row) and sum(map(bool, row)) > 1 and files.matching(row[place])
    )
    above = [
        number
        for number, row in lines.items()
        if number < first and sum(map(bool, row)) > 1 and row[place:] and row[place]
    ]
    # Rows for files that are not there may stand between the header and the first match.
    titled_rows = [number for number in above if re.fullmatch(_FILE, plain(lines[number][place]))]
    wordy_rows = [
        number
        for number in above
        if not re.search(r"\d", lines[number][place]) and not _SUFFIX.search(lines[number][place].lower())
    ]
    start = (titled_rows or wordy_rows or [0])[-1]
    width = max(len(row) for row in lines.values())
    names = (lines.get(start, []) + [""] * width)[:width]
    header = [
        name if name and name not in names[:index] else f"{name} column {index + 1}".strip()
        for index, name in enumerate(names)
    ]
    rows = {
        number: dict(zip(header, row + [""] * width, strict=False))
        for number, row in lines.items()
        if number > start and row != lines.get(start)
    }
    table = Table(path, [name for name in header if any(row[name] for row in rows.values())], rows, header[place])
    chosen = file_column and table.column("", file_column, role="file")
    return Table(path, table.header, rows, chosen) if chosen else table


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

            text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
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
