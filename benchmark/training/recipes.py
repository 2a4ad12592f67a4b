"""What each shipped encoder learns from. Vary a recipe here, then run `screening-benchmark profiles --retrain`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmark import data
from benchmark.training.networks import EFFICIENTNET, MOBILENET
from screening.models.prepare import Preparation


@dataclass(frozen=True)
class Recipe:
    name: str
    preparation: Preparation
    tasks: tuple[str, ...]
    shares: dict[str, float]  # of the training draws, by source
    late: str  # this source joins late, so the network as it stood before can be judged on an unseen site
    steps: int
    early_share: float = 0.35  # of the steps, taken without the late source
    painted: float = 0  # the share of healthy images given painted lesions, at first
    batch: int = 16
    rate: float = 1e-3
    frozen: int = 3  # stages, counting the stem; the first block of the next is frozen too
    backbone: str = MOBILENET
    rewind: float = 0  # the share of the way back to the ImageNet weights that the result is moved


def _preparation(region: str, size: int, channels: int) -> Preparation:
    return Preparation.model_validate({"region": region, "size": size, "mean": [0] * channels, "std": [1] * channels})


RECIPES = (
    Recipe(
        "chest",
        _preparation("lungs", 256, 1),
        ("pneumonia", "tuberculosis"),
        {"kermany": 0.30, "rsna": 0.30, "shenzhen": 0.40},
        late="shenzhen",
        steps=2800,
        early_share=0.25,
        painted=0.5,
    ),
    Recipe(
        "retina",
        _preparation("field", 448, 3),
        ("diabetic-retinopathy", "eye-disease"),
        {"odir": 0.72, "idrid": 0.23, "refuge": 0.05},
        late="idrid",
        steps=6000,
        batch=12,
        painted=0.5,
    ),
    Recipe(
        "disc",
        _preparation("disc", 192, 3),
        ("glaucoma",),
        {"odir": 0.6, "refuge": 0.4},
        late="refuge",
        steps=3000,
        early_share=0.3,
        backbone=EFFICIENTNET,
        rewind=0.3,
    ),
)

# The sources and label column on which a task is calibrated and reported.
EVIDENCE = {
    "pneumonia": {"kermany": "label", "rsna": "label"},
    "tuberculosis": {"shenzhen": "label"},
    "diabetic-retinopathy": {"odir": "grade", "idrid": "label"},
    "glaucoma": {"refuge": "label", "odir": "glaucoma"},
    "eye-disease": {"odir": "label"},
}

# The sensitivity at which each threshold is set, on validation cases and their shifted copies. The chest tasks aim
# above their targets, since few validation cases stand behind them; TB, with a single source, aims highest.
# Retinopathy's aim leaves 85% of each source's healthy validation eyes cleared.
AIMS = {"pneumonia": 0.93, "tuberculosis": 0.97, "diabetic-retinopathy": 0.90, "glaucoma": 0.85, "eye-disease": 0.85}

# The children's films that these networks learnt from are blurred copies. At this size of lung crop, a full-size
# original looks like its copy, and the validation AUROC is unchanged.
SHRINK = {"pneumonia": 112}

# Further training labels: (task, source, the source's label) -> (the class it stands for, its weight).
# With these, every site gives both outcomes, so that the site cannot stand in for the disease.
BORROWED = {
    ("tuberculosis", "rsna", "normal"): ("normal", 1.0),
    ("tuberculosis", "rsna", "pneumonia"): ("tuberculosis", 1.0),
    ("tuberculosis", "rsna", "other"): ("tuberculosis", 0.5),
    ("pneumonia", "shenzhen", "normal"): ("normal", 0.5),
    ("pneumonia", "shenzhen", "tuberculosis"): ("pneumonia", 0.2),
    ("eye-disease", "idrid", "none"): ("normal", 0.5),
    **{("eye-disease", "idrid", grade): ("diabetic retinopathy", 1.0) for grade in data.fundus.GRADES[1:]},
    ("eye-disease", "refuge", "normal"): ("normal", 0.3),
    ("eye-disease", "refuge", "glaucoma"): ("other", 0.5),
    ("diabetic-retinopathy", "refuge", "normal"): ("none", 0.5),
    ("diabetic-retinopathy", "refuge", "glaucoma"): ("none", 0.5),
}

# A painted image counts as the mildest referable class of these tasks, and not at all for the others.
PAINTED_AS_DISEASE = ("tuberculosis", "diabetic-retinopathy", "eye-disease")

# Findings learnt on the side from ODIR's keywords, which teach the retina encoder what "other" is made of.
FINDINGS = ("glaucoma", "hypertensive", "age-related|drusen", "cataract|opacity", "membrane", "myopi", "myelinated")


def labelled(root: Path, task: str, classes: tuple[str, ...]) -> pd.DataFrame:
    """Every image of a task's own sources that has one of its classes, named in `label`."""
    tables = [
        data.load(root, source).assign(label=lambda t, c=column: t[c]) for source, column in EVIDENCE[task].items()
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[table.label.isin(classes)].reset_index(drop=True)
