"""The chest study: a small CNN against zero-shot models, at argmax and at the F1-best threshold."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmark import data
from benchmark.data.files import digest as content
from benchmark.features import features
from benchmark.fitting import build_profile, trained_head
from benchmark.studies import panels, statistics
from benchmark.studies.record import Run, indices, log, zero_shot
from benchmark.studies.statistics import Predictions
from benchmark.studies.stratified import split
from screening import home, tasks
from screening.calibration import fit, thresholds
from screening.models import weights
from screening.models.catalogue import Spec
from screening.models.encoder import Encoder, digest
from screening.models.prepare import Preparation
from screening.profiles.evidence import OperatingPoint
from screening.profiles.profile import Method
from screening.profiles.scoring import Head

GRID = np.linspace(0.02, 0.98, 481)
METRICS = (statistics.accuracy, statistics.f1, statistics.auroc, statistics.sensitivity, statistics.specificity)
SETS = {"pneumoniamnist": ("pneumonia", 12), "shenzhen": ("tuberculosis", 60)}  # the task, and the CNN's epochs
SEEDS = 3
PROBE_IMAGES = 400


@dataclass(frozen=True)
class StudySet:
    name: str
    task: tasks.Task
    whole: pd.DataFrame  # for the CNN
    table: pd.DataFrame  # for the large encoders, with the training part cut down
    shrink: int | None

    @property
    def cnn_preparation(self) -> Preparation:
        return Preparation(region="whole", size=64, mean=(0,), std=(1,), interpolation="bilinear", shrink=self.shrink)


def study_set(run: Run, name: str) -> StudySet:
    whole = data.load(run.data, name)
    if name == "shenzhen":
        whole = whole.assign(split=split(whole, {"train": 0.6, "validation": 0.1, "test": 0.3}))
    unused = whole[whole.split == "train"].sample(frac=1, random_state=0).index[PROBE_IMAGES:]
    shrink = len(whole.image[0]) if name == "pneumoniamnist" else None
    return StudySet(name, tasks.load(SETS[name][0]), whole, run.sample(whole.drop(unused)), shrink)


def run_study(run: Run) -> None:
    sets = []
    for name in SETS:
        with run.attempt(name):
            sets.append(study_set(run, name))
    for study in sets if not run.models or "cnn" in run.models else ():
        cnns = [trained_cnn(run, study, seed) for seed in range(1 if run.quick else SEEDS)]
        _evaluate(run, study, study.whole, "cnn", "cnn", cnns)
        encoder = cnns[0][0]
        run.devices["cnn"] = encoder.device
        run.pictures[f"{study.name}: Grad-CAM of the CNN, healthy above and diseased below"] = panels.heat_maps(
            *cnns[0], study.whole, study.task
        )
        encoder.spec.save(run.out / "encoders")
        shutil.copyfile(encoder.spec.folder / encoder.spec.weights, run.out / "encoders" / encoder.spec.weights)
    for encoder in run.encoders("chest"):
        for study in sets:
            for method, head in heads(encoder, study).items():
                _evaluate(run, study, study.table, encoder.spec.name, method, [(encoder, head)])


def heads(encoder: Encoder, study: StudySet) -> dict[Method, Head]:
    train = study.table[study.table.split == "train"]
    pooled = encoder.part(features(encoder, train.image, shrink=study.shrink), "pooled")
    found: dict[Method, Head] = {"zero-shot": zero_shot(encoder, study.task)} if encoder.spec.zero_shot else {}
    return found | {"probe": fit.probe(pooled, indices(train, study.task), 2)}


def trained_cnn(run: Run, study: StudySet, seed: int) -> tuple[Encoder, Head]:
    """Trained once for each set, seed and recipe, and named after them."""
    how, epochs = study.cnn_preparation, SETS[study.name][1] // (4 if run.quick else 1)
    key = digest(study.whole.image.map(content).tolist(), study.whole.split.tolist(), how.model_dump(), epochs, seed)
    path = home.folder("cache") / f"study-{key[:16]}.onnx"
    if not path.exists():
        from benchmark.training.study_cnn import train_study_cnn

        log.info("Training the CNN on %s, seed %d", study.name, seed)
        train_study_cnn(study.whole, study.task, how, epochs, seed, weights.accelerator(run.device), path)
    spec = cnn_spec(study, f"study-{weights.checksum(path)[:6]}", path)
    encoder = Encoder(spec)  # ONNX Runtime picks its own device: it has no MPS
    return encoder, trained_head(encoder, study.task)


def cnn_spec(study: StudySet, name: str, path: Path) -> Spec:
    return Spec(
        name=name,
        title="The chest study's CNN",
        loader="onnx",
        kind="chest",
        licence="Apache-2.0, subject to the terms of its training data",
        weights=path.name,
        preparation=study.cnn_preparation,
        general=False,
        folder=path.parent,
    )


def _evaluate(
    run: Run, study: StudySet, table: pd.DataFrame, model: str, method: Method, fitted: list[tuple[Encoder, Head]]
) -> None:
    validation, test = (table[table.split == part] for part in ("validation", "test"))
    known, labels = indices(validation, study.task), indices(test, study.task)
    outcomes: dict[str, list[tuple[float, Predictions]]] = {
        "argmax": [],
        "F1 on the grid": [],
        "F1 on observed scores": [],
    }
    for encoder, head in fitted:
        tuning, logits = (
            head.logits(encoder.part(features(encoder, rows.image, shrink=study.shrink), head.feature))
            for rows in (validation, test)
        )
        scores = softmax(tuning, 1)
        on_grid = [
            statistics.f1(np.ones(len(known)), Predictions(known, scores, (scores[:, 1] >= cut) * 1)) for cut in GRID
        ]
        observed = thresholds.threshold(known == 1, tuning[:, 1] - tuning[:, 0], OperatingPoint(rule="f1"))
        probabilities = softmax(logits, 1)
        for rule, cut in zip(outcomes, (0.5, GRID[np.argmax(on_grid)], softmax([0, observed])[1]), strict=True):
            outcomes[rule].append((cut, Predictions(labels, probabilities, (probabilities[:, 1] >= cut) * 1)))
    for rule, found in outcomes.items():
        cuts, runs = zip(*found, strict=True)
        run.measure((study.name, model, f"{method}, {rule}"), METRICS, runs, test.person.to_numpy())
        run.add(study.name, model, f"{method}, {rule}", "threshold", float(np.mean(cuts)))
    first = outcomes["argmax"][0][1]
    run.curves[study.name][f"{model} {method}" if model != "cnn" else model] = first
    if method != "probe":
        run.pictures[f"{study.name}: sample test images, with the probability of disease from {model}"] = (
            panels.samples(test, first)
        )
    with run.attempt(f"the {model} {method} profile for {study.task.name}"):
        encoder, head = fitted[0]
        run.keep(build_profile(encoder, study.task, method, head, table, shrink=study.shrink))
