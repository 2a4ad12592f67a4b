"""The fundus study's protocol: zero-shot prompts, and probes on a share of the labels, over five folds."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from benchmark.studies import statistics
from benchmark.studies.comparisons import ENSEMBLE, compare
from benchmark.studies.record import Cell, Run, Score, filled, zero_shot
from benchmark.studies.statistics import Metric, Predictions
from benchmark.studies.stratified import split
from screening.calibration import fit
from screening.models.encoder import Encoder
from screening.tasks import Task

FOLDS = 5
BUDGETS = (5, 10, 20, 100)
ZERO_SHOT = "zero-shot"
PROBES = {f"probe {budget}%": budget for budget in BUDGETS}
ALL_LABELS = list(PROBES)[-1]

# For each fold, every image's logits from a model that saw neither that fold nor, for `tuning`, the next.
Logits = np.ndarray  # (fold, image, class)


@dataclass(frozen=True)
class Outputs:
    test: Logits
    tuning: Logits


@dataclass(frozen=True)
class StudySet:
    """`classes` gives, for each label of the table, the task's classes that it stands for."""

    name: str
    task: Task
    table: pd.DataFrame
    classes: dict[str, tuple[str, ...]]

    @cached_property
    def labels(self) -> np.ndarray:
        return self.table.label.map(list(self.classes).index).to_numpy()

    @cached_property
    def folds(self) -> np.ndarray:
        return split(self.table, dict.fromkeys(map(str, range(FOLDS)), 1.0)).astype(int).to_numpy()

    def tuning(self, fold: int) -> np.ndarray:
        """The next fold, which sets this one's temperature and threshold."""
        return self.folds == (fold + 1) % FOLDS

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The first is the one that models are compared on."""
        if len(self.classes) == 2:
            return statistics.auroc, statistics.macro_f1, statistics.sensitivity_at_90_specificity
        return statistics.macro_f1, statistics.auroc

    def labelled_share(self, fold: int, budget: int) -> np.ndarray:
        """The same images for every model: `budget` percent of each class of the training folds, and at least one.

        The next fold sets the temperature, so it is drawn on last.
        """
        order = np.random.default_rng(fold).permutation(len(self.labels))
        order = order[np.argsort(self.tuning(fold)[order], kind="stable")]
        order = order[self.folds[order] != fold]
        by_class = (order[self.labels[order] == label] for label in range(len(self.classes)))
        return np.concatenate([rows[: max(round(len(rows) * budget / 100), 1)] for rows in by_class])

    def probed(self, pooled: np.ndarray, budget: int) -> Outputs:
        def logits(rows: np.ndarray) -> np.ndarray:
            return fit.probe(pooled[rows], self.labels[rows], len(self.classes)).logits(pooled)

        test, tuning = [], []
        for fold in range(FOLDS):
            rows = self.labelled_share(fold, budget)
            test.append(logits(rows))
            tunes = self.tuning(fold)[rows]
            tuning.append(logits(rows[~tunes]) if tunes.any() else test[-1])
        return Outputs(np.array(test), np.array(tuning))

    def prompted(self, encoder: Encoder, projected: np.ndarray, level: str) -> Outputs:
        logits = zero_shot(encoder, self.task, level).logits(projected)
        columns = [logsumexp(logits[:, np.isin(self.task.classes, group)], 1) for group in self.classes.values()]
        every_fold = np.array([np.stack(columns, 1)] * FOLDS)
        return Outputs(every_fold, every_fold)


@dataclass
class Table:
    """One set's results, as they are added model by model."""

    run: Run
    study: StudySet
    tuned_f1: bool = False  # also give the chest study's F1 at a tuned threshold
    scores: dict[str, list[Score]] = field(default_factory=lambda: defaultdict(list))  # by contest
    _members: dict[str, list[tuple[Cell, dict[str, Outputs]]]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        study, used = self.study, {}
        for fold in range(FOLDS):
            used[f"fold_{fold}"] = role = np.full(len(study.labels), "test", object)
            for budget in reversed(BUDGETS):
                role[study.labelled_share(fold, budget)] = f"from {budget}%"
        self.run.save_split(study.name, study.table, split=[f"fold {fold}" for fold in study.folds], **used)

    def add_encoder(self, encoder: Encoder, features: np.ndarray, *, pretrained: bool) -> None:
        study = self.study
        found, methods = filled(features), {}
        if encoder.spec.zero_shot and study.task.prompts:
            with self.run.attempt(f"{encoder.spec.name} zero-shot"):
                projected = encoder.part(found, "projected")
                methods[ZERO_SHOT] = {level: study.prompted(encoder, projected, level) for level in study.task.prompts}
        for method, budget in PROBES.items():
            methods[method] = {"": study.probed(encoder.part(found, "pooled"), budget)}
        for method, runs in methods.items():
            cell = Cell(study.name, encoder.spec.name, method, pretrained)
            self._members[method].append((cell, runs))
            self.add(cell, runs)

    def finish(self) -> None:
        """Add the ensemble of the encoders, and compare all the models."""
        for method, members in self._members.items():
            if len(members) > 1:
                cells, runs = zip(*members, strict=True)
                mean = {
                    name: Outputs(*np.mean([(run[name].test, run[name].tuning) for run in runs], 0)) for name in runs[0]
                }
                self.add(Cell(self.study.name, ENSEMBLE, method, any(cell.pretrained for cell in cells)), mean)
        for contest, rivals in self.scores.items():
            compare(self.run, contest, rivals)

    def add(self, cell: Cell, runs: dict[str, Outputs], contest: str = "") -> None:
        """`runs` are prompt levels. The cell is compared with those of its `contest`, by default its own method."""
        run, study, metric = self.run, self.study, self.study.metrics[0]
        before = {name: self._predictions(outputs) for name, outputs in runs.items()}
        after = {name: self._predictions(outputs, scaled=True) for name, outputs in runs.items()}
        score = run.measure(cell, study.metrics, list(before.values()), study.table.person)[metric.__name__]
        run.save_predictions(cell, study.table, list(study.classes), before)
        for when, found, curves in (("before", before, run.curves), ("after", after, run.scaled_curves)):
            ece, auce = np.mean([statistics.calibration_errors(one) for one in found.values()], 0)
            run.note(cell, f"ece_{when}", ece)
            run.note(cell, f"auce_{when}", auce)
            if PROBES.get(cell.method, 20) == 20:
                curves[study.name][f"{cell.model} {cell.method}"] = next(iter(found.values()))
        if self.tuned_f1:
            tuned = [self._tuned(outputs) for outputs in runs.values()]
            run.measure(cell, [statistics.f1], list(before.values()), study.table.person)
            run.measure(cell, [statistics.f1_tuned], tuned, study.table.person)
        for level, found_at_level in before.items():
            if level:
                value = float(metric(np.ones(len(study.labels)), found_at_level))
                run.note(replace(cell, method=f"{cell.method} {level}"), metric.__name__, value)
        with np.errstate(invalid="ignore"):
            weights = (study.folds == np.arange(FOLDS)[:, None]).astype(float)
            by_fold = np.mean([metric(weights, one) for one in before.values()], 0)
        self.scores[contest or cell.method].append(replace(score, by_fold=by_fold))

    def _predictions(self, outputs: Outputs, *, scaled: bool = False) -> Predictions:
        study = self.study
        logits = outputs.test[study.folds, np.arange(len(study.folds))]
        if scaled:
            rows = map(study.tuning, range(FOLDS))
            found = [fit.temperature(o[own], study.labels[own]) for o, own in zip(outputs.tuning, rows, strict=True)]
            logits = logits / np.array(found)[study.folds, None]
        return Predictions(study.labels, softmax(logits, 1), logits.argmax(1))

    def _tuned(self, outputs: Outputs) -> Predictions:
        study, found = self.study, self._predictions(outputs)
        cuts = [
            statistics.best_on_grid(study.labels[study.tuning(fold)], softmax(logits[study.tuning(fold)], 1))
            for fold, logits in enumerate(outputs.tuning)
        ]
        return found.at(np.array(cuts)[study.folds])
