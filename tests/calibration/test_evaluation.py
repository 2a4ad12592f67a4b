import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import FILM, rows, save
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from screening import ScreeningError, api, evaluate
from screening.calibration.cohort import no_progress
from screening.calibration.contenders import Contender, number
from screening.calibration.judging import judge
from screening.calibration.scorer import Scorer
from screening.cli import app
from screening.pipeline import scan

DR = "diabetic-retinopathy"


def table_for(site, people=lambda number: number):
    numbers = np.arange(64)
    table = pd.DataFrame(
        {
            "file": [f"{number}.png" for number in numbers],
            "Patient ID": [f"id{people(number)}" for number in numbers],
            "result": np.where(numbers < 32, "positive", "negative"),
            "Age": 20 + numbers,
            "HIV": np.where(numbers // 2 % 2, "yes", "=no"),
            "EyeVendor": (np.random.default_rng(0).normal(40, 10, 64) + 8 * (numbers < 32)).round(1),
        }
    )
    table.to_csv(site.parent / "t.csv", index=False, sep=";", decimal=",")
    return table


def test_figures_by_person_match_a_count_made_by_hand(site, dr, tmp_path):
    table = table_for(site, lambda number: number // 2)
    strict = tmp_path / "strict.json"
    strict.write_text(dr.profile.replaced(name="strict", threshold=0.99).to_json())
    evaluate(site, DR, labels=tmp_path / "t.csv", profile=[dr.profile.name, strict], out=tmp_path / "out")
    table["score"] = [dr.score(next(site.glob(f"*/{name}"))).probability for name in table.file]
    people = table.assign(sick=table.result == "positive").groupby("Patient ID")[["sick", "score", "EyeVendor"]].max()
    found = {(row["model"], row["metric"]): float(row["value"]) for row in rows(tmp_path / "out/results.csv")}
    assert found[dr.profile.name, "auroc"] == pytest.approx(roc_auc_score(people.sick, people.score))
    assert found["EyeVendor", "auroc"] == pytest.approx(roc_auc_score(people.sick, people.EyeVendor))
    assert found["strict", "sensitivity"] == (people.score[people.sick] >= 0.99).mean()
    assert found[dr.profile.name, "specificity"] == (people.score[~people.sick] < dr.profile.threshold).mean()
    gain = found["strict", "auroc"] - found["EyeVendor", "auroc"]
    assert found["strict vs EyeVendor", "auroc_difference"] == pytest.approx(gain)
    assert {model for model, metric in found if metric == "auroc"} == {dr.profile.name, "strict", "EyeVendor"}
    assert len(rows(tmp_path / "out/predictions.csv")) == 3 * 64
    groups = {(row["column"], row["group"]) for row in rows(tmp_path / "out/subgroups.csv")}
    assert groups == {("HIV", "yes"), ("HIV", "'=no"), ("Age", "15-34"), ("Age", "35-54"), ("Age", "55 and over")}
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert (page.count("data:image/svg"), "<b>Missed</b>" in page, "data:image/jpeg" in page) == (2, True, True)


def test_ten_people_are_enough_and_the_unassessed_are_counted(site, dr):
    for path in site.glob("*/*"):
        if int(path.stem) % 32 >= 5:
            path.unlink()
    save(site / "positive/black.png", FILM * 0)
    shutil.copy(site / "positive/0.png", site / "positive/again.png")
    evaluation = evaluate(site, DR)
    assert evaluation.results.set_index("metric").value["not_assessed"] == 1 / 11
    assert evaluation.predictions.set_index("file").decision["positive/black.png"] == "cannot_assess"
    assert dr.profile.name in repr(evaluation)
    assert "<table" in evaluation._repr_html_()


def test_a_second_run_decodes_nothing(site, monkeypatch):
    first = evaluate(site, DR).results
    monkeypatch.setattr(scan, "read", lambda file: pytest.fail("decoded again"))
    assert evaluate(site, DR).results.equals(first)


def test_a_profile_that_gives_no_decision_is_still_judged(site, dr, tmp_path):
    withheld = dr.profile.replaced(evidence=dr.profile.evidence.model_copy(update={"needs_local_calibration": True}))
    (tmp_path / "p.json").write_text(withheld.to_json())
    evaluation = evaluate(site, DR, profile=tmp_path / "p.json")
    assert "auroc" in evaluation.figures[withheld.name]
    assert "gives no decision" in evaluation.cautions[0]


def test_an_eye_that_cannot_be_assessed_prevents_clearing(site, dr, tmp_path):
    (tmp_path / "lax.json").write_text(dr.profile.replaced(threshold=1 - 1e-9).to_json())
    (site / "negative/40.png").rename(site / "negative/40_left.png")
    save(site / "negative/40_right.png", FILM * 0)
    assert (
        evaluate(site, DR, profile=tmp_path / "lax.json").results.query("metric == 'not_assessed'").value.item()
        == 1 / 64
    )


def test_only_an_earlier_evaluation_is_replaced(site, tmp_path):
    (tmp_path / "results.csv").write_text("my,own\n")
    with pytest.raises(ScreeningError, match="not from an evaluation"):
        evaluate(site, DR, out=tmp_path)
    evaluate(site, DR, out=tmp_path, overwrite=True)
    evaluate(site, DR, out=tmp_path)
    assert rows(tmp_path / "results.csv")[0]["dataset"] == "site"


def test_mistakes_are_explained(site, tmp_path):
    table_for(site)
    with pytest.raises(ScreeningError, match="Choose from: Age, EyeVendor"):
        evaluate(site, DR, labels=tmp_path / "t.csv", score_column="qXR")
    for path in site.glob("*/*"):
        if int(path.stem) % 32 >= 2:
            path.unlink()
    with pytest.raises(ScreeningError, match="could be assessed"):
        evaluate(site, "tuberculosis")
    shutil.rmtree(site / "negative")
    with pytest.raises(ScreeningError, match="nobody is negative"):
        evaluate(site, DR)


def test_scores_as_spreadsheets_write_them():
    assert list(map(number, ["0,5", "37 %", "-1.5E-3", "n/a", "nan", "1e999", ""])) == [0.5, 37, -0.0015, *[None] * 4]


def test_the_command(site, tmp_path):
    arguments = ["evaluate", site, "--task", DR, "--model", "retina-cnn", "--out", tmp_path / "out"]
    said = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output
    assert ("retina-cnn" in said, "report.html" in said) == (True, True)
    assert rows(tmp_path / "out/results.csv")[0].items() >= {"model": "retina-cnn", "metric": "auroc"}.items()


def test_a_head_without_a_profile_has_an_auroc_and_no_threshold(site, dr):
    bare = Contender("bare", "zero-shot", scorer=Scorer.of(dr.profile, dr.encoder))
    contenders = [bare, Contender("whole", "cnn", dr)]
    evaluation = judge(dr.profile.task, api.labelled(site, dr.profile.task), contenders, no_progress)
    assert set(evaluation.figures["bare"]) == {"auroc", "not_assessed"}
    assert evaluation.comparisons[0].auroc_gain.value == pytest.approx(0, abs=0.01)
