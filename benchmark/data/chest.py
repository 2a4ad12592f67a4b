"""Loaders for the chest sets."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom

from benchmark.data.files import find, images
from benchmark.data.parts import parts, without_copies

_NIH_PNEUMONIA = {"Pneumonia", "Infiltrate"}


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
    """The publisher's archive also holds OCT scans, in folders of the same names but with no PNEUMONIA beside them."""
    rows = {}
    for part in sorted({path.parent for path in find(folder, "PNEUMONIA")}):
        for path in [*sorted(part.glob("NORMAL/*.jpeg")), *sorted(part.glob("PNEUMONIA/*.jpeg"))]:
            person = re.match(r"person\d+_[a-z]+|(NORMAL2-)?IM-\d+|[A-Z]+-\d+", path.stem)
            name = person[0] if person else path.stem
            rows[part.name, path.name] = (path, name, path.parent.name.lower(), part.name == "test")
    table = pd.DataFrame(rows.values(), columns=["image", "person", "label", "test"])
    table = table[table.test | ~table.person.isin(table.person[table.test])]
    return without_copies(table.assign(split=parts(table.person, table.test)).drop(columns="test"))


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
    table = table.assign(image=table.person.map(files), split=parts(table.person))
    return without_copies(table[["image", "person", "label", "view", "split"]])


def nih(folder: Path) -> pd.DataFrame:
    """`boxes` maps each finding to its left, top, right and bottom, as fractions of the film's side."""
    files, rows = images(folder, "[0-9]*_[0-9][0-9][0-9].*"), []
    for name, found in pd.read_csv(find(folder, "labels.csv")[0]).groupby("filename"):
        boxes = {
            row.label: (row.xmin, row.ymin, row.xmax, row.ymax) for row in found.dropna(subset="xmin").itertuples()
        }
        label = "pneumonia" if _NIH_PNEUMONIA & set(boxes) else "other" if boxes else "normal"
        rows.append((files[Path(name).stem], name.split("_")[0], label, found["view"].iloc[0], boxes))
    table = pd.DataFrame(rows, columns=["image", "person", "label", "view", "boxes"])
    return table.assign(keywords=table.boxes.map(", ".join), split=parts(table.person))


def sakha(folder: Path) -> pd.DataFrame:
    """In the publisher's test folder brightness alone gives the label away, so it is used only to train."""
    table = _in_folders(folder, {"healthy": "normal", "tb": "tuberculosis"})
    fair = table.image.map(lambda path: path.parent.parent.name != "test")
    return without_copies(table.assign(split=parts(table.person).where(fair, "train"), fair=fair))


def pakistan(folder: Path) -> pd.DataFrame:
    """The TB images are photographs of films and the normal ones digital, so no figure on it is evidence."""
    table = _in_folders(folder, {"Normal Chest X-rays": "normal", "TB Chest X-rays": "tuberculosis"})
    return without_copies(table.assign(split=parts(table.person), fair=False))


def _in_folders(folder: Path, labels: dict[str, str]) -> pd.DataFrame:
    rows = [(path, stem, label) for name, label in labels.items() for stem, path in images(folder, f"{name}/*").items()]
    return pd.DataFrame(rows, columns=["image", "person", "label"])


def shenzhen(folder: Path) -> pd.DataFrame:
    files = images(folder, "CXR_png/CHNCXR_*")
    labels = ["tuberculosis" if name.endswith("_1") else "normal" for name in files]
    table = pd.DataFrame({"image": list(files.values()), "person": list(files), "label": labels})
    readings = {path.stem: path.read_text("latin-1") for path in folder.rglob("ClinicalReadings/CHNCXR_*.txt")}
    for sheet in map(pd.read_csv, folder.glob("readings.csv")):
        readings.update(zip(sheet.study_id.str.removesuffix(".png"), sheet.findings, strict=True))
    return table.assign(boxes=[_zone(readings.get(name, "")) for name in files], split=parts(table.person))


def _zone(reading: str) -> dict[str, tuple[float, float, float, float]]:
    """A generous box around the lung or zone that a reading names. The person's right is on the film's left."""
    words = set(re.findall("[a-z]+", reading.lower()))
    named = words & {"left", "right", "bilateral"}
    left, right = (0.0, 0.52) if named == {"right"} else (0.48, 1.0) if named == {"left"} else (0.0, 1.0)
    upper_only = "upper" in words and not words & {"middle", "lower", "pleural", "pleuritis", "effusion"}
    box = (left, 0.0, right, 0.5 if upper_only else 1.0)
    return {} if box == (0, 0, 1, 1) else {"Reading": box}


def lung_masks(folder: Path) -> pd.DataFrame:
    """The Shenzhen films again, each in the same part as there."""
    films, masks = images(folder, "images/*"), images(folder, "masks/*")
    table = shenzhen(folder.parent / "shenzhen")
    table = table[table.person.isin(films)]
    return table.assign(image=table.person.map(films), mask=table.person.map(masks))
