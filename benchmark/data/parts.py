"""Training, validation and test parts. A person's part depends on their name alone, so it never moves."""

import hashlib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import uniform_filter
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import radius_neighbors_graph

from benchmark.data.files import picture
from screening import home

PARTS = ("train", "validation", "test")
_VALIDATION, _TEST = 0.15, 0.20
_ALIKE = 0.6  # the correlation of fine detail above which two images show the same film or eye


def position(person: str) -> float:
    """A fixed number in 0..1 for this name. Salted, since a set may be sampled by a hash of its names."""
    return int.from_bytes(hashlib.sha256(f"part of {person}".encode()).digest()[:6]) / 2**48


def parts(people: pd.Series, test: pd.Series | None = None) -> pd.Series:
    """65% train, 15% validation and 20% test; or, beside a publisher's `test` part, 85% and 15% of the rest."""
    place = people.map(position)
    in_test = place >= 1 - _TEST if test is None else test
    return pd.Series(np.select([in_test, place < _VALIDATION], ["test", "validation"], "train"), people.index)


def copies(images: list[Path]) -> np.ndarray:
    """A number for each image, which it shares with its recompressed, resized or brightened copies."""
    cached = joblib.Memory(home.folder("cache") / "copies", verbose=0).cache(_copies)
    return cached([(str(path), path.stat().st_mtime_ns) for path in images])


def _copies(files: list[tuple[str, int]]) -> np.ndarray:
    details = np.stack([_detail(Path(path)) for path, _ in files])
    return connected_components(radius_neighbors_graph(details, 1 - _ALIKE, metric="cosine"), directed=False)[1]


def _detail(image: Path) -> np.ndarray:
    grey = np.asarray(picture(image).convert("L").resize((64, 64), Image.Resampling.BOX), np.float32)
    signs = np.sign(grey - uniform_filter(grey, 5))[12:-12, 12:-12].ravel()
    return signs - signs.mean()


def without_copies(table: pd.DataFrame) -> pd.DataFrame:
    """The test part stays whole. Elsewhere keep one copy of an image, or none if its copies' labels conflict."""
    group = pd.Series(copies(table.image.tolist()), table.index)
    test = table.split == "test"
    conflict = table.label.groupby(group).transform("nunique") > 1
    return table[test | ~(conflict | group.duplicated() | group.isin(group[test]))]
