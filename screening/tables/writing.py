"""CSV files that open correctly in Excel."""

import csv
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from screening import home
from screening.core.errors import ScreeningError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")
_FEWEST_COLUMNS = 9


class NotOurs(ScreeningError):
    """Writing would destroy a file that this program did not make."""


def unfinished(path: Path) -> Path:
    return path.with_suffix(".unfinished.csv")


def check_ours(path: Path, *headers: Sequence[str]) -> None:
    """A results file to which somebody has added a column or a note is theirs now. An earlier release's had fewer."""
    if not (path.is_file() and path.stat().st_size):
        return
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        columns = file.readline(1000).strip().split(",")
        known = len(columns) >= _FEWEST_COLUMNS and any(columns == list(header[: len(columns)]) for header in headers)
        with suppress(csv.Error):
            if known and not any(any(row[len(columns) :]) for row in csv.reader(file)):
                return
    raise NotOurs(f"{path} exists and was not written by screening, or has been edited.")


def cell(column: str, value: Any) -> Any:
    """Text that a spreadsheet would run gets a prefix: `./` for a file, which is still its path, or else `'`."""
    if isinstance(value, dict):
        value = "; ".join(f"{name}={share:.4f}" for name, share in value.items())
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA):
        return ("./" if column == "file" else "'") + value
    return value


@contextmanager
def writing(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Rows reach the disk at once, under a name that says so until the last is written."""
    scratch = unfinished(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch(0o600)
        with scratch.open("w", 1, encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(columns)
            yield lambda row: writer.writerow([cell(column, row[column]) for column in columns])
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise home.unwritable(path, error) from error


def write_frame(frame: "pd.DataFrame", path: Path) -> None:
    with writing(path, list(frame)) as write:
        for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
            write(row)
