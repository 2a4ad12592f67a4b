"""A file's bytes, read once, so that its identity and its pixels cannot disagree."""

import gzip
import hashlib
import io
import re
import stat
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from screening.core.errors import CannotAssess
from screening.core.reasons import Code
from screening.images.picture import MAX_BYTES

MAX_MEMBERS = 2000
MAX_UNPACKED_BYTES = 2_000_000_000
_ZIP = b"PK\3\4"
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype"}


@dataclass(frozen=True)
class ImageFile:
    name: str  # as the user knows it, with `/` between folders
    content: bytes = field(repr=False)

    @cached_property
    def digest(self) -> str:
        """The one identity of an image, wherever its file moves."""
        return hashlib.sha256(self.content).hexdigest()

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.casefold()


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


def decompressed(file: ImageFile) -> ImageFile:
    """What a gzip file holds, or else the file itself."""
    if not file.content.startswith(b"\x1f\x8b\x08"):
        return file
    content = gzip.GzipFile(fileobj=io.BytesIO(file.content)).read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise CannotAssess(Code.FILE_TOO_LARGE, megabytes=MAX_BYTES // 10**6)
    return ImageFile(re.sub(r"(?i)\.gz$", "", file.name), content)


def is_document(content: bytes) -> bool:
    """Word, Excel and OpenDocument files are ZIP archives too."""
    archive = _zip(content)
    return bool(archive and not _DOCUMENT_PARTS.isdisjoint(archive.namelist()))


def unpack(file: ImageFile) -> Iterator[ImageFile]:
    """The members of a ZIP archive, one at a time, or else the file itself. An archive within it is not opened.

    Raises `CannotAssess` for one that cannot be opened whole, after giving every member that can be had.
    """
    archive = _zip(file.content)
    members = [member for member in archive.infolist() if not member.is_dir()] if archive else []
    if not archive or not members or file.suffix == ".jar" or is_document(file.content):
        yield file
        return
    sizes = [member.file_size for member in members]
    if len(members) > MAX_MEMBERS or sum(sizes) > MAX_UNPACKED_BYTES or max(sizes) > MAX_BYTES:
        limits = {"files": MAX_MEMBERS, "gigabytes": MAX_UNPACKED_BYTES // 10**9, "megabytes": MAX_BYTES // 10**6}
        raise CannotAssess(Code.ARCHIVE_TOO_LARGE, **limits)
    names: set[str] = set()
    failure = None
    for number, member in enumerate(members, 1):
        name = _inside(member.filename)
        name = f"{name} ({number})" if name in names or not name else name
        names.add(name)
        try:
            content = _extracted(archive, member)
        except CannotAssess as error:
            failure = error
        else:
            yield ImageFile(f"{file.name}/{name}", content)
    if failure:
        raise failure


def _zip(content: bytes) -> zipfile.ZipFile | None:
    try:
        return zipfile.ZipFile(io.BytesIO(content)) if content.startswith(_ZIP) else None
    except Exception:
        return None


def _extracted(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & 1:
        raise CannotAssess(Code.ARCHIVE_LOCKED)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others can swell past any limit
        raise CannotAssess(Code.ARCHIVE)
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)
    except Exception as error:
        raise CannotAssess(Code.DAMAGED) from error


def _inside(name: str) -> str:
    """A member's name, with nothing that could lead out of its archive when a heat map is named after it."""
    parts = re.split(r"[/\\]", name.replace(":", "_"))
    return "/".join(part for part in parts if part.strip(". "))
