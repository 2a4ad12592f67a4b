"""The chest study: a small CNN against zero-shot models, at argmax and at the F1-best threshold."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from benchmark import data
from benchmark.features import features
from benchmark.fitting import build_profile
from benchmark.studies import cnn, panels, statistics
from benchmark.studies.comparisons import ENSEMBLE, compare
from benchmark.studies.record import CNN, Cell, Run, Score, indices, is_shipped, saw, zero_shot
from benchmark.studies.statistics import Predictions
from benchmark.studies.stratified import split
from screening import tasks
from screening.calibration import fit, thresholds
from screening.calibration.scorer import Scorer
from screening.models.encoder import Encoder
from screening.profiles import transfer
from screening.profiles.evidence import OperatingPoint
from screening.profiles.profile import Method
from screening.profiles.scoring import Head

METRICS = (statistics.accuracy, statistics.f1, statistics.auroc, statistics.sensitivity, statistics.specificity)
SETS = {"pneumoniamnist": ("pneumonia", 12), "shenzhen": ("tuberculosis", 60)}  # the task, and the CNN's epochs
SEEDS = 3
PROBE_IMAGES = 400
Outputs = tuple[np.ndarray, np.ndarray]  # the logits of the validation and the test images


@dataclass(frozen=True)
class StudySet:
    name: str
    task: tasks.Task
    whole: pd.DataFrame  # for the CNN
    table: pd.DataFrame  # for the large encoders, with the training part cut down
    shrink: int | None

    def part(self, name: str) -> pd.DataFrame:
        return self.table[self.table.split == name]


def study_set(run: Run, name: str) -> StudySet:
    whole = data.load(run.data, name)
    if name == "shenzhen":
        whole = whole.assign(split=split(whole, {"train": 0.6, "validation": 0.1, "test": 0.3}))
    whole = whole.assign(row=whole.index)
    unused = whole[whole.split == "train"].sample(frac=1, random_state=0).index[PROBE_IMAGES:]
    table = run.sample(whole.drop(unused))
    whole = whole[(whole.split == "train") | whole.row.isin(table.row)]  # every model meets the same test images
    shrink = len(whole.image.iloc[0]) if name == "pneumoniamnist" else None
    return StudySet(name, tasks.load(SETS[name][0]), whole, table, shrink)


def run_study(run: Run) -> None:
    tables = []
    for name in SETS:
        with run.attempt(name):
            tables.append(_Table(run, study_set(run, name)))
    if not tables:
        return
    if run.with_cnn:
        for table in tables:
            with run.attempt(CNN):
                table.add_cnn()
    for encoder in run.encoders([table.study.task for table in tables]):
        for table in tables:
            with run.attempt(f"{encoder.spec.name} on {table.study.name}"):
                table.add_encoder(encoder)
    for table in tables:
        table.finish()


def heads(encoder: Encoder, study: StudySet) -> dict[Method, Head]:
    train = study.part("train")
    pooled = encoder.part(features(encoder, train.image, shrink=study.shrink), "pooled")
    found: dict[Method, Head] = {"zero-shot": zero_shot(encoder, study.task)} if encoder.spec.zero_shot else {}
    return found | {"probe": fit.probe(pooled, indices(train, study.task), 2)}


def trained_cnn(run: Run, study: StudySet, seed: int) -> tuple[Encoder, Head]:
    return cnn.trained(run, study.whole, study.task, epochs=SETS[study.name][1], seed=seed, shrink=study.shrink)


@dataclass
class _Table:
    """One set's results, as they are added model by model."""

    run: Run
    study: StudySet
    scores: dict[str, list[Score]] = field(default_factory=lambda: defaultdict(list))  # by contest
    members: dict[str, list[tuple[Cell, Outputs]]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        study, whole = self.study, self.study.whole
        self.run.save_split(study.name, whole, split=whole.split, probes_use=whole.row.isin(study.table.row))

    def add_cnn(self) -> None:
        run, study = self.run, self.study
        networks = [trained_cnn(run, study, seed) for seed in range(1 if run.quick else SEEDS)]
        scorers = [Scorer(encoder, study.task, "cnn", head, shrink=study.shrink) for encoder, head in networks]
        self._add(Cell(study.name, CNN, "cnn"), list(map(self._outputs, scorers)))
        self._explain(CNN, scorers[0])
        transfer.write_encoder(scorers[0].encoder.spec, run.out / "encoders")
        self._keep(scorers[0], study.whole)

    def add_encoder(self, encoder: Encoder) -> None:
        study, spec = self.study, encoder.spec
        pretrained = saw(spec, study.name) or (study.name == "pneumoniamnist" and saw(spec, "kermany"))
        for method, head in heads(encoder, study).items():
            scorer = Scorer(encoder, study.task, method, head, shrink=study.shrink)
            cell, outputs = Cell(study.name, spec.name, method, pretrained), self._outputs(scorer)
            self._add(cell, [outputs])
            self.members[method].append((cell, outputs))
            self._explain(f"{spec.name} {method}", scorer)
            if not is_shipped(spec):  # which has its profiles, and has met these images
                self._keep(scorer, study.table)

    def finish(self) -> None:
        for method, members in self.members.items():
            if len(members) > 1:
                cells, outputs = zip(*members, strict=True)
                tuning, test = (np.mean(logits, 0) for logits in zip(*outputs, strict=True))
                self._add(Cell(self.study.name, ENSEMBLE, method, any(c.pretrained for c in cells)), [(tuning, test)])
        for contest, rivals in self.scores.items():
            compare(self.run, contest, rivals)

    def _outputs(self, scorer: Scorer) -> Outputs:
        tuning, test = (
            scorer.logits(features(scorer.encoder, self.study.part(part).image, shrink=scorer.shrink))
            for part in ("validation", "test")
        )
        return tuning, test

    def _add(self, cell: Cell, seeds: list[Outputs]) -> None:
        run, study, test = self.run, self.study, self.study.part("test")
        known, labels = indices(study.part("validation"), study.task), indices(test, study.task)
        at_argmax = [Predictions(labels, softmax(logits, 1), logits.argmax(1)) for _, logits in seeds]
        best_f1 = OperatingPoint(rule="f1")
        rules = {
            "argmax": [0.5] * len(seeds),
            "F1 on the grid": [statistics.best_on_grid(known, softmax(tuning, 1)) for tuning, _ in seeds],
            "F1 on observed scores": [
                expit(thresholds.threshold(known == 1, tuning[:, 1] - tuning[:, 0], best_f1)) for tuning, _ in seeds
            ],
        }
        name, scores = CNN if cell.model == CNN else f"{cell.model} {cell.method}", {}
        for rule, cuts in rules.items():
            row = replace(cell, method=f"{cell.method}, {rule}")
            runs = [found.at(cut) for found, cut in zip(at_argmax, cuts, strict=True)]
            scores[rule] = run.measure(row, METRICS, runs, test.person)
            run.note(row, "threshold", float(np.mean(cuts)))
            run.save_predictions(row, test, study.task.classes, {f"seed {n}": found for n, found in enumerate(runs)})
        self.scores["auroc"].append(replace(scores["argmax"]["auroc"], name=name, cell=cell))
        self.scores["f1 on the grid"].append(replace(scores["F1 on the grid"]["f1"], name=name, cell=cell))
        run.curves[study.name][name] = at_argmax[0]
        if cell.method != "probe":
            caption = f"Sample test images, with the probability of disease from {name}"
            run.pictures[study.name][caption] = panels.samples(test, at_argmax[0])

    def _explain(self, name: str, scorer: Scorer) -> None:
        panels.add_heat_maps(self.run, self.study.name, name, scorer, self.study.part("test"))

    def _keep(self, scorer: Scorer, table: pd.DataFrame) -> None:
        with self.run.attempt(f"the {scorer.encoder.spec.name} {scorer.method} profile for {scorer.task.name}"):
            self.run.keep(
                build_profile(scorer.encoder, scorer.task, scorer.method, scorer.head, table, shrink=scorer.shrink)
            )
