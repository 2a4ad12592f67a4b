"""The register's copies of images, named by their content."""

import contextlib
from pathlib import Path

from screening import home
from screening.core.errors import CannotAssess
from screening.core.visits import VisitFile
from screening.images.file import ImageFile, load, unpack
from screening.register.database import Register


def place(register: Register, digest: str) -> Path:
    return register.folder / "images" / digest[:2] / digest


def keep(register: Register, file: ImageFile, *, only_copy: bool = True) -> None:
    """Unless it is the only copy, the system may take its time to put it on the disk."""
    path = place(register, file.digest)
    if not file.content or (path.exists() and path.stat().st_size == len(file.content)):
        return
    if only_copy:
        home.write(path, file.content)
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)  # `fetch` would notice a torn one, and turn to the source
    except OSError as error:
        raise home.unwritable(path, error) from error


def fetch(register: Register, file: VisitFile) -> ImageFile | None:
    """The very image that was scored, from our copy or else from where it lay. None if neither has it now."""
    for path in filter(None, (file.digest and place(register, file.digest), file.source)):
        with contextlib.suppress(CannotAssess):
            for member in unpack(load(Path(path), file.name)):
                if member.digest == file.digest:
                    return ImageFile(file.name, member.content)
    return None
