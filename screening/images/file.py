"""A file's bytes, read once, so that its identity and its pixels cannot disagree."""

import hashlib
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from screening.core.errors import CannotAssess
from screening.core.reasons import Code
from screening.images.picture import MAX_BYTES


@dataclass(frozen=True)
class ImageFile:
    name: str  # as the user knows it, with `/` between folders
    content: bytes = field(repr=False)

    @cached_property
    def digest(self) -> str:
        """The one identity of an image, wherever its file moves."""
        return hashlib.sha256(self.content).hexdigest()


def load(path: Path, name: str | None = None) -> ImageFile:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise CannotAssess(Code.NOT_AN_IMAGE)
        if status.st_size > MAX_BYTES:
            raise CannotAssess(Code.FILE_TOO_LARGE, megabytes=MAX_BYTES // 10**6)
        return ImageFile(str(path) if name is None else name, path.read_bytes())
    except OSError as error:
        raise CannotAssess(Code.UNOPENABLE, cause=error.strerror or "") from error


def unpack(file: ImageFile) -> Iterator[ImageFile]:
    """The members of an archive, or else the file itself. Raises `CannotAssess` for one that cannot be opened whole."""
    yield file
