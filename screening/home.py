"""Where things are kept, and how they are written."""

import os
import tempfile
from pathlib import Path

import platformdirs

from screening.core.errors import ScreeningError

SHIPPED = Path(__file__).parent.parent / "calibration_profiles"


def folder(name: str) -> Path:
    """A folder of the user's store, created on first use and readable by its owner alone."""
    root = Path(os.environ.get("SCREENING_HOME") or platformdirs.user_data_dir("screening", appauthor=False))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return (root / name).resolve()


def write(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, so that a crash leaves either the old content or the new."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, scratch = tempfile.mkstemp(dir=path.parent, prefix=".screening-", suffix=".tmp")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            Path(scratch).replace(path)
        finally:
            Path(scratch).unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from error


def unwritable(path: Path, error: OSError) -> ScreeningError:
    return ScreeningError(
        f"Cannot write {path}: {error.strerror}. Close it if it is open in Excel, "
        "check that the disk has room and may be written to, and try again."
    )
