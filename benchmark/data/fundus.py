"""Loaders for the fundus sets."""

import re
from pathlib import Path

import pandas as pd

from benchmark.data.files import find, images, one_copy
from benchmark.data.parts import parts, without_copies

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
    # An illustration has its photograph's name, and the outlines of the disc and cup drawn on it.
    found = [path for path in found if "illustration" not in str(path.relative_to(folder)).lower()]
    files = {path.stem: path for path in found if path.suffix in (".jpg", ".webp")}
    masks = {path.stem: path for path in found if path.suffix in (".bmp", ".png")}
    sick = {stem: stem[0] == "g" for stem in files if stem[0] in "gn"}
    sheets = [pd.read_excel(path, engine="calamine") for path in folder.rglob("*Fovea_location*.xlsx")]
    for sheet in [*map(pd.read_csv, folder.glob("labels.csv")), *sheets]:
        for column in sheet.filter(like="Glaucoma"):
            sick.update(zip(sheet.ImgName.str.removesuffix(".jpg"), sheet[column] == 1, strict=True))
    rows = [
        (path, stem, "glaucoma" if sick[stem] else "normal", masks.get(stem))
        for stem, path in sorted(files.items())
        if stem in sick
    ]
    if not rows:
        raise FileNotFoundError("no labels")
    table = pd.DataFrame(rows, columns=["image", "person", "label", "mask"])
    return without_copies(table.assign(split=parts(table.person, table.person.str.startswith("T"))))


def acrima(folder: Path) -> pd.DataFrame:
    """Tight crops of the optic disc, not whole photographs."""
    rows = [
        (path, stem, "glaucoma" if "_g_" in stem else "normal") for stem, path in images(folder, "*_ACRIMA.*").items()
    ]
    table = pd.DataFrame(rows, columns=["image", "person", "label"])
    return without_copies(table.assign(split=parts(table.person)))


def odir(folder: Path) -> pd.DataFrame:
    """An eye's labels come from its own keywords; the letter columns describe the person.

    Every eye with a diagnosis is here. `grade` and `glaucoma` count other diseases as negative, and are empty only
    where the keywords leave that question open.
    """
    books = [*folder.rglob("*Annotations*.xlsx"), *folder.rglob("data.xlsx")]
    people = pd.read_excel(books[0], engine="calamine") if books else pd.read_csv(find(folder, "full_df.csv")[0])
    files = one_copy(folder, "*_*t.*", preferred="Training")  # Kaggle adds cropped copies of most eyes
    rows = []
    for person in people.drop_duplicates("ID").to_dict("records"):
        for side in ("Left", "Right"):
            words = {word.strip() for word in re.split("[,\uff0c]", person[f"{side}-Diagnostic Keywords"])}
            words -= {"lens dust", "low image quality", "image offset", "optic disk photographically invisible", ""}
            path = files.get(Path(person[f"{side}-Fundus"]).stem)
            if path and words and not words & {"no fundus image", "anterior segment image"}:
                rows.append({"image": path, "person": str(person["ID"]), "side": side.lower()} | _eye(words))
    table = pd.DataFrame(rows)
    return table.assign(split=parts(table.person))


def _eye(words: set[str]) -> dict[str, str | None]:
    retinopathy = [word for word in words if re.search("proliferative|diabetic", word)]
    treated = any("laser" in word for word in words)
    grade = None if retinopathy or treated else "none"
    for word in sorted(retinopathy):
        if re.match("(severe )?proliferative", word):
            grade = "proliferative"
        elif word.split()[0] in GRADES:
            grade = word.split()[0]
    return {
        "keywords": ", ".join(sorted(words)),
        "label": "normal" if words == {"normal fundus"} else "diabetic retinopathy" if retinopathy else "other",
        "grade": grade,
        "glaucoma": "glaucoma" if "glaucoma" in words else None if "suspected glaucoma" in words else "normal",
    }


def idrid(folder: Path) -> pd.DataFrame:
    """`oedema` is the risk of macular oedema: 0 with no hard exudates, 2 with some near the fovea."""
    rows = []
    for word, part in (("Training", "train"), ("Testing", "test")):
        files = images(folder, f"*{word} Set/IDRiD_[0-9][0-9][0-9].*")
        sheet = pd.read_csv(find(folder, f"*Grading_{word} Labels.csv")[0])
        for name, grade, oedema in sheet.iloc[:, :3].to_numpy():
            rows.append((files[name], f"{part}-{name}", GRADES[grade], oedema))
    table = pd.DataFrame(rows, columns=["image", "person", "label", "oedema"])
    return without_copies(table.assign(split=parts(table.person, table.person.str.startswith("test"))))


def deepdrid(folder: Path) -> pd.DataFrame:
    """With the graders' scores: `quality` (1 is good), and `clarity`, `field` and `artefact` out of ten.

    A few names give the wrong side, so the side is the one whose grade is filled in.
    """
    sheet = pd.concat(map(pd.read_csv, find(folder, "*.csv")), ignore_index=True)
    files, person = images(folder, "*_[lr][0-9].*"), sheet.patient_id.astype(str)
    table = pd.DataFrame(
        {
            "image": sheet.image_id.map(files),
            "person": person,
            "label": sheet.left_eye_DR_Level.fillna(sheet.right_eye_DR_Level).map(dict(enumerate(GRADES))),
            "side": sheet.left_eye_DR_Level.notna().map({True: "left", False: "right"}),
            "quality": sheet["Overall quality"],
            "clarity": sheet.Clarity,
            "field": sheet["Field definition"],
            "artefact": sheet.Artifact,
            "split": parts(person),
        }
    )
    table = table.dropna(subset=["image", "label"])
    return table.assign(disease=table.label.eq("none").map({True: "normal", False: "diabetic retinopathy"}))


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
    return table.assign(split=parts(table.person))
