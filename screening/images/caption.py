"""Cameras and reporting programs print the patient's details beside a fundus, where they pass for part of its field."""

import numpy as np
from PIL import Image

_SHARE = 0.05  # of a row or column that must be lit for it to count, a little under what finding the field asks


def without_caption(image: Image.Image) -> Image.Image:
    """Text or a grey panel that a dark gap parts from a retina is blacked out. A second retina never is."""
    if image.mode != "RGB" or min(image.size) < 64:
        return image
    red = np.asarray(image.getchannel(0))
    dark, bright = np.percentile(red[::8, ::8], (2, 90))
    lit = red > int(dark + max(0.1 * (bright - dark), 4))
    left, right, beside = _longest_run(np.count_nonzero(lit, 0) > _SHARE * image.height)
    top, bottom, above = _longest_run(np.count_nonzero(lit[:, left:right], 1) > _SHARE * image.width)
    width, height = right - left, bottom - top
    # Cameras cut off the top and bottom of the circle, but not its sides.
    if not (beside or above) or not 0.6 * width <= height <= 1.05 * width or height < 0.3 * min(image.size):
        return image
    pixels, margin = np.asarray(image), width // 50
    box = (max(left - margin, 0), max(top - margin, 0), min(right + margin, image.width), bottom + margin)
    outside = lit.copy()
    outside[box[1] : box[3], box[0] : box[2]] = False
    if not _is_retina(pixels[top:bottom:4, left:right:4][lit[top:bottom:4, left:right:4]]):
        return image
    if not outside.any() or not _is_caption(pixels[outside], int(np.diff(outside).sum())):
        return image
    cleared = Image.new("RGB", image.size, (int(dark),) * 3)
    cleared.paste(image.crop(box), box[:2])
    return cleared


def _longest_run(lit: np.ndarray) -> tuple[int, int, bool]:
    """Its start and end, and whether there are others."""
    runs = np.flatnonzero(np.diff(lit, prepend=False, append=False)).reshape(-1, 2)
    start, end = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    return start, end, len(runs) > 1


def _is_retina(colours: np.ndarray) -> bool:
    return bool(colours.size and np.mean(colours[:, 0].astype(int) - colours[:, 2] > 12) > 0.5)


def _is_caption(colours: np.ndarray, edges: int) -> bool:
    """Bright, and either without colour or made of thin strokes."""
    neutral = np.mean(np.ptp(colours, axis=1) < 16) > 0.8
    return bool(np.percentile(colours.max(axis=1), 90) > 100 and (neutral or edges > 0.12 * len(colours)))
