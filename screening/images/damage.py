"""Signs that a file was cut short or never wholly written, which decoders let pass.

A copy that is interrupted often leaves a file of the full size whose end is zeros.
"""

import re

import numpy as np
from PIL import Image

from screening.core.errors import CannotAssess
from screening.core.reasons import Code

_END_OF_JPEG = b"\xff\xd9"
_START_OF_SCAN, _HUFFMAN_TABLES, _PROGRESSIVE = 0xDA, 0xC4, 0xC2
_SEQUENTIAL = {0xC0, 0xC1}
_MARKER = re.compile(rb"\xff([^\x00\xff\x01\xd0-\xd8])(..)", re.DOTALL)
# More black rows at the end than at the start, as a share of all, that no collimator or camera leaves.
_LOPSIDED_FILM, _LOPSIDED_PHOTOGRAPH = 0.3, 0.08
_NOISE = 4  # what lossy compression leaves in a black border, in blocks that do end in mid-row


def check_jpeg(stream: bytes) -> None:
    """Of any JPEG process. Anything may follow its end marker."""
    segments: dict[int, bytes] = {}
    position = 2
    while _START_OF_SCAN not in segments:
        if not (marker := _MARKER.search(stream, position)):
            raise CannotAssess(Code.TRUNCATED)
        position = marker.end() + max(int.from_bytes(marker[2]) - 2, 0)
        segments[marker[1][0]] = segments.get(marker[1][0], b"") + stream[marker.end() : position]
    end = stream.find(_END_OF_JPEG, position)
    if end < 0:
        raise CannotAssess(Code.TRUNCATED)
    if _PROGRESSIVE in segments:
        # The last pass over the first component gives the highest frequency its lowest bit.
        last_pass = rb"\xff\xda\x00\x08\x01" + re.escape(segments[_PROGRESSIVE][6:7]) + rb"..\x3f[\x00\x10]"
        if not re.search(last_pass, stream[:end], re.DOTALL):
            raise CannotAssess(Code.TRUNCATED)
    has_hole = stream.find(bytes(512), position, end) >= 0
    if has_hole and _SEQUENTIAL & segments.keys() and not _zeros_are_flat(segments.get(_HUFFMAN_TABLES, b"")):
        raise CannotAssess(Code.TRUNCATED)


def _zeros_are_flat(tables: bytes) -> bool:
    """Whether zero bits code "end of block". Only then can a black border be a long run of zeros."""
    while len(tables) > 17:
        if tables[0] >> 4 and tables[17] == 0 and not tables[0] & 15:
            return True
        tables = tables[17 + sum(tables[1:17]) :]
    return False


def check_compressed(content: bytes) -> None:
    """For codecs without an end marker or a checksum, whose output looks random."""
    if content.endswith(bytes(max(128, len(content) // 100))) or bytes(max(4096, len(content) // 20)) in content:
        raise CannotAssess(Code.TRUNCATED)


def check_jpeg_2000(stream: bytes) -> None:
    written = stream.rstrip(b"\0")
    if _END_OF_JPEG not in written[-1024:]:
        raise CannotAssess(Code.TRUNCATED)
    check_compressed(written)


def check_rows(content: bytes | memoryview, rows: int, pixel_bytes: int, *, colour: bool) -> None:
    """For uncompressed pixels, where zeros may also be a black border. A border does not begin in mid-row."""
    row_bytes = len(content) // rows
    grid = np.frombuffer(content, np.uint8, rows * row_bytes).reshape(rows, row_bytes)
    written = grid.max(axis=1) > 0
    lopsided = (written[::-1].argmax() - written.argmax()) / rows
    if not written.any() or lopsided > 0.5:
        raise CannotAssess(Code.TRUNCATED)
    pixels = grid[:, : row_bytes - row_bytes % pixel_bytes].reshape(rows, -1, pixel_bytes)
    ends = [row for row in np.flatnonzero(written[:-1] & ~written[1:]) if row >= 2]
    if any(_stops_in_mid_row(pixels[row - 2 : row + 1].max(axis=2)) for row in ends):
        raise CannotAssess(Code.TRUNCATED)
    if ends and lopsided > (_LOPSIDED_PHOTOGRAPH if colour else _LOPSIDED_FILM):
        abrupt = np.mean(pixels[ends[-1] - 1].max(axis=1) > _NOISE) > 0.25
        if abrupt:
            raise CannotAssess(Code.TRUNCATED)


def _stops_in_mid_row(three: np.ndarray) -> bool:
    """The last of three rows is like the two above it up to some point, and blank where they go on unbroken."""
    lit = three > 0
    if not lit.any(axis=1).all():
        return False
    starts, ends = lit.argmax(axis=1), lit.shape[1] - lit[:, ::-1].argmax(axis=1)
    stop, margin = ends[2], max(lit.shape[1] // 50, 8)
    if not margin <= stop <= lit.shape[1] - margin:
        return False
    unbroken = lit[:2, stop - margin : stop + margin].all() and np.median(three[2, stop - margin : stop]) > _NOISE
    return bool(unbroken and np.ptp(starts) < margin and ends[1] - stop > 4 * abs(ends[0] - ends[1]))


def check_not_grey_below(image: Image.Image) -> None:
    """JPEG decoders fill what is missing from a cut stream with flat mid-grey, and report success."""
    if image.mode in ("L", "RGB", "YCbCr"):
        width, height = image.size
        top, bottom = (np.asarray(image.crop((0, y, width, y + 1)), int) for y in (0, height - 1))
        if np.abs(bottom - 128).max() <= 1 < np.abs(top - 128).max():
            raise CannotAssess(Code.TRUNCATED)
