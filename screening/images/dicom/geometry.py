"""Which pixels belong to the picture, and what shape they are."""

import numpy as np
from PIL import Image, ImageDraw
from pydicom.dataset import Dataset

from screening.images.dicom.tags import number, numbers, text
from screening.images.picture import Levels, check_extent

_EDGES = ("LeftVertical", "UpperHorizontal", "RightVertical", "LowerHorizontal")
_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")


def shutter(dataset: Dataset, shape: tuple[int, ...]) -> np.ndarray | None:
    """What the display shutter leaves visible. Its coordinates are row then column, and count from 1."""
    shapes, visible = text(dataset, "ShutterShape").upper(), None
    for name in ("RECTANGULAR", "CIRCULAR", "POLYGONAL"):
        if name in shapes and (opening := _opening(dataset, name, shape)) is not None:
            visible = opening if visible is None else visible & opening
    return visible


def _opening(dataset: Dataset, name: str, shape: tuple[int, ...]) -> np.ndarray | None:
    """None for a shape that is incomplete or closed, as when a device writes zeros for "no shutter"."""
    mask = Image.new("1", (shape[1], shape[0]))
    draw = ImageDraw.Draw(mask)
    edges = [edge - 1 for side in _EDGES for edge in numbers(dataset, f"Shutter{side}Edge")]
    centre, radius = numbers(dataset, "CenterOfCircularShutter"), number(dataset, "RadiusOfCircularShutter")
    corners = numbers(dataset, "VerticesOfThePolygonalShutter")
    if name == "RECTANGULAR" and len(edges) == 4:
        draw.rectangle((min(edges[::2]), min(edges[1::2]), max(edges[::2]), max(edges[1::2])), fill=1)
    elif name == "CIRCULAR" and len(centre) == 2 and radius and radius > 0:
        across, down = min(radius, 2 * sum(shape)), min(radius, 2 * sum(shape)) / _pixel_height(dataset)
        row, column = centre[0] - 1, centre[1] - 1
        draw.ellipse((column - across, row - down, column + across, row + down), fill=1)
    elif name == "POLYGONAL" and len(corners) >= 6:
        draw.polygon([(x - 1, y - 1) for y, x in zip(corners[::2], corners[1::2], strict=False)], fill=1)
    opening = np.asarray(mask.convert("L")) > 0
    return opening if np.count_nonzero(opening) > opening.size / 100 else None


def within(visible: np.ndarray | None, padding: np.ndarray | None) -> np.ndarray | None:
    """Without the padding that reaches a side of the frame. Elsewhere its value is a very dark or bright pixel's."""
    if padding is None or padding.all():
        return visible
    width = padding.shape[1]
    columns = np.arange(width, dtype=np.int32)
    first, last = padding.argmin(axis=1), width - padding[:, ::-1].argmin(axis=1)
    inside = (columns >= first[:, None]) & (columns < last[:, None]) & ~padding.all(axis=1, keepdims=True)
    return inside if visible is None else inside & visible


def only_visible(
    shown: np.ndarray, levels: Levels | None, visible: np.ndarray | None
) -> tuple[np.ndarray, Levels | None]:
    """Cut to what is visible, with the rest black. Nothing changes if it is black already."""
    if visible is None or not visible.any():
        return shown, levels
    covered = shown[::4, ::4][~visible[::4, ::4]]
    if np.count_nonzero(covered > 8) <= shown[::4, ::4].size / 1000:
        return shown, levels
    rows, columns = (np.flatnonzero(visible.any(axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    hidden, shown = ~visible[box], shown[box].copy()
    shown[hidden] = 0
    if levels:
        black = levels.lowest + (0 if levels.table[0] <= levels.table[-1] else len(levels.table) - 1)
        levels = levels._replace(stored=np.where(hidden, black, levels.stored[box]))
    return shown, levels


def with_square_pixels(image: Image.Image, dataset: Dataset) -> Image.Image:
    """The coarser direction is stretched, so that no detail is lost."""
    tall = _pixel_height(dataset)
    size = (round(image.width / min(tall, 1)), round(image.height * max(tall, 1)))
    check_extent(*size)
    return image.resize(size, Image.Resampling.BICUBIC) if tall != 1 else image


def _pixel_height(dataset: Dataset) -> float:
    """In pixel widths. Each of these tags gives the vertical size first."""

    def ratio(keyword: str) -> float:
        sizes = numbers(dataset, keyword)
        return sizes[0] / sizes[1] if len(sizes) == 2 and min(sizes) > 0 else 0

    stated = (ratio("PixelAspectRatio"), next(filter(None, map(ratio, _SPACINGS)), 0))
    return next((tall for tall in stated if 1 / 4 <= tall <= 4 and abs(tall - 1) > 0.02), 1)
