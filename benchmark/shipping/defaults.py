"""The default profiles, with the further evidence that their cards carry."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import f1_score, roc_curve

from benchmark import data
from benchmark.data.files import picture
from benchmark.fitting import build_profile, credit, figures, scored, trained_head
from benchmark.shifts import SHIFTS
from benchmark.training.recipes import AIMS, BORROWED, EVIDENCE, SHRINK, Recipe, labelled
from screening.core.errors import CannotAssess
from screening.models.encoder import Encoder
from screening.models.prepare import Views
from screening.pipeline import overlay
from screening.profiles.evidence import Figures
from screening.profiles.profile import Profile
from screening.tasks import Task

_GENERAL = (
    "No prospective or independent validation. The row for a site left out is an earlier, less trained state of this "
    "network; simulated changes resemble those it was trained with, so they flatter it."
)
_LIMITS = {
    "tuberculosis": 'It was also taught that other lung opacities are positive, so a referral means "abnormal film: '
    'test for TB", not a diagnosis. The healthy people it was tested on had no other lung disease.',
    "pneumonia": "Adult labels mark lung opacity, not confirmed pneumonia. Films with other abnormalities were left "
    "out of the figures, and many will be referred. Its reduction of detail was chosen with three of the "
    "originals in view, so their agreement with their copies is optimistic.",
    "diabetic-retinopathy": "It does not grade macular oedema. Eyes with other diseases were left out of the figures. "
    "Grades are far less reliable than the referral decision.",
    "glaucoma": "It looks only at the optic disc. Eyes with other diseases were left out of the figures.",
    "eye-disease": '"Other" covers only the conditions in ODIR\'s sample, and many healthy eyes are referred.',
}


def default_profile(root: Path, recipe: Recipe, task: Task, encoder: Encoder, left_out: Figures | None) -> Profile:
    table = labelled(root, task.name, task.classes)
    profile = build_profile(
        encoder,
        task,
        "cnn",
        trained_head(encoder, task),
        table,
        shrink=SHRINK.get(task.name),
        aim=AIMS[task.name],
        limits=(_LIMITS[task.name], _GENERAL),
    )
    test = table[table.split == "test"]
    plain = scored(profile, encoder, test)
    shifted = pd.concat(
        scored(profile, encoder, test.iloc[turn :: len(SHIFTS)], shift) for turn, shift in enumerate(SHIFTS)
    )
    groups = {f"RSNA, {view} view": rows for view, rows in plain.groupby("view")} if "view" in plain else {}
    if "mild" in task.classes:
        groups["ODIR, moderate or worse against normal"] = plain[(plain.source == "odir") & (plain.label != "mild")]
    found = [
        *profile.evidence.figures,
        *(figures(profile, "subgroup", name, rows) for name, rows in groups.items()),
        *(
            figures(profile, "shift", f"{data.SOURCES[source].title}, one of eight changes each", rows)
            for source, rows in shifted.groupby("source")
        ),
        *filter(None, [left_out]),
    ]
    checks = _heat_on_target(root, profile, encoder) | _originals(root, profile, encoder)
    if task.name == "eye-disease":
        checks["Macro-F1 of the likeliest class"] = f1_score(plain.label, plain.likeliest, average="macro")
    for source, rows in plain.groupby("source") if task.name == "glaucoma" else ():
        false, true, _ = roc_curve(rows.label == "glaucoma", rows.probability, drop_intermediate=False)
        checks[f"Sensitivity at 90% specificity, {data.SOURCES[source].title}"] = true[false <= 0.1].max()
    located = {"lungs": ["lung_masks"], "disc": ["refuge"]}.get(recipe.preparation.region, [])
    sources = tuple(dict.fromkeys([*map(credit, [*recipe.shares, *located]), *profile.evidence.data]))
    return profile.replaced(
        evidence=profile.evidence.model_copy(update={"figures": tuple(found), "checks": checks, "data": sources})
    )


def left_out_profile(root: Path, recipe: Recipe, task: Task, early: Encoder) -> tuple[Profile, Figures] | None:
    """A profile for the network as it was before its late source joined, and how it then does on that source."""
    if recipe.late not in EVIDENCE[task.name]:
        return None
    table = labelled(root, task.name, task.classes)
    late = table.source == recipe.late
    known, unseen = table[~late], table[late & (table.split == "test")]  # the other parts chose the recipes
    if known.empty:  # TB has one source, so the labels that it borrows stand in
        stand_in = data.load(root, "rsna")
        known = stand_in.assign(label=[BORROWED[task.name, "rsna", label][0] for label in stand_in.label])[
            stand_in.label != "other"
        ]
    profile = build_profile(early, task, "cnn", trained_head(early, task), known, aim=AIMS[task.name])
    return profile, figures(profile, "unseen", data.SOURCES[recipe.late].title, scored(profile, early, unseen))


def _heat_on_target(root: Path, profile: Profile, encoder: Encoder) -> dict[str, float]:
    """On diseased test images with a mask. Chance is the mask's share of what the model sees."""
    region = encoder.spec.preparation.region
    if region == "field":
        return {}
    rows = data.load(root, "lung_masks" if region == "lungs" else "refuge").query(
        "split == 'test' and label != 'normal'"
    )
    shares = []
    for image, mask in rows.dropna(subset="mask")[["image", "mask"]].values:
        views = Views(picture(image))
        try:
            encoded = encoder.encode(views, profile.shrink)
        except CannotAssess:
            continue
        heat, box = encoder.heat(encoded, profile.direction(encoded.features), "pooled"), encoded.view.box
        drawn = np.asarray(Image.open(mask).convert("L").resize(views.image.size, Image.Resampling.NEAREST))
        inside = drawn > 127 if region == "lungs" else drawn < 200
        if np.ptp(heat):
            placed = overlay.place(heat, box, views.image.size)
            shares.append((placed[inside].sum() / placed.sum(), inside.sum() / np.prod(np.subtract(box[2:], box[:2]))))
    place = "inside the lungs (Shenzhen TB films)" if region == "lungs" else "on the optic disc (REFUGE glaucoma)"
    return (
        dict(zip((f"Share of the heat {place}", "The same share by chance"), np.mean(shares, 0).tolist(), strict=True))
        if shares
        else {}
    )


def _originals(root: Path, profile: Profile, encoder: Encoder) -> dict[str, float]:
    """Full-size files against their reduced copies. IDRiD repeats its names, so the nearer picture is the copy."""

    def thumbnail(path: Path) -> np.ndarray:
        return np.asarray(picture(path).convert("L").resize((32, 32)), float)

    sources = {"pneumonia": ("kermany", "rsna"), "tuberculosis": ("rsna",)}.get(profile.task.name, ("idrid",))
    copies = pd.concat(data.load(root, source) for source in sources).image
    pairs = []
    for original in sorted((root / "originals" / profile.task.kind).glob("*")):
        if named := [copy for copy in copies if copy.stem == original.stem]:
            pairs += [original, min(named, key=lambda copy: np.abs(thumbnail(copy) - thumbnail(original)).mean())]
    if not pairs:
        return {}
    gaps = (
        scored(profile, encoder, pd.DataFrame({"image": pairs})).probability.groupby(lambda row: row // 2).agg(np.ptp)
    )
    return {
        f"{word} change in probability between {len(gaps)} full-size originals and their reduced copies": value
        for word, value in (("Mean", gaps.mean()), ("Largest", gaps.max()))
    }
