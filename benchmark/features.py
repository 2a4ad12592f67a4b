"""Features, cached by image content and encoder fingerprint, so that an interrupted run resumes."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import track

from benchmark.data.files import digest, picture
from benchmark.shifts import SHIFTS
from screening.core.errors import CannotAssess
from screening.models.encoder import Encoder
from screening.models.prepare import Views
from screening.pipeline.features import FeatureCache
from screening.pipeline.parallel import in_order

Images = Iterable[Path | np.ndarray]


def cached(key: str, compute: Callable[[Image.Image], np.ndarray], images: Images, shift: str = "") -> np.ndarray:
    """One row an image, after the named simulated shift if any. A row is NaN where the image cannot be assessed."""
    images = list(images)
    names, key = [digest(image) for image in images], f"{key}/{shift}"

    def work(image: Path | np.ndarray) -> bytes:
        try:
            return compute(SHIFTS[shift](picture(image)) if shift else picture(image)).astype(np.float32).tobytes()
        except CannotAssess:
            return b""

    with FeatureCache() as cache:
        found = {name: value for name in names if (value := cache.get(name, key)) is not None}
        missing = {name: image for name, image in zip(names, images, strict=True) if name not in found}
        console = Console(stderr=True)
        values = track(
            in_order(work, missing.values()),
            "Encoding",
            len(missing),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        for name, value in zip(missing, values, strict=True):
            cache.put(name, key, value)
            found[name] = value
    blank = np.full(max(map(len, found.values())) // 4, np.nan, np.float32)
    return np.stack([np.frombuffer(found[name], np.float32) if found[name] else blank for name in names])


def features(encoder: Encoder, images: Images, shift: str = "", shrink: int | None = None) -> np.ndarray:
    def encode(image: Image.Image) -> np.ndarray:
        return encoder.encode(Views(image), shrink).features

    return cached(encoder.fingerprint(shrink), encode, images, shift)
