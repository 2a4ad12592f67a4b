"""The real images that the gates learn from, with what is known about each."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from benchmark import data
from benchmark.data.files import picture
from benchmark.gates import anatomy
from benchmark.gates.anatomy import Labelled
from screening.core.records import Kind
from screening.models.prepare import FIELD_SIDE, Views
from screening.pipeline.gate.network import gate_view

SIDE = 256
SPOT = 20  # the radius that is painted around the disc and the fovea: about one disc diameter
SHARES: dict[Kind, dict[str, float]] = {
    "chest": {"nih": 0.3, "rsna": 0.12, "kermany": 0.18, "sakha": 0.15, "pakistan": 0.25},
    "fundus": {"odir": 0.49, "deepdrid": 0.42, "idrid": 0.09},
}
HELD_OUT: dict[Kind, str] = {"chest": "shenzhen", "fundus": "refuge"}  # a site that the gate never learns from
_UNCLEAR_BY_CLARITY = {1: 1, 4: 0.95, 6: 0.2, 8: 0.02, 10: 0}


@dataclass(frozen=True)
class Original:
    case: Labelled  # a square of SIDE pixels
    grey: np.ndarray  # as the gate views it, with all its detail
    targets: dict[str, float] = field(default_factory=dict)  # where they are not zero; NaN where nobody knows


def images(root: Path, kind: Kind, part: str) -> pd.DataFrame:
    """With `ungradable`, which graders or a diagnosis of cloudy media say, and `good`, which nobody disputes."""
    table = pd.concat([data.load(root, source) for source in SHARES[kind]], ignore_index=True).query("split == @part")
    if kind == "chest":
        return table.assign(ungradable=False, good=True)
    ungradable = table.keywords.str.contains("cataract|media opacity", na=False) | (table.clarity <= 4)
    return table.assign(ungradable=ungradable, good=~ungradable & (table.quality != 0))


def chances(table: pd.DataFrame, kind: Kind) -> np.ndarray:
    """Each source gets its share, and the few ungradable photographs are drawn more often."""
    weights = table.source.map(SHARES[kind]) / table.groupby("source").source.transform("size")
    weights *= np.where(table.ungradable, 1.6, 1)
    return (weights / weights.sum()).to_numpy()


def original(row: pd.Series, kind: Kind) -> Original:
    view = gate_view(Views(picture(row.image)), kind).image
    case = anatomy.labelled(view.resize((SIDE, SIDE), Image.Resampling.LANCZOS), kind)
    view.thumbnail((FIELD_SIDE, FIELD_SIDE))
    targets = _film_targets(case) if kind == "chest" else _eye_targets(row, case)
    return Original(case, np.asarray(view.convert("L")), targets)


def _film_targets(case: Labelled) -> dict[str, float]:
    """Some real films are themselves cut off or blacked out. They teach nothing about that fault."""
    lungs, targets = case.organ, dict.fromkeys(("left", "disc", "macula"), np.nan)
    if max(lungs[0].mean(), lungs[-1].mean(), lungs[:, 0].mean() / 2, lungs[:, -1].mean() / 2) > 0.28:
        targets["cut_off"] = np.nan
    if np.mean((case.image[lungs] < 4) | (case.image[lungs] > 251)) > 0.12:
        targets["tone"] = np.nan
    return targets


def _eye_targets(row: pd.Series, case: Labelled) -> dict[str, float]:
    """Also paints the disc and the macula on the masks."""
    if row.ungradable:
        return {"unclear": 0.97} | dict.fromkeys(("tone", "left", "disc", "macula"), np.nan)
    targets = {"unclear": _UNCLEAR_BY_CLARITY.get(row.clarity, 0.02) * (2 if row.quality == 0 else 0.5)}
    disc, side = anatomy.find_disc(Image.fromarray(case.image)), row.side
    if pd.isna(side) and disc is not None and abs(disc[0] - 0.5) > 0.15:  # a set whose fields all centre on the macula
        side = "left" if disc[0] < 0.5 else "right"
    targets["left"] = {"left": 1, "right": 0}.get(side, np.nan)
    if disc is None or pd.isna(side):
        return targets | dict.fromkeys(("disc", "macula"), np.nan)
    for plane, place in ((anatomy.DISC, disc), (anatomy.MACULA, anatomy.find_fovea(case, disc, side))):
        spot = cv2.circle(np.zeros((SIDE, SIDE), np.uint8), np.int32(place * SIDE).tolist(), SPOT, 255, -1)
        case.masks[..., plane] = spot
    return targets
