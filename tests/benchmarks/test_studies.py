from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmark.studies import folds, report, statistics
from benchmark.studies.folds import StudySet, Table
from benchmark.studies.record import Run, filled
from screening import tasks


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 400)


def study_of(labels, task="tuberculosis", classes=None):
    """Two images a person."""
    task = tasks.load(task)
    names = list(classes or task.classes)
    table = pd.DataFrame({"person": np.arange(len(labels)) // 2, "label": np.array(names)[labels]})
    table["image"] = [Path(f"/data/={n}.png") for n in table.index]
    return StudySet("mine", task, table, classes or {name: (name,) for name in names})


def run_with(study, features_by_name, out):
    table = Table(run := Run(Path("/data"), out, None), study, tuned_f1=True)
    for name, features in features_by_name.items():
        encoder = SimpleNamespace(spec=SimpleNamespace(name=name, zero_shot=False), part=lambda found, _: found)
        table.add_encoder(encoder, features, pretrained=False)
    table.finish()
    return run


@pytest.mark.parametrize("seed", range(3))
def test_shares_of_labels_are_nested_and_keep_to_other_people(seed):
    study = study_of(np.random.default_rng(seed).integers(2, size=150).repeat(2))
    assert study.table.assign(fold=study.folds).groupby("person").fold.nunique().max() == 1
    for fold in range(folds.FOLDS):
        shares = [set(study.labelled_share(fold, budget)) for budget in folds.BUDGETS]
        assert shares[0] < shares[1] < shares[2] < shares[3] == set(np.flatnonzero(study.folds != fold))
        assert list(map(len, shares)) == pytest.approx([len(shares[3]) * b / 100 for b in folds.BUDGETS], abs=1)


def test_features_that_only_identify_people_score_at_chance():
    study = study_of((np.arange(300) // 2) % 2)
    outputs = study.probed(np.random.default_rng(0).normal(size=(150, 200)).repeat(2, 0), 100)
    assert roc_auc_score(study.labels, outputs.test[study.folds, np.arange(300), 1]) == pytest.approx(0.5, abs=0.12)


def test_the_ensemble_helps_when_its_members_err_apart_and_the_files_agree(tmp_path):
    study, rng = study_of((np.arange(600) // 2) % 2), np.random.default_rng(0)
    encoders = {name: study.labels[:, None] + rng.normal(size=(600, 1)) for name in "abc"}
    run = run_with(study, encoders, tmp_path)
    assert run.findings["mine"][-1].startswith("With probe 100%, the ensemble helps: AUROC 0.9")
    report.write(run, "folder")
    results, predictions, splits = (pd.read_csv(tmp_path / f"{n}.csv") for n in ("results", "predictions", "splits"))
    row = "model == 'ensemble' and method == 'probe 10%'"
    saved = predictions.query(row)
    assert results.query(f"{row} and metric == 'auroc'").value.item() == pytest.approx(
        roc_auc_score(saved.label == "tuberculosis", saved.p_tuberculosis)
    )
    assert splits.file[0] == "./=0.png"
    assert ((splits.fold_2 == "test") == (splits.split == "fold 2")).all()
    assert "<pre>" not in (tmp_path / "report.html").read_text()


def test_the_ensemble_of_twins_makes_no_difference(tmp_path):
    study = study_of((np.arange(100) // 2) % 2)
    features = study.labels[:, None] + np.random.default_rng(0).normal(size=(100, 1))
    run = run_with(study, {"a": features, "b": features}, tmp_path)
    assert ["makes no clear difference" in finding for finding in run.findings["mine"]] == [True] * 4


def test_prompts_for_grades_answer_labels_that_only_say_refer(monkeypatch):
    task = tasks.load("diabetic-retinopathy")
    healthy = tuple(name for name in task.classes if name not in task.referable)
    study = study_of(np.array([0, 1]), task.name, {"negative": healthy, "positive": task.referable})
    monkeypatch.setattr(folds, "zero_shot", lambda *_: SimpleNamespace(logits=np.log))
    outputs = study.prompted(None, np.array([[0.4, 0.3, 0.1, 0.1, 0.1]]), "T1")
    assert np.exp(outputs.test[0, 0]) == pytest.approx([0.7, 0.3])


def test_an_image_with_no_features_gets_the_mean():
    assert filled(np.array([[1.0, 2], [np.nan, np.nan], [3, 6]]))[1].tolist() == [2, 4]
