"""Values from a header. One that is empty or malformed counts as absent."""

from typing import Any

import numpy as np
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue

# Functional groups whose attributes mean what they do at the top of a single-frame object.
_GROUPS = (
    *("PixelValueTransformationSequence", "FrameVOILUTSequence", "PixelMeasuresSequence"),
    *("FrameAnatomySequence", "FrameDisplayShutterSequence", "FramePixelDataPropertiesSequence"),
)


def value(dataset: Dataset, keyword: str) -> Any:
    try:
        return dataset.get(keyword)
    except Exception:  # pydicom converts a value only when it is asked for
        return None


def text(dataset: Dataset, keyword: str) -> str:
    found = value(dataset, keyword) or ""
    return (", ".join(map(str, found)) if isinstance(found, MultiValue) else str(found)).strip(" \0")


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    try:
        found = np.array(value(dataset, keyword), float).ravel()
    except (TypeError, ValueError):
        return []
    return found.tolist() if np.isfinite(found).all() else []


def number(dataset: Dataset, keyword: str) -> float | None:
    """The first, if there are several."""
    return next(iter(numbers(dataset, keyword)), None)


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    return [item for item in value(dataset, keyword) or () if isinstance(item, Dataset)]


def lift_functional_groups(dataset: Dataset) -> None:
    """Copy the first frame's attributes, and those shared by all frames, to where other objects keep them."""
    holders = items(dataset, "PerFrameFunctionalGroupsSequence")[:1] + items(dataset, "SharedFunctionalGroupsSequence")
    for group in (group for holder in holders for keyword in _GROUPS for group in items(holder, keyword)[:1]):
        for element in group:
            if element.tag not in dataset or dataset[element.tag].is_empty:
                dataset.add(element)
