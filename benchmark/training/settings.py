"""One record for each shipped task: where its labels come from, and how its profile is set."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from benchmark import data
from screening import tasks


@dataclass(frozen=True)
class Lesson:
    """Training labels for the `rows` (a pandas query) of a source. With several classes, it is a toss-up among them."""

    source: str
    rows: str
    classes: tuple[str, ...]
    weight: float = 1.0


@dataclass(frozen=True, kw_only=True)
class TaskSettings:
    sources: dict[str, str]  # on which it is calibrated and reported, each with its column of labels
    aim: float  # the sensitivity, by person, at which the threshold is set
    limits: str
    # With these, every site gives both outcomes, so that the site cannot stand in for the disease. The last one wins.
    lessons: tuple[Lesson, ...] = ()
    painted: str | None = None  # the class of a healthy image with painted lesions
    shrink: int | None = None  # for probes, whose encoders were never taught to ignore sharpness
    subgroups: dict[str, dict[str, str]] = field(default_factory=dict)  # source -> title -> pandas query


_BLEEDS = "keywords.str.contains('hypertensive|occlusion|wet|hemorrhage|maculopathy')"

TASKS = {
    "pneumonia": TaskSettings(
        sources={"kermany": "label", "rsna": "label"},
        aim=0.94,
        lessons=(
            Lesson("rsna", "label == 'other'", ("normal", "pneumonia"), 0.5),
            Lesson("nih", "label == 'normal'", ("normal",), 0.4),
            Lesson("nih", "label == 'pneumonia'", ("pneumonia",)),
            Lesson("shenzhen", "label == 'normal'", ("normal",), 0.5),
            Lesson("shenzhen", "label == 'tuberculosis'", ("normal", "pneumonia"), 0.2),
            Lesson("sakha", "label == 'normal'", ("normal",), 0.3),
        ),
        # The children's films are blurred copies. At this size, a full-size original looks like its copy.
        shrink=112,
        subgroups={
            "rsna": {"against normal films": "label != 'other'", "AP view": "view == 'AP'", "PA view": "view == 'PA'"}
        },
        limits="Adult labels mark lung opacity, not confirmed pneumonia, and many films with other abnormalities are "
        "referred.",
    ),
    "tuberculosis": TaskSettings(
        sources={"shenzhen": "label", "sakha": "label"},
        aim=0.85,
        lessons=(
            Lesson("rsna", "label == 'normal'", ("normal",)),
            Lesson("rsna", "label == 'pneumonia'", ("tuberculosis",), 0.7),
            Lesson("nih", "label == 'normal'", ("normal",), 0.4),
            Lesson("nih", "keywords.str.contains('Infiltrate|Pneumonia|Mass|Nodule|Effusion')", ("tuberculosis",), 0.7),
        ),
        painted="tuberculosis",
        limits='It was also taught that other lung opacities are positive, so a referral means "abnormal film: test '
        'for TB", not a diagnosis. The people without TB in its figures had no other lung disease.',
    ),
    "diabetic-retinopathy": TaskSettings(
        sources={"odir": "grade", "idrid": "label", "deepdrid": "label"},
        aim=0.95,
        lessons=(
            Lesson("odir", f"grade == 'none' and {_BLEEDS}", ("none",), 0.25),
            Lesson("refuge", "label.notna()", ("none",), 0.7),
        ),
        painted="moderate",
        subgroups={"odir": {"against normal eyes": "positive or keywords == 'normal fundus'"}},
        limits="It does not grade macular oedema. Grades are far less reliable than the referral decision.",
    ),
    "glaucoma": TaskSettings(
        sources={"refuge": "label", "odir": "glaucoma"},
        aim=0.88,
        lessons=(
            Lesson("acrima", "label == 'normal'", ("normal",)),
            Lesson("acrima", "label == 'glaucoma'", ("glaucoma",)),
            Lesson("odir", "keywords.str.contains('suspected glaucoma')", ("glaucoma",), 0.6),
        ),
        subgroups={"odir": {"against normal eyes": "positive or keywords == 'normal fundus'"}},
        limits="It sees only the optic disc and the retina around it.",
    ),
    "eye-disease": TaskSettings(
        sources={"odir": "label", "deepdrid": "disease"},
        aim=0.9,
        lessons=(
            Lesson("idrid", "label == 'none'", ("normal",), 0.5),
            Lesson("idrid", "label != 'none'", ("diabetic retinopathy",)),
            Lesson("deepdrid", "label == 'none'", ("normal",), 0.4),
            Lesson("deepdrid", "label != 'none'", ("diabetic retinopathy",), 0.7),
            Lesson("deepdrid", "clarity <= 4", ("normal",), 0),  # the haze may be a cataract
            Lesson("refuge", "label == 'normal'", ("normal",), 0.4),
            Lesson("refuge", "label == 'glaucoma'", ("other",), 0.5),
        ),
        painted="diabetic retinopathy",
        limits='"Other" covers only the conditions in ODIR\'s sample, and many healthy eyes are referred. '
        "DeepDRiD's eyes were graded only for retinopathy, so its negatives may have other diseases.",
    ),
}


def labelled(root: Path, task: str) -> pd.DataFrame:
    """Everyone in a task's own sources who can be reported on, with `positive`. Other diseases count as negative."""
    sources = {source: data.load(root, source) for source in TASKS[task].sources}
    tables = [table.assign(label=table[TASKS[task].sources[source]]) for source, table in sources.items()]
    table = pd.concat(tables, ignore_index=True).dropna(subset="label").query("fair")
    return table.assign(positive=table.label.isin(tasks.load(task).referable)).reset_index(drop=True)
