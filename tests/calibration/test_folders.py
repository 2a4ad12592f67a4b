"""From image files to a profile."""

import json
import shutil

import numpy as np
import pytest
from helpers import EYE, FILM, dicom, save
from PIL import Image

from screening import Screener, ScreeningError, calibrate, evaluate, home, score_folder, settings
from screening.calibration.capacity import Workload
from screening.pipeline.scan import Scan
from screening.pipeline.screener import activate
from screening.profiles import store
from screening.register import Register, confirmations, findings
from screening.reports.calibration import Pages

DR = "diabetic-retinopathy"


def test_from_folders_to_an_active_profile(site):
    shutil.copy(site / "positive/0.png", site / "positive/copy.png")
    Image.open(site / "positive/1.png").save(site / "negative/<i>conflict.bmp")
    save(site / "positive/black.png", FILM * 0)
    (site / "positive/notes.txt").write_text("Seen on Monday")
    proposal = calibrate(site, DR, sensitivity=0.9)
    assert {why: len(what) for why, what in proposal.left_out.items()} == {
        "Copies of another image": 1,
        "Copies with conflicting labels": 2,
        "Files that are not images": 1,
        "Positive images that could not be assessed": 1,
    }
    assert proposal.profile.home_figures[0].not_assessed == pytest.approx(1 / 64)
    assert "&lt;i&gt;conflict" in Pages(proposal).document
    assert ".png" not in proposal.profile.to_json()
    activate(proposal.profile)
    screener = Screener.open(DR)
    results = [screener.score(site / f"positive/{number}.png") for number in (0, *range(2, 32))]
    assert {result.decision for result in results} == {"refer"}
    assert sorted(result.probability for result in results) == pytest.approx(
        sorted(proposal.people.query("positive").probability), abs=1e-9
    )


def test_the_documented_options_are_keywords(site, tmp_path):
    rows = [
        f"{path.name};{'malade' if 'positive' in str(path.parent.name) else 'sain'};no" for path in site.glob("*/*")
    ]
    (tmp_path / "t.csv").write_text("\n".join(["photo;avis;other", *rows]))
    options = {"labels": tmp_path / "t.csv", "file_column": "photo", "label_column": "avis", "negative": "sain"}
    options |= {"out": tmp_path / "p.json", "report": tmp_path / "r.html", "site": "Thiès", "test_cost": 12}
    with pytest.raises(ScreeningError, match=r"only one class.*'malade' \(32\)"):
        calibrate(site, DR, **options)
    calibrate(site, DR, positive=["Malade"], **options)
    assert json.loads((tmp_path / "p.json").read_text())["site"] == "Thiès"
    assert "Cost per case" in (tmp_path / "r.html").read_text(encoding="utf-8")
    with pytest.raises(ScreeningError, match="exists"):
        calibrate(site, DR, positive="malade", **options)
    with pytest.raises(TypeError, match="lables"):
        calibrate(site, DR, lables="t.csv")
    assert not list(home.folder("profiles").iterdir())


def test_another_model_is_compared_with_the_active_profile(site, dr):
    active = activate(dr.profile.replaced(threshold=0.9))
    assert calibrate(site, DR, profile=dr.profile.name).old.name == active.name


def test_a_task_of_ones_own_takes_one_data_file_and_its_learners_are_not_evaluated(site):
    (home.folder("tasks") / "spots.toml").write_text(
        'title = "Spots"\nkind = "fundus"\nclasses = ["clear", "spots"]\nreferable = ["spots"]\n'
    )
    proposal = calibrate(site, "spots", model="retina-probe", point_estimate=True)
    activate(proposal.profile)
    assert Screener.open("spots").score(site / "positive/0.png").class_probabilities.keys() == {"clear", "spots"}
    evaluation = evaluate(site, "spots")
    assert evaluation.figures[proposal.profile.name]["auroc"] == proposal.profile.home_figures[0].auroc
    assert "32 people are left out" in evaluation.cautions[0]


def test_a_childrens_clinic_gets_a_profile_for_children_only(site, tmp_path, dr):
    for path in [*site.glob("*/[0-9].png"), *site.glob("*/[13][0-9].png"), *site.glob("*/4[0-3].png")]:
        pixels = np.asarray(Image.open(path))
        dicom(tmp_path / "kids" / path.parent.name / path.stem, pixels, "RGB", PatientAge="012Y", PatientID="ANON")
    child, adult = tmp_path / "kids/positive/0", dicom(tmp_path / "adult", EYE, "RGB", PatientAge="050Y")
    proposal = calibrate(tmp_path / "kids", DR, point_estimate=True, sensitivity=0.99)
    assert "an age of 18 or more" in Pages(proposal).document
    assert dr.score(child).decision == "cannot_assess"
    assert [Screener(proposal.profile).score(file).decision for file in (child, adult)] == ["refer", "cannot_assess"]


def test_readers_findings_are_labels(site, dr):
    for path in site.glob("*/*"):
        finding = "severe" if path.parent.name == "positive" else "none"
        finding = {"0": findings.UNREADABLE, "40": findings.SOMETHING_ELSE}.get(path.stem, finding)
        findings.record(Register(), Scan.of(path).digest, dr.profile.task, finding, reader="")
    proposal = calibrate(site, DR, findings=True)
    assert (proposal.people.positive.sum(), len(proposal.people)) == (31, 63)
    assert proposal.left_out == {"Files with no finding": ["positive/0.png"]}


def test_the_register_needs_no_files_but_its_own(site, tmp_path, dr):
    (tmp_path / "day").mkdir()
    for number in (*range(12), *range(40, 52)):
        for side, turn in (("left", 0), ("right", 12)):
            shutil.copy(next(site.glob(f"*/{number + turn}.png")), tmp_path / "day" / f"{number}_{side}.png")
    score_folder(tmp_path / "day", [dr], tmp_path / "out.csv", people="name", register=True)
    shutil.rmtree(tmp_path / "day")
    register = Register()
    for visit, person in register.query("SELECT visits.id, patient_id FROM visits JOIN people ON people.id = person"):
        confirmations.record(register, visit, DR, "positive" if int(person) < 32 else "negative")
    assert settings.load().keep_images
    assert len(calibrate(task=DR, register=True, point_estimate=True).people) == 24
    assert evaluate(task=DR, register=True).predictions.probability.count() == 48

    other_head = dr.profile.head.model_copy(update={"bias": [bias + 1 for bias in dr.profile.head.bias]})
    shifted = {name: logit + 1 for name, logit in dr.profile.reference.items()}
    recorded = Workload.of(DR).visits.probability.dropna()
    store.make_active(dr.profile.replaced(head=other_head, reference=shifted))
    assert Workload.of(DR).visits.probability[recorded.index].tolist() == pytest.approx(recorded.tolist())
