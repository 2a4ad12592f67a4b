"""`evaluate` against the batch that it contains, and again from cached features."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmark import data
from benchmark.speed.timing import seconds

_FILMS = 1000


def rows(root: Path, scratch: Path, screening: Callable[..., object]) -> Iterator[tuple[str, float, str, float | None]]:
    """On distinct films, since a copy would be known and left out. The store is new, so that nothing is cached."""
    folder = scratch / "evaluated"
    films = data.load(root, "kermany").sample(_FILMS, random_state=0)
    for number, (image, label) in enumerate(films[["image", "label"]].values):
        (folder / label).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(image, folder / label / f"{number}{image.suffix}")
    job = partial(screening, "evaluate", folder, "--task", "pneumonia", "--out", scratch / "evaluation")
    with patch.dict(os.environ, SCREENING_HOME=str(scratch / "evaluation-store")):
        batch = seconds(partial(screening, "batch", folder, "--task", "pneumonia", "--out", scratch / "evaluated.csv"))
        yield f"`evaluate` with its report, {_FILMS} small films", seconds(job), "`batch` on them", batch
        yield "The same again, from cached features", seconds(job), "", None
