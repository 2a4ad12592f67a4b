"""What the `<image-viewer>` element needs: its script, and each image's preview, pixels and heat layer.

All three layers cover the same rectangle, whatever their resolution. Nothing here can change a score.
"""

import html
import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from screening.core.language import _
from screening.images import read_shown
from screening.images.file import ImageFile
from screening.images.picture import MAX_PIXELS, Levels
from screening.pipeline import overlay
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener

_HERE = Path(__file__).parent
_SCRIPTS = ("viewer_pixels.js", "viewer_pane.js", "viewer.js")
_PREVIEW_SIDE = 512  # the least that halving leaves of the short side


class Content(NamedTuple):
    body: bytes
    media_type: str


def script() -> str:
    """Defines the element. Its style is inside, because the page's own does not reach a shadow root."""
    style = json.dumps((_HERE / "viewer.css").read_text(encoding="utf-8"))
    parts = "\n".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    # They stand in markup, also between double quotes, and in plain text.
    words = json.dumps({name: html.escape(text, quote=False).replace('"', "'") for name, text in _words().items()})
    return f'(() => {{\n"use strict";\nconst STYLE = {style};\nconst WORDS = {words};\n{parts}}})();'


def preview(file: ImageFile) -> Content:
    body = io.BytesIO()
    read_shown(file, _PREVIEW_SIDE).image.save(body, "JPEG", quality=92, subsampling=0)
    return Content(body.getvalue(), "image/jpeg")


def full(file: ImageFile) -> Content:
    """Four bytes that give the length of a JSON description, that description, and the samples, all little-endian.

    They are not compressed: on this computer, that would take longer than sending them.
    """
    picture = read_shown(file, MAX_PIXELS)
    if picture.levels and picture.levels.table[0] != picture.levels.table[-1]:
        samples, window = _at_stored_depth(picture.levels)
    else:
        samples, window = np.asarray(picture.image), {"offset": 0, "black": 0, "white": 255, "curve": None}
    height, width = samples.shape[:2]
    shape = {"width": width, "height": height, "channels": samples[0, 0].size, "bytes": samples.itemsize}
    description = json.dumps(shape | window).encode()
    description += b" " * (len(description) % 2)  # a browser reads 16-bit samples only from an even place
    return Content(len(description).to_bytes(4, "little") + description + samples.tobytes(), "application/octet-stream")


def heat(scan: Scan, screener: Screener) -> Content:
    body = io.BytesIO()
    heat_map, box = screener.heat(scan)
    overlay.layer(scan.views, heat_map, box).save(body, "PNG", compress_level=1)
    return Content(body.getvalue(), "image/png")


def _words() -> dict[str, str]:
    """An action's words stand under its key."""
    return {
        "-": _("Zoom out"),
        "+": _("Zoom in"),
        "a": _("Actual pixels"),
        "z": _("Reset the view"),
        "w": _("Drag for window and level"),
        "i": _("Invert"),
        "r": _("Red-free"),
        "o": _("Heat map"),
        "l": _("Zoom and pan together"),
        "f": _("Full screen"),
        "?": _("Keys"),
        "[": _("Darker"),
        "]": _("Brighter"),
        ",": _("Less contrast"),
        ".": _("More contrast"),
        "e": _("The next image"),
        "s": _("This image alone"),
        "tools": _("Image tools"),
        "loading": _("Loading…"),
        "failed": _("This could not be loaded. Check that Screening is still running, and reload the page."),
        "pointer": _(
            "The wheel or a double click zooms. Dragging, or Shift with an arrow, pans. Dragging with the right "
            "button sets window and level. Viewing never changes the score."
        ),
    }


def _at_stored_depth(levels: Levels) -> tuple[np.ndarray, dict[str, Any]]:
    """The samples from zero up, the two that are black and white by default, and the greys between those."""
    table = levels.table.astype(float)
    changes = np.flatnonzero(np.diff(table))
    start, end = changes[0], changes[-1] + 1
    per_grey = (end - start) / (table[-1] - table[0])
    black = start - table[0] * per_grey  # outside the samples' range if none of them is black
    places = black + np.arange(256) * per_grey
    inside = (places >= start) & (places <= end)
    curve = np.where(inside, np.interp(places, np.arange(len(table)), table), np.arange(256))
    highest = levels.lowest + len(table) - 1
    samples = (levels.stored.clip(levels.lowest, highest) - levels.lowest).astype("<u2")
    return samples, {"offset": levels.lowest, "black": black, "white": places[-1], "curve": curve.round(1).tolist()}
