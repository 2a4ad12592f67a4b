"""What the loaders share: finding files and reading them."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image

from screening.images import read

_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".dcm"}


def find(folder: Path, pattern: str) -> list[Path]:
    found = [path for path in sorted(folder.rglob(pattern)) if "__MACOSX" not in path.parts]
    if not found:
        raise FileNotFoundError(f"no {pattern}")
    return found


def images(folder: Path, pattern: str) -> dict[str, Path]:
    """Pictures by stem, since tables often name another extension."""
    return {path.stem: path for path in find(folder, pattern) if path.suffix.lower() in _SUFFIXES}


def picture(image: Path | np.ndarray) -> Image.Image:
    return Image.fromarray(image) if isinstance(image, np.ndarray) else read(image).image


def digest(image: Path | np.ndarray) -> str:
    return hashlib.sha256(image.tobytes() if isinstance(image, np.ndarray) else image.read_bytes()).hexdigest()


def one_copy(folder: Path, pattern: str, preferred: str) -> dict[str, Path]:
    """Where an archive holds its images twice, those whose path has the `preferred` words."""
    found = [path for path in find(folder, pattern) if path.suffix.lower() in _SUFFIXES]
    chosen = [path for path in found if preferred in str(path.relative_to(folder))]
    return {path.stem: path for path in chosen or found}
