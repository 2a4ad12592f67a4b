"""The part of each training image that its network sees, cut once and kept on disk."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from PIL import Image

from benchmark.data.files import picture
from screening import home
from screening.core.errors import CannotAssess
from screening.models import weights
from screening.models.prepare import FIELD_SIDE, Preparation, Views, prepare
from screening.models.runtime import Network

MARGIN = 1.3  # crops are kept with this much around them, for the random poses to move into
SIDE = 320
TIGHT = 0.44  # the share of a disc crop's side that a tight crop such as ACRIMA's covers


def with_crops(table: pd.DataFrame, how: Preparation, locator: Path | None, *, tight: bool = False) -> pd.DataFrame:
    """Adds `crop`, and `frame`: its box in fractions of the image. Images with no such part are dropped."""
    memory = joblib.Memory(home.folder("cache") / "crops", mmap_mode="r", verbose=0)
    files = [(str(path), path.stat().st_mtime_ns) for path in table.image]
    cut = memory.cache(_cut, ignore=["locator"])
    crops, frames = cut(files, how, tight, locator and weights.checksum(locator), locator=locator)
    return table.assign(crop=list(crops), frame=list(frames))[np.isfinite(frames[:, 0])]


def _cut(
    files: list[tuple[str, int]], how: Preparation, tight: bool, checksum: str | None, locator: Path | None
) -> tuple[np.ndarray, np.ndarray]:
    side, network = (SIDE, Network(locator)) if locator else (FIELD_SIDE, None)
    crops = np.zeros((len(files), side, side, 3) if len(how.mean) == 3 else (len(files), side, side), np.uint8)
    frames = np.full((len(files), 4), np.nan)
    for index, (path, _) in enumerate(files):
        views = Views(picture(Path(path)))
        try:
            box = _box(views, how, network, tight)
        except CannotAssess:
            continue
        part = views.image.convert("RGB" if len(how.mean) == 3 else "L").crop(tuple(box))
        crops[index] = np.asarray(part.resize((side, side), Image.Resampling.BICUBIC))
        frames[index] = box / np.tile(views.image.size, 2)
    return crops, frames


def _box(views: Views, how: Preparation, locator: Network | None, tight: bool) -> np.ndarray:
    if tight:
        return _widened((0, 0, *views.image.size), 1 / TIGHT)
    if locator:
        return _widened(prepare(views, how, locator).box, MARGIN)
    return np.array(views.base("RGB", field=True).box)


def _widened(box: tuple[float, ...], factor: float) -> np.ndarray:
    low, high = np.array(box[:2]), np.array(box[2:])
    margin = (high - low) * (factor - 1) / 2
    return np.r_[low - margin, high + margin]
