"""Stored grey values to 8 bits: as the file asks, unless that hides what the values hold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from screening.core.errors import CannotAssess
from screening.core.reasons import Code
from screening.images.picture import Levels

Curve = Callable[[np.ndarray], np.ndarray]

# A rendering hides the middle of a picture if it leaves it under a quarter of the scale, or if it turns this share
# of it black or white although those pixels differ by this many of 255 levels. Air is black too, but it is flat.
_FLAT = 64
_BLACK_SHARE, _WHITE_SHARE, _HIDDEN_LEVELS = 0.08, 0.25, 14


@dataclass(frozen=True, kw_only=True)
class Rendering:
    """How a file asks for its values to be shown."""

    modality: Curve = np.asarray  # stored values to those that the window applies to
    window: Curve | None = None  # those to 8 bits
    inverted: bool = False
    selective: bool = False  # the window is meant to hide some tissues, as a CT slice's is


def render(
    stored: np.ndarray, how: Rendering, padding: np.ndarray | None = None, visible: np.ndarray | None = None
) -> tuple[np.ndarray, Levels | None]:
    """The first of these that hides nothing: the file's window, the values' whole range, their range without outliers.

    `padding` marks pixels that are no part of the range, and `visible` those that the choice rests on.
    """
    image = stored if padding is None or padding.all() else stored[~padding]
    low, high = image.min().item(), image.max().item()
    if not np.isfinite([low, high]).all():
        raise CannotAssess(Code.DAMAGED)
    tabled = stored.dtype.kind in "iu" and high - low < 2**16
    ends = how.modality(
        np.arange(low, high + 1).astype(stored.dtype) if tabled else np.array([low, high], stored.dtype)
    )
    sample, middle = _samples(stored, visible)
    inner = sample[(sample > sample.min()) & (sample < sample.max())]

    def spread_over(values: np.ndarray, spacing: int) -> Curve:
        if ends.dtype == np.uint8:
            return np.asarray
        black, white = display_range(float(values.min()), float(values.max()), spacing)
        return lambda these: to_bytes(these, black, white)

    def finished(window: Curve) -> Curve:
        return lambda these: 255 - window(how.modality(these)) if how.inverted else window(how.modality(these))

    spacing = step(stored if padding is None else np.where(padding, 0, stored)) if tabled else 1
    whole = spread_over(ends, spacing)
    usual = np.percentile(how.modality(inner), (0.1, 99.9)) if inner.size else ends
    fallback = finished(spread_over(usual, int(np.gcd.reduce(inner)) if tabled else 1))
    preferred = [finished(window) for window in (how.window, whole) if window]
    curve = next((one for one in preferred if how.selective or not _hides(one(middle), fallback(middle))), fallback)
    if not tabled:
        return curve(stored), None
    # Transforming each level once is far quicker than transforming each pixel.
    levels = Levels(stored, low, curve(np.arange(low, high + 1).astype(stored.dtype)))
    return _looked_up(levels), levels


def _samples(stored: np.ndarray, visible: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Pixels from all over the picture, and from its middle, where the organ is."""
    stride = max(max(stored.shape) // 128, 1)
    grid = stored[::stride, ::stride]
    seen = (
        np.ones(grid.shape, bool)
        if visible is None or not visible[::stride, ::stride].any()
        else visible[::stride, ::stride]
    )
    middle = np.zeros_like(seen)
    rows, columns = (np.quantile(np.flatnonzero(seen.any(axis)), (0.15, 0.85)).astype(int) for axis in (1, 0))
    middle[rows[0] : rows[1] + 1, columns[0] : columns[1] + 1] = True
    return grid[seen], grid[seen & middle] if (seen & middle).any() else grid[seen]


def _hides(shown: np.ndarray, possible: np.ndarray) -> bool:
    def spread(values: np.ndarray, tail: int) -> int:
        ordered, cut = np.sort(values), len(values) * tail // 100
        return int(ordered[-1 - cut]) - int(ordered[cut])

    if spread(shown, 1) < min(_FLAT, spread(possible, 1) / 2):
        return True
    return any(
        lost.mean() >= share and spread(possible[lost], 10) >= _HIDDEN_LEVELS
        for lost, share in ((shown <= 3, _BLACK_SHARE), (shown >= 252, _WHITE_SHARE))
    )


def _looked_up(levels: Levels) -> np.ndarray:
    stored, lowest, table = levels
    if stored.dtype == np.uint8 and np.array_equal(table, np.arange(lowest, lowest + len(table))):
        return stored
    shown = np.empty(stored.shape, np.uint8)
    for top in range(0, len(stored), 16):  # a few rows at a time stay in the processor's cache
        table.take(np.subtract(stored[top : top + 16], lowest, dtype=np.intp), out=shown[top : top + 16], mode="clip")
    return shown


def step(values: np.ndarray) -> int:
    """The spacing of the levels in use: 257 or 16 in a deep copy of an 8-bit picture, and otherwise 1."""
    return int(np.gcd.reduce(values[::17, ::17].astype(np.int64), None)) if values.dtype.kind in "iu" else 1


def display_range(low: float, high: float, step: int) -> tuple[float, float]:
    """Black and white for deep pixels that come with no window.

    A copy of an 8-bit picture is restored. Values that fill over half of an 8, 10, 12, 14 or 16-bit scale keep
    that scale; others are stretched.
    """
    if step > 1 and 0 <= low <= high <= 255 * step:
        return 0, 255 * step
    for bits in (8, 10, 12, 14, 16):
        if low >= 0 and high < 2**bits < 2 * (high - low):
            return 0, 2**bits - 1
    return low, high


def to_bytes(values: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / ((white - black) or 1))
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)
