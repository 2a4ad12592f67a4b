"""Where things are kept, and how they are written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from screening.core.errors import ScreeningError, about_file
from screening.core.language import _

SHIPPED = Path(__file__).parent.parent / "calibration_profiles"


def folder(name: str) -> Path:
    """A folder of the user's store, created on first use and readable by its owner alone."""
    root = Path(os.environ.get("SCREENING_HOME") or platformdirs.user_data_dir("screening", appauthor=False))
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root / name).mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        failure = ScreeningError(
            _("The folder where screening keeps its records cannot be written to ({cause}).").format(
                cause=error.strerror
            )
        )
        failure.add_note(f"Make {root} writable, or name another in SCREENING_HOME.")
        raise failure from error
    return (root / name).resolve()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Replace a file in one step, so that a crash leaves either the old content or the new."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, scratch = tempfile.mkstemp(dir=path.parent, prefix=".screening-", suffix=".tmp")
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            Path(scratch).replace(path)
        finally:
            Path(scratch).unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from error


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def unwritable(path: Path, error: OSError) -> ScreeningError:
    return about_file(
        _(
            "Cannot write {file}: {cause}. Close it if it is open in Excel, check that the disk has room "
            "and may be written to, and try again."
        ).format(file=path.name, cause=error.strerror),
        path,
    )
