"""The fundus study: zero-shot prompts and probes on a share of the labels, over five folds."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

from benchmark import data
from benchmark.features import features
from benchmark.fitting import build_profile
from benchmark.studies import statistics
from benchmark.studies.record import Run, indices, zero_shot
from benchmark.studies.statistics import Metric, Predictions
from benchmark.studies.stratified import split
from screening import tasks
from screening.calibration import fit
from screening.models.encoder import Encoder

FOLDS = 5
BUDGETS = (5, 10, 20, 100)
SETS = {  # the source and the task
    "messidor": ("messidor", "diabetic-retinopathy"),
    "idrid": ("idrid", "diabetic-retinopathy"),
    "refuge": ("refuge", "glaucoma"),
    "odir-200x3": ("odir", "eye-disease"),
    "odir-flair": ("odir", None),
}


@dataclass(frozen=True)
class StudySet:
    name: str
    task: tasks.Task
    table: pd.DataFrame
    labels: np.ndarray
    folds: np.ndarray

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1  # MESSIDOR has four of the five grades

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The first is the one that models are compared on."""
        if self.classes == 2:
            return statistics.auroc, statistics.macro_f1, statistics.sensitivity_at_90_specificity
        return statistics.macro_f1, statistics.auroc


@dataclass(frozen=True)
class Cell:
    """One model's comparison metric for one set and method."""

    dataset: str
    model: str
    method: str
    value: float
    resampled: np.ndarray
    by_fold: np.ndarray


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
    folds = split(table, dict.fromkeys(map(str, range(FOLDS)), 1.0)).astype(int).to_numpy()
    return StudySet(name, task, table, indices(table, task), folds)


def run_study(run: Run) -> None:
    sets, cells = [], []
    for name in SETS:
        with run.attempt(name):
            sets.append(study_set(run, name))
    for encoder in run.encoders("fundus") if sets else ():
        for study in sets:
            found = features(encoder, study.table.image)
            if encoder.spec.zero_shot:
                cells.append(_zero_shot(run, study, encoder, encoder.part(found, "projected")))
            cells += [_probe(run, study, encoder, encoder.part(found, "pooled"), budget) for budget in BUDGETS]
        for study in {study.task.name: study for study in sets if SETS[study.name][1]}.values():
            with run.attempt(f"the {encoder.spec.name} profiles for {study.task.name}"):
                keep_profiles(run, study, encoder)
    _compare(run, cells)


def keep_profiles(run: Run, study: StudySet, encoder: Encoder) -> None:
    train = study.table[study.table.split == "train"]
    pooled = encoder.part(features(encoder, train.image), "pooled")
    head = fit.probe(pooled, indices(train, study.task), len(study.task.classes))
    run.keep(build_profile(encoder, study.task, "probe", head, study.table))
    if encoder.spec.zero_shot:
        run.keep(build_profile(encoder, study.task, "zero-shot", zero_shot(encoder, study.task), study.table))


def labelled_share(study: StudySet, fold: int, budget: int) -> np.ndarray:
    """The same images for every model: `budget` percent of each class of the training folds, and at least one.

    The next fold sets the temperature, so it is drawn on last.
    """
    order = np.random.default_rng(fold).permutation(len(study.labels))
    order = order[np.argsort(study.folds[order] == (fold + 1) % FOLDS, kind="stable")]
    by_class = (order[(study.labels[order] == label) & (study.folds[order] != fold)] for label in range(study.classes))
    return np.concatenate([rows[: max(round(len(rows) * budget / 100), 1)] for rows in by_class])


def _probe(run: Run, study: StudySet, encoder: Encoder, pooled: np.ndarray, budget: int) -> Cell:
    logits, temperatures = np.zeros((len(pooled), study.classes)), np.ones(len(pooled))
    for fold in range(FOLDS):
        test, validation, rows = (
            study.folds == fold,
            study.folds == (fold + 1) % FOLDS,
            labelled_share(study, fold, budget),
        )
        head = fit.probe(pooled[rows], study.labels[rows], study.classes)
        logits[test] = head.logits(pooled[test])
        if validation[rows].any():
            rows = rows[~validation[rows]]
            head = fit.probe(pooled[rows], study.labels[rows], study.classes)
        temperatures[test] = fit.temperature(head.logits(pooled[validation]), study.labels[validation])
    return _record(run, study, encoder, f"probe {budget}%", [(logits, temperatures)])


def _zero_shot(run: Run, study: StudySet, encoder: Encoder, projected: np.ndarray) -> Cell:
    levels = []
    for level in study.task.prompts:
        logits, temperatures = (
            zero_shot(encoder, study.task, level).logits(projected)[:, : study.classes],
            np.ones(len(projected)),
        )
        for fold in range(FOLDS):
            validation = study.folds == (fold + 1) % FOLDS
            temperatures[study.folds == fold] = fit.temperature(logits[validation], study.labels[validation])
        levels.append((logits, temperatures))
        value = study.metrics[0](np.ones(len(logits)), _predictions(study, logits))
        run.add(
            study.name,
            encoder.spec.name,
            f"zero-shot {level}",
            study.metrics[0].__name__,
            float(value),
            pretrained=_saw(encoder, study),
        )
    return _record(run, study, encoder, "zero-shot", levels)


def _saw(encoder: Encoder, study: StudySet) -> bool:
    return SETS[study.name][0] in encoder.spec.pretrained_on


def _predictions(study: StudySet, logits: np.ndarray) -> Predictions:
    return Predictions(study.labels, softmax(logits, 1), logits.argmax(1))


def _record(
    run: Run, study: StudySet, encoder: Encoder, method: str, outputs: list[tuple[np.ndarray, np.ndarray]]
) -> Cell:
    cell, saw = (study.name, encoder.spec.name, method), _saw(encoder, study)
    before = [_predictions(study, logits) for logits, _ in outputs]
    after = [_predictions(study, logits / temperatures[:, None]) for logits, temperatures in outputs]
    resampled = run.measure(cell, study.metrics, before, study.table.person.to_numpy(), pretrained=saw)
    for when, runs in (("before", before), ("after", after)):
        for name, value in zip(
            ("ece", "auce"), np.mean(list(map(statistics.calibration_errors, runs)), 0), strict=True
        ):
            run.add(*cell, f"{name}_{when}", value, pretrained=saw)
        if method in ("zero-shot", "probe 20%"):
            run.curves[study.name][f"{encoder.spec.name} {method}{', scaled' * (when == 'after')}"] = runs[0]
    weights = np.vstack([np.ones(len(study.folds)), study.folds == np.arange(FOLDS)[:, None]])
    with np.errstate(invalid="ignore"):
        overall, *by_fold = np.mean([study.metrics[0](weights, found) for found in before], 0)
    return Cell(*cell, overall, resampled, np.array(by_fold))


def _compare(run: Run, cells: list[Cell]) -> None:
    """Every pair of models, with Holm's correction within each set and method; then each model's average rank."""
    ranks: list[tuple[str, float]] = []
    for dataset, method in dict.fromkeys((cell.dataset, cell.method) for cell in cells):
        rivals = [cell for cell in cells if (cell.dataset, cell.method) == (dataset, method)]
        pairs = list(combinations(rivals, 2))
        adjusted = statistics.holm([statistics.paired_p(a.resampled, b.resampled) for a, b in pairs]) if pairs else ()
        for (a, b), p_value in zip(pairs, adjusted, strict=True):
            gaps, pair = np.nan_to_num(a.by_fold - b.by_fold), (dataset, f"{a.model} vs {b.model}", method)
            run.add(*pair, "difference", a.value - b.value)
            run.add(*pair, "p_bootstrap_holm", p_value)
            run.add(*pair, "p_wilcoxon", stats.wilcoxon(gaps).pvalue if gaps.any() else 1.0)
        if method in ("probe 5%", "probe 10%", "probe 20%") and SETS[dataset][1]:
            ranks += zip([cell.model for cell in rivals], stats.rankdata([-cell.value for cell in rivals]), strict=True)
    for model, rank in pd.DataFrame(ranks, columns=["model", "rank"]).groupby("model")["rank"].mean().items():
        run.add("all", str(model), "probe 5% to 20%", "average_rank", rank)
