"""What the loaders share: finding files, dropping duplicates and splitting by person."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from screening.images import read

_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".dcm"}
SHARES = {"train": 0.65, "validation": 0.15, "test": 0.20}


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


def without_duplicates(table: pd.DataFrame) -> pd.DataFrame:
    """An official test part stays whole. Elsewhere keep one copy, or none if the copies' labels conflict."""
    content = table.image.map(digest)
    test = table.split.eq("test")
    conflict = table.label.groupby(content).transform("nunique") > 1
    return table[test | ~(conflict | content.duplicated() | content.isin(content[test]))]


def split(table: pd.DataFrame, shares: dict[str, float] = SHARES, seed: int = 0) -> pd.Series:
    """Give each person one part, stratified by the rarest label among their images."""
    rarity = table.label.map(table.label.value_counts())
    strata = table.label[rarity.groupby(table.person).idxmin()].set_axis(sorted(set(table.person)))
    bounds = np.cumsum(list(shares.values())) / sum(shares.values())
    rng, part = np.random.default_rng(seed), dict[str, str]()
    for _, people in strata.groupby(strata):
        places = np.searchsorted(bounds, (rng.permutation(len(people)) + 0.5) / len(people))
        part.update(zip(people.index, np.array(list(shares))[places].tolist(), strict=True))
    return table.person.map(part)


def with_validation(table: pd.DataFrame, share: float) -> pd.DataFrame:
    """Cut a validation part from a publisher's training part."""
    rest = split(table[table.split != "test"], {"train": 1 - share, "validation": share})
    return table.assign(split=rest.reindex(table.index, fill_value="test"))
