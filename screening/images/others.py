"""Files that we do not decode. One is skipped only when it is known to hold no picture."""

import io
import re
import zipfile
from pathlib import PurePosixPath

from screening.core.formats import CAMERA_RAW_SUFFIXES, PICTURE_SUFFIXES
from screening.core.reasons import Code
from screening.images.file import ImageFile, is_document

_SIGNATURES = {
    Code.CAMERA_RAW: rb"FUJIFILMCCD|IIR[OS]|MMOR|IIU\0|....ftypcrx |II\x1a\0\0\0HEAP",
    Code.DOCUMENT: rb".{0,200}%PDF-|%!PS",
    Code.ARCHIVE: rb"PK[\3\7]|7z\xbc\xaf|Rar!\x1a|\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|MSCF|.{257}ustar",
    Code.VIDEO: rb"....(ftyp|moov)|RIFF....AVI |\x1a\x45\xdf\xa3",
}
# Programs, Windows shortcuts and an empty archive.
_CLUTTER = (b"MZ", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"L\0\0\0\1\x14\2\0", b"PK\5\6")
_APPLE_NOTES = b"\0\5\x16\7"  # what macOS keeps beside `film.png` as `._film.png`
_CLUTTER_NAMES = re.compile(
    r"(eh)?thumbs(_vista)?\.db|\.ds_store|desktop\.ini|lockfile|indexervolumeguid|~\$.*|\.[a-z]+"
)
# What the viewer on a hospital's disc is made of, and sound.
_PROGRAM_SUFFIXES = {
    *(".exe", ".dll", ".ocx", ".so", ".dylib", ".jar", ".class", ".pyc", ".pak", ".chm", ".hlp", ".msi", ".lng"),
    *(".ico", ".icns", ".cur", ".ttf", ".otf", ".woff", ".woff2", ".mo", ".qm", ".js", ".css", ".icc", ".icm"),
    *(".wav", ".mp3", ".m4a", ".ogg"),
}
_NOTE_SUFFIXES = {".txt", ".csv", ".tsv", ".log", ".md", ".ini", ".inf", ".xml", ".json", ".lock", ".rtf", ".html"}
_NOTE_SUFFIXES |= {".htm", ".doc", ".docx", ".xls", ".xlsx", ".odt", ".ods"}
_DATABASES = (b"\xd0\xcf\x11\xe0", b"SQLite format 3")  # the first is also Word's and Excel's older format
_SMALLEST_PICTURE = 2000  # bytes; less is a logo or an icon
_EMBEDDED = re.compile(rb"\xff\xd8\xff[\xdb\xe0\xe1\xee]\0|\x89PNG\r\n|\0{16}DICM")
_EMBEDDED_AS_TEXT = re.compile(rb"(/9j/|iVBORw0KGgo|SUkqA|UklGR|AAAABESUNN|JVBERi0)[A-Za-z0-9+/\r\n]{3000}|\{\\pict")
_NOT_IN_TEXT = re.compile(rb"[\0-\x08\x0e-\x19]")


def reason_for(file: ImageFile) -> Code:
    content, name = file.content, PurePosixPath(file.name.replace("\\", "/")).name.casefold()
    named_as_picture = any(suffix in PICTURE_SUFFIXES for suffix in PurePosixPath(name).suffixes[-2:])
    if content.startswith(_APPLE_NOTES) or _CLUTTER_NAMES.fullmatch(name) or file.suffix in _PROGRAM_SUFFIXES:
        return Code.NOT_AN_IMAGE
    if not content.strip(b"\0"):
        return Code.NOT_AN_IMAGE if file.suffix in _NOTE_SUFFIXES else Code.TRUNCATED if content else Code.EMPTY
    if file.suffix in CAMERA_RAW_SUFFIXES:
        return Code.CAMERA_RAW
    if is_document(content):
        return Code.DOCUMENT if _has_media(content) else Code.NOT_AN_IMAGE
    for code, start in _SIGNATURES.items():
        if re.match(start, content[:512], re.DOTALL):
            return code
    if (named_as_picture and file.suffix not in _NOTE_SUFFIXES) or file.suffix in (".pdf", ".zip", ".gz"):
        return Code.UNKNOWN_FORMAT
    if content.startswith((b"\xff\xfe", b"\xfe\xff")) or not _NOT_IN_TEXT.search(content[:8192]):
        return Code.DOCUMENT if _EMBEDDED_AS_TEXT.search(content) else Code.NOT_AN_IMAGE
    if content.startswith(_DATABASES):
        return Code.DOCUMENT if embeds_picture(content) else Code.NOT_AN_IMAGE
    if content.startswith(_CLUTTER) or (len(content) < _SMALLEST_PICTURE and re.fullmatch(r"\.[a-z]+", file.suffix)):
        return Code.NOT_AN_IMAGE
    return Code.UNKNOWN_FORMAT


def embeds_picture(content: bytes) -> bool:
    return len(content) > _SMALLEST_PICTURE and bool(_EMBEDDED.search(content))


def _has_media(document: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(document)) as archive:
        pictures = [part for part in archive.infolist() if re.search("(media|Pictures|embeddings)/", part.filename)]
    return any(part.file_size > _SMALLEST_PICTURE for part in pictures)
