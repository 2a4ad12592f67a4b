"""Both studies' methods on a researcher's own labelled folder."""

import numpy as np

from benchmark.features import features
from benchmark.labelled import LabelledFolder, overlap_cautions
from benchmark.studies import cnn, panels
from benchmark.studies.comparisons import ENSEMBLE
from benchmark.studies.folds import ALL_LABELS, FOLDS, PROBES, Outputs, StudySet, Table
from benchmark.studies.record import CNN, Cell, Run, zero_shot
from screening.api import Source
from screening.calibration.scorer import Scorer
from screening.models.encoder import Encoder
from screening.profiles import transfer

_NEAR_ENOUGH = 0.02  # of the metric


def run_study(run: Run, task: str, source: Source) -> None:
    folder = LabelledFolder.read(run.data, task, source, run.device)
    run.left_out = folder.left_out
    study = StudySet(folder.cohort.name, folder.task, run.sample(folder.table), folder.classes)
    table = Table(run, study, tuned_f1=len(study.classes) == 2)
    for encoder in run.encoders([folder.task]):
        found = folder.features(encoder, study.table.file)
        table.add_encoder(encoder, found, pretrained=bool(folder.met_by(encoder.spec.name).any()))
        run.findings[study.name] += overlap_cautions(encoder.spec)
        _keep_profiles(run, folder, encoder)
    if run.with_cnn:
        with run.attempt(CNN):
            _add_cnn(run, folder, table)
    table.finish()
    run.findings[study.name][:0] = _answers(table)


def _keep_profiles(run: Run, folder: LabelledFolder, encoder: Encoder) -> None:
    name, task = encoder.spec.name, folder.task
    with run.attempt(f"the {name} probe's profile"):
        run.keep(folder.propose(encoder, None).profile)
    if encoder.spec.zero_shot and task.prompts:
        with run.attempt(f"the {name} zero-shot profile"):
            run.keep(folder.propose(encoder, Scorer(encoder, task, "zero-shot", zero_shot(encoder, task))).profile)


def _add_cnn(run: Run, folder: LabelledFolder, table: Table) -> None:
    """A network for each fold. The first becomes a profile, fitted on the people whom it never met."""
    study, task, scorers = table.study, folder.learnable, []
    epochs = int(np.clip(24_000 / (0.6 * len(study.table)), 12, 60))  # as for the study's small and large sets
    for fold in range(FOLDS):
        parts = np.select([study.folds == fold, study.tuning(fold)], ["test", "validation"], "train")
        encoder, head = cnn.trained(run, study.table.assign(split=parts), task, epochs=epochs, seed=fold)
        scorers.append(Scorer(encoder, task, "cnn", head))
    logits = np.array([scorer.logits(features(scorer.encoder, study.table.image)) for scorer in scorers])
    table.add(Cell(study.name, CNN, "cnn"), {"": Outputs(logits, logits)}, contest=ALL_LABELS)
    first = scorers[0]
    panels.add_heat_maps(run, study.name, CNN, first, study.table[study.folds == 0])
    with run.attempt("the CNN's profile"):
        run.keep(folder.propose(first.encoder, first, study.table[study.folds != 0]).profile)
        transfer.write_encoder(first.encoder.spec, run.out / "encoders")


def _answers(table: Table) -> list[str]:
    """Which model is best on these images, and how many labels it needs."""
    singles = [score for rivals in table.scores.values() for score in rivals if score.cell.model != ENSEMBLE]
    if not (fair := [score for score in singles if not score.cell.pretrained]):
        return []
    best = max(fair, key=lambda score: score.value)
    answers = [
        f"The highest {best.metric} among models not known to have met these images is {best.value:.3f}, "
        f"by {best.cell.model} with {best.cell.method}. The paired tests say which differences are more than chance."
    ]
    if best.cell.method in PROBES:
        enough = next(
            score
            for score in fair
            if score.cell.model == best.cell.model
            and score.cell.method in PROBES
            and score.value >= best.value - _NEAR_ENOUGH
        )
        count = len(table.study.labelled_share(0, PROBES[enough.cell.method]))
        if enough.cell.method == ALL_LABELS:
            answers.append(f"It needs all {count} labelled images for that, so more labels may well help.")
        else:
            answers.append(
                f"It comes within {_NEAR_ENOUGH} of that with {count} labelled images ({enough.cell.method})."
            )
    return answers
