"""Loaders for the chest sets."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom

from benchmark.data.files import find, images, split, with_validation, without_duplicates


def pneumoniamnist(folder: Path) -> pd.DataFrame:
    arrays = np.load(find(folder, "pneumoniamnist*.npz")[0])
    rows = [
        (image, f"{key}-{number}", ("normal", "pneumonia")[label], part)
        for key, part in (("train", "train"), ("val", "validation"), ("test", "test"))
        for number, (image, label) in enumerate(
            zip(arrays[f"{key}_images"], arrays[f"{key}_labels"][:, 0], strict=True)
        )
    ]
    return pd.DataFrame(rows, columns=["image", "person", "label", "split"])


def kermany(folder: Path) -> pd.DataFrame:
    rows = {}
    for path in find(folder, "*.jpeg"):
        part, label = path.parent.parent.name, path.parent.name.lower()
        person = re.match(r"person\d+_[a-z]+|(NORMAL2-)?IM-\d+|[A-Z]+-\d+", path.stem)
        rows[part, path.name] = (path, person[0] if person else path.stem, label, "test" if part == "test" else "train")
    table = without_duplicates(pd.DataFrame(rows.values(), columns=["image", "person", "label", "split"]))
    test = table.split == "test"
    return with_validation(table[test | ~table.person.isin(table.person[test])], 0.15)


def rsna(folder: Path) -> pd.DataFrame:
    if (folder / "labels.csv").exists():
        table, files = pd.read_csv(folder / "labels.csv"), images(folder, "*.jpg")
        table["person"] = table.file.str.removesuffix(".jpg")
    else:
        table = pd.read_csv(find(folder, "*detailed_class_info.csv")[0]).drop_duplicates("patientId")
        files = images(folder, "*.dcm")
        table["person"] = table.patientId
        table["label"] = table["class"].map({"Normal": "normal", "Lung Opacity": "opacity"}).fillna("other")
        table["view"] = [pydicom.dcmread(files[name], stop_before_pixels=True).ViewPosition for name in table.person]
    table["label"] = table.label.replace("opacity", "pneumonia")
    table = table.assign(image=table.person.map(files), split=split(table.assign(label=table.label + table["view"])))
    return table[["image", "person", "label", "view", "split"]]


def shenzhen(folder: Path) -> pd.DataFrame:
    files = images(folder, "CXR_png/CHNCXR_*")
    labels = ["tuberculosis" if name.endswith("_1") else "normal" for name in files]
    table = pd.DataFrame({"image": list(files.values()), "person": list(files), "label": labels})
    return table.assign(split=split(table))


def lung_masks(folder: Path) -> pd.DataFrame:
    """The Shenzhen films again, each in the same part as there."""
    films, masks = images(folder, "images/*"), images(folder, "masks/*")
    table = shenzhen(folder.parent / "shenzhen")
    table = table[table.person.isin(films)]
    return table.assign(image=table.person.map(films), mask=table.person.map(masks))
