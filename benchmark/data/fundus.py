"""Loaders for the fundus sets."""

import re
from pathlib import Path

import pandas as pd

from benchmark.data.files import find, images, split, with_validation, without_duplicates

GRADES = ("none", "mild", "moderate", "severe", "proliferative")
_MESSIDOR_ERRATA = {
    "20051020_63045_0100_PP": 0,
    "20051020_64007_0100_PP": 3,
    "20051020_63936_0100_PP": 1,
    "20060523_48477_0100_PP": 3,
}
# The second of each of the 13 identical pairs in Base33.
_MESSIDOR_COPIES = [
    f"20051202_{number}_0400_PP"
    for number in (55582, 41076, 48287, 48586, 55457, 55626, 54783, 48575, 55484, 55562, 54547)
] + ["20051205_32966_0400_PP", "20051205_32981_0400_PP"]


def refuge(folder: Path) -> pd.DataFrame:
    found = find(folder, "[VTgn][0-9][0-9][0-9][0-9].*")
    files = {path.stem: path for path in found if path.suffix in (".jpg", ".webp")}
    masks = {path.stem: path for path in found if path.suffix in (".bmp", ".png")}
    sick = {stem: stem[0] == "g" for stem in files if stem[0] in "gn"}
    sheets = [pd.read_excel(path, engine="calamine") for path in folder.rglob("*Fovea_location*.xlsx")]
    for sheet in [*map(pd.read_csv, folder.glob("labels.csv")), *sheets]:
        for column in sheet.filter(like="Glaucoma"):
            sick.update(zip(sheet.ImgName.str.removesuffix(".jpg"), sheet[column] == 1, strict=True))
    rows = [
        (path, stem, "glaucoma" if sick[stem] else "normal", "test" if stem[0] == "T" else "train", masks.get(stem))
        for stem, path in sorted(files.items())
        if stem in sick
    ]
    if not rows:
        raise FileNotFoundError("no labels")
    return with_validation(pd.DataFrame(rows, columns=["image", "person", "label", "split", "mask"]), 0.25)


def odir(folder: Path) -> pd.DataFrame:
    """An eye's label comes from its own keywords; the letter columns describe the person."""
    books = [*folder.rglob("*Annotations*.xlsx"), *folder.rglob("data.xlsx")]
    people = pd.read_excel(books[0], engine="calamine") if books else pd.read_csv(find(folder, "full_df.csv")[0])
    files = images(folder, "*_*t.*")
    rows = []
    for _, person in people.drop_duplicates("ID").iterrows():
        for side in ("Left", "Right"):
            words = {word.strip() for word in re.split("[,\uff0c]", person[f"{side}-Diagnostic Keywords"])}
            words -= {"lens dust", "low image quality", "image offset", "optic disk photographically invisible", ""}
            path = files.get(Path(person[f"{side}-Fundus"]).stem)
            if path and words and not words & {"no fundus image", "anterior segment image"}:
                rows.append(
                    {"image": path, "person": str(person.ID), "keywords": ", ".join(sorted(words))} | _eye(words)
                )
    table = pd.DataFrame(rows)
    return table.assign(split=split(table.assign(label=table.grade.fillna(table.glaucoma).fillna(table.label))))


def _eye(words: set[str]) -> dict[str, str | None]:
    normal = words == {"normal fundus"}
    retinopathy = [word for word in words if re.search("proliferative|diabetic", word)]
    grade = "none" if normal else None
    for word in retinopathy:
        if re.match("(severe )?proliferative", word):
            grade = "proliferative"
        elif word.split()[0] in GRADES:
            grade = word.split()[0]
    label = "normal" if normal else "diabetic retinopathy" if retinopathy else "other"
    return {
        "label": label,
        "grade": grade,
        "glaucoma": "glaucoma" if "glaucoma" in words else "normal" if normal else None,
    }


def idrid(folder: Path) -> pd.DataFrame:
    rows = []
    for word, part in (("Training", "train"), ("Testing", "test")):
        files = images(folder, f"*{word} Set/IDRiD_[0-9][0-9][0-9].*")
        sheet = pd.read_csv(find(folder, f"*Grading_{word} Labels.csv")[0])
        for name, grade in zip(sheet["Image name"], sheet["Retinopathy grade"], strict=True):
            rows.append((files[name], f"{part}-{name}", GRADES[grade], part))
    return with_validation(without_duplicates(pd.DataFrame(rows, columns=["image", "person", "label", "split"])), 0.2)


def messidor(folder: Path) -> pd.DataFrame:
    sheets = pd.concat(pd.read_excel(path, engine="calamine") for path in find(folder, "Annotation*Base*.xls*"))
    grades = dict(zip(sheets["Image name"].str.removesuffix(".tif"), sheets["Retinopathy grade"], strict=True))
    grades |= _MESSIDOR_ERRATA
    rows = [
        (path, stem, GRADES[grades[stem]])
        for stem, path in images(folder, "*_PP.*").items()
        if stem in grades and stem not in _MESSIDOR_COPIES
    ]
    table = pd.DataFrame(rows, columns=["image", "person", "label"])
    return table.assign(split=split(table))
