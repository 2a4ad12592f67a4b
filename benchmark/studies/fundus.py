"""The fundus study: its sets, and the profiles that come of it."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmark import data
from benchmark.features import features
from benchmark.fitting import build_profile
from benchmark.studies.comparisons import ENSEMBLE
from benchmark.studies.folds import ALL_LABELS, PROBES, StudySet, Table
from benchmark.studies.record import Run, filled, indices, is_shipped, saw, zero_shot
from screening import tasks
from screening.calibration import fit
from screening.models.encoder import Encoder

SETS = {  # the source and the task
    "messidor": ("messidor", "diabetic-retinopathy"),
    "idrid": ("idrid", "diabetic-retinopathy"),
    "refuge": ("refuge", "glaucoma"),
    "odir-200x3": ("odir", "eye-disease"),
    "odir-flair": ("odir", None),
}


def study_set(run: Run, name: str) -> StudySet:
    source, task_name = SETS[name]
    table = data.load(run.data, source)
    task = tasks.load(task_name) if task_name else tasks.from_file(Path(__file__).with_name(f"{name}.toml"))
    if name == "odir-flair":
        myopia, cataract = table.keywords.str.contains("myop"), table.keywords.str.contains("cataract")
        table = table.assign(
            label=np.select([myopia & ~cataract, cataract & ~myopia], ["myopia", "cataract"], table.label)
        )
    if source == "odir":
        shuffled = table.sample(frac=1, random_state=0)
        table = shuffled[shuffled.label.isin(task.classes)].groupby("label").head(200)
    table = run.sample(table)
    present = [label for label in task.classes if label in set(table.label)]  # MESSIDOR has four of the five grades
    return StudySet(name, task, table, {label: (label,) for label in present})


def run_study(run: Run) -> None:
    tables = []
    for name in SETS:
        with run.attempt(name):
            tables.append(Table(run, study_set(run, name)))
    if not tables:
        return
    of_our_tasks = [table for table in tables if SETS[table.study.name][1]]
    by_task = {table.study.task.name: table.study for table in of_our_tasks}
    for encoder in run.encoders([study.task for study in by_task.values()]):
        for table in tables:
            table.add_encoder(
                encoder,
                features(encoder, table.study.table.image),
                pretrained=saw(encoder.spec, SETS[table.study.name][0]),
            )
        if not is_shipped(encoder.spec):  # which has its profiles, and has met these images
            for study in by_task.values():
                with run.attempt(f"the {encoder.spec.name} profiles for {study.task.name}"):
                    keep_profiles(run, study, encoder)
    for table in tables:
        table.finish()
    _rank(run, of_our_tasks)


def keep_profiles(run: Run, study: StudySet, encoder: Encoder) -> None:
    train = study.table[study.table.split == "train"]
    pooled = encoder.part(filled(features(encoder, train.image)), "pooled")
    head = fit.probe(pooled, indices(train, study.task), len(study.task.classes))
    run.keep(build_profile(encoder, study.task, "probe", head, study.table))
    if encoder.spec.zero_shot:
        run.keep(build_profile(encoder, study.task, "zero-shot", zero_shot(encoder, study.task), study.table))


def _rank(run: Run, tables: list[Table]) -> None:
    """Each encoder's average rank over the study's sets and shares of labels."""
    ranks: list[tuple[str, float]] = []
    for table in tables:
        for method in PROBES.keys() - {ALL_LABELS}:
            rivals = [score for score in table.scores[method] if score.cell.model != ENSEMBLE]
            ranks += zip(
                [score.cell.model for score in rivals], stats.rankdata([-s.value for s in rivals]), strict=True
            )
    for model, rank in pd.DataFrame(ranks, columns=["model", "rank"]).groupby("model")["rank"].mean().items():
        run.add("all", str(model), "probe 5% to 20%", "average_rank", rank)
