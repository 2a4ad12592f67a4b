"""Further measurements for the default profiles' cards, all on test parts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import f1_score

from benchmark import data
from benchmark.data.files import picture
from benchmark.shipping import whole_path
from screening.core.errors import ScreeningError
from screening.pipeline import overlay
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener

Checks = dict[str, float]
_OPACITIES = ("Infiltrate", "Pneumonia", "Mass", "Nodule")


def _heat_maps(screener: Screener, rows: pd.DataFrame) -> Iterator[tuple[pd.Series, np.ndarray, np.ndarray]]:
    """Each row with its heat on the picture, and where on the picture the model can put heat at all."""
    for _, row in rows.iterrows():
        scan = Scan.of(row.image)
        try:
            heat, box = screener.heat(scan)
        except ScreeningError:
            continue
        seen = np.zeros(scan.views.image.size[::-1], bool)
        left, top, right, bottom = np.round(box).clip(0).astype(int)
        seen[top:bottom, left:right] = True
        yield row, overlay.place(heat, box, scan.views.image.size), seen


def peak_in_box(root: Path, screener: Screener) -> Checks:
    rows, hits = data.load(root, "nih").query("split == 'test'"), []
    for row, heat, seen in _heat_maps(screener, rows[rows.keywords.str.contains("|".join(_OPACITIES))]):
        inside = np.zeros_like(seen)
        for box in (box for finding, box in row.boxes.items() if finding in _OPACITIES):
            left, top, right, bottom = np.round(np.multiply(box, seen.shape[::-1] * 2)).astype(int)
            inside[top:bottom, left:right] = True
        hits.append((inside.flat[heat.argmax()], inside[seen].mean()))
    found, chance = np.mean(hits, 0).tolist()
    return {f"Heat's peak inside NIH's box, {len(hits)} films with an opacity": found, "The same by chance": chance}


def heat_on_disc(root: Path, screener: Screener) -> Checks:
    shares = []
    for row, heat, seen in _heat_maps(
        screener, data.load(root, "refuge").query("split == 'test' and label != 'normal'")
    ):
        inside = (
            np.asarray(Image.open(row["mask"]).convert("L").resize(seen.shape[::-1], Image.Resampling.NEAREST)) < 200
        )
        shares.append((heat[inside].sum() / heat.sum(), inside[seen].mean()))
    found, chance = np.mean(shares, 0).tolist()
    return {"Share of the heat on the optic disc (REFUGE glaucoma)": found, "The same by chance": chance}


def other_abnormalities(root: Path, screener: Screener) -> Checks:
    films = whole_path.screened(screener, data.load(root, "rsna").query("split == 'test'"))
    referred = films.result.map(lambda result: result.decision == "refer").groupby(films.label)
    words = {"normal": "normal films", "pneumonia": "films with an opacity", "other": "films with other abnormalities"}
    return {f"Share referred of RSNA's {len(own)} {words[str(label)]}": own.mean() for label, own in referred}


def kinds_of_disease(root: Path, screener: Screener) -> Checks:
    eyes = whole_path.screened(screener, data.load(root, "odir").query("split == 'test'"))
    cleared = eyes.result[eyes.keywords.str.contains("cataract")].map(lambda result: result.decision == "no_referral")
    assessed = eyes[eyes.result.map(lambda result: result.probability is not None)]
    likeliest = [max(result.class_probabilities, key=result.class_probabilities.get) for result in assessed.result]
    return {
        "Macro-F1 of the likeliest class, by eye (ODIR)": f1_score(assessed.label, likeliest, average="macro"),
        f"Share cleared of ODIR's {len(cleared)} eyes with cataract": cleared.mean(),
    }


def healthy_referred(root: Path, screeners: list[Screener]) -> Checks:
    eyes = data.load(root, "odir").query("split == 'test' and label == 'normal'")
    eyes = eyes[eyes.person.duplicated(keep=False)].assign(positive=False)
    referred = pd.concat([whole_path.people(s, whole_path.screened(s, eyes)).referred for s in screeners], axis=1)
    tasks = " or ".join(screener.profile.task.title.lower() for screener in screeners)
    return {
        f"Share referred for {tasks}, of ODIR's {len(referred)} people with two normal eyes": referred.any(
            axis=1
        ).mean()
    }


def originals(root: Path, screener: Screener) -> Checks:
    """Full-size files against their reduced copies. IDRiD repeats its names, so the nearer picture is the copy."""

    def thumbnail(path: Path) -> np.ndarray:
        return np.asarray(picture(path).convert("L").resize((32, 32)), float)

    kind, gaps = screener.profile.task.kind, []
    copies = pd.concat(data.load(root, source) for source in (("kermany", "rsna") if kind == "chest" else ("idrid",)))
    for original in sorted((root / "originals" / kind).glob("*")):
        if named := [copy for copy in copies.image if copy.stem == original.stem]:
            copy = min(named, key=lambda copy: np.abs(thumbnail(copy) - thumbnail(original)).mean())
            one, other = (screener.score(path).probability for path in (original, copy))
            if one is not None and other is not None:
                gaps.append(abs(one - other))
    if not gaps:
        return {}
    change = f"change in score between {len(gaps)} full-size originals and their reduced copies"
    return {f"Mean {change}": float(np.mean(gaps)), f"Largest {change}": max(gaps)}


BY_TASK = {
    "pneumonia": (peak_in_box, originals),
    "tuberculosis": (peak_in_box, other_abnormalities, originals),
    "diabetic-retinopathy": (originals,),
    "glaucoma": (heat_on_disc, originals),
    "eye-disease": (kinds_of_disease, originals),
}
