"""The commands for confirmed results, and a month of a van from its films to a new threshold and back."""

import csv
import random
import secrets
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pytest
from helpers import FILM, dicom, rows
from made_up_visits import TB, ago, confirmed, visit
from typer.testing import CliRunner

from screening import home, settings
from screening.cli import app
from screening.core.errors import ScreeningError
from screening.profiles import store

TASK = ("--task", TB)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_list_of_those_who_wait_can_be_filled_in_and_imported(tmp_path):
    visit("007", ago(400), "no_referral")
    one, listed = visit("=A", ago(3), name="Okafor"), tmp_path / "awaiting.csv"
    assert "Okafor" in run("register", "awaiting", *TASK)
    assert "007" in run("register", "recall", *TASK)
    run("register", "awaiting", *TASK, "--out", listed)
    listed.write_text(listed.read_text(encoding="utf-8-sig").rstrip() + "T=1", encoding="utf-8")
    assert '--means "T=1=positive"' in run("register", "confirm", listed, *TASK)
    run("register", "confirm", listed, *TASK, "--means", "T=1=Positive", "--preview")
    assert confirmed(one) == ""
    run("register", "confirm", listed, *TASK, "--means", "T=1=Positive")
    assert confirmed(one) == "positive"
    assert run("register", "awaiting", *TASK) == "Awaiting a result: 0.\n"


def test_the_audit_share_is_never_a_guess():
    for text, share in {"5%": 0.05, "0,1": 0.1, "100%": 1, "0": 0}.items():
        run("register", "audit", text)
        assert settings.load().audit_share == share
    for text in ("1", "5", "101%", "nan", "few"):
        with pytest.raises(ScreeningError, match="is no share"):
            run("register", "audit", text)


def test_a_report_replaces_only_a_report(tmp_path):
    visit("A", ago(3))
    for _ in range(2):
        assert "1 screened, 0 not assessed, 1 referred" in run("report", *TASK, "--out", tmp_path / "report.html")
    (tmp_path / "mine.csv").write_text("my,own,table")
    with pytest.raises(ScreeningError, match="exists"):
        run("report", *TASK, "--out", tmp_path / "mine.html")


def film(rng):
    """The example film, framed and exposed a little differently."""
    top, left = rng.integers(0, 16, 2)
    return (255 * (FILM[top : top + 496, left : left + 464] / 255) ** rng.uniform(0.8, 1.2)).astype(np.uint8)


def test_a_month_of_a_van(tmp_path, monkeypatch):
    """What is expected comes from the van's own notebook and each film's score, and never from the register."""
    store.make_active(store.read_profile(home.SHIPPED / "profiles" / "tuberculosis-chest-cnn.json"))
    rng, draws = np.random.default_rng(0), random.Random(0)
    monkeypatch.setattr(secrets, "SystemRandom", lambda: draws)
    notebook = {
        f"{n:04}": {"day": date(2024, 3, 1) + timedelta(n % 28), "sex": "FM"[n % 2], "age": 16 + n}
        for n in range(1, 73)
    }
    notebook["0071"]["age"] = 6  # too young for the profile
    for person, facts in notebook.items():
        tags = {"PatientID": person, "PatientName": f"Secret^{person}", "PatientSex": facts["sex"], "Modality": "CR"}
        tags |= {"StudyDate": f"{facts['day']:%Y%m%d}", "PatientAge": f"{facts['age']:03}Y"}
        tags |= {"ViewPosition": "LL" if person == "0070" else "PA"}
        dicom(tmp_path / "van" / f"{person}.dcm", film(rng), **tags)

    # The films are one person's, so a trial run sets a threshold among their scores, and who is sick.
    run("batch", tmp_path / "van", *TASK, "--out", tmp_path / "trial.csv")
    scores = {row["file"][:4]: float(row["probability"]) for row in rows(tmp_path / "trial.csv") if row["probability"]}
    assert sorted(notebook.keys() - scores.keys()) == ["0070", "0071"]
    ranked = sorted(scores, key=scores.get, reverse=True)
    for rank, person in enumerate(ranked):
        notebook[person]["sick"] = rank % 5 != 4 if rank < 25 else rank in (31, 33, 36)
    referred = sorted(ranked[:30])
    run("profiles", "threshold", TB, "--value", (scores[ranked[29]] + scores[ranked[30]]) / 2)
    in_march = store.resolve(TB)

    # Screening
    run("register", "audit", "70%")
    run("batch", tmp_path / "van", *TASK, "--people", "dicom", "--register", "--out", tmp_path / "films.csv")
    run("register", "awaiting", *TASK, "--out", tmp_path / "awaiting.csv")
    why = {row["person"]: row["why"] for row in rows(tmp_path / "awaiting.csv")}
    audited = [person for person in why if why[person] == "audit"]
    assert sorted(why) == sorted(referred + audited)
    assert 0 < len(audited) < len(scores) - len(referred)

    # The laboratory's two overlapping exports, from a spreadsheet that has dropped the IDs' zeros
    never_came, only_invalid, repeated = referred[:3]
    tested = [person for person in referred + audited if person not in (never_came, only_invalid)]
    found = [(only_invalid, 1, "INVALID", ""), (repeated, 0, "ERROR", "")]
    for person in tested:
        words = ("MTB DETECTED LOW", "NOT DETECTED") if notebook[person]["sick"] else ("MTB NOT DETECTED", "")
        found.append((person, 2, *words))
    lines = [(int(who), f"{notebook[who]['day'] + timedelta(days):%d/%m/%Y}", *words) for who, days, *words in found]
    for part in (lines[:30], [*lines[20:], (999, "25/03/2024", "Trace", "")]):
        with (tmp_path / "lab.csv").open("w", newline="") as file:
            csv.writer(file, delimiter=";").writerows([("Patient ID", "Date", "MTB result", "RIF result"), *part])
        said = run("register", "confirm", tmp_path / "lab.csv", *TASK, "--out", tmp_path / "left.csv", "--overwrite")
    assert "has already: 10." in said
    assert [row["person"] for row in rows(tmp_path / "left.csv")] == ["999"]
    assert [line[:4] for line in run("register", "awaiting", *TASK).splitlines()[1:-1]] == sorted(
        (never_came, only_invalid), key=lambda person: notebook[person]["day"]
    )
    run("register", "export", "--out", tmp_path / "visits.csv")
    truth = {person: "positive" if notebook[person]["sick"] else "negative" for person in tested}
    assert {row["person"]: row["confirmed"] for row in rows(tmp_path / "visits.csv") if row["confirmed"]} == truth

    # The report
    def report():
        run("report", *TASK, "--from", "2024-03-01", "--to", "2024-03-31", "--out", tmp_path / "march.html")
        return {(row["by"], row["group"]): row for row in rows(tmp_path / "march.csv")}

    march, cases = report(), [person for person in tested if notebook[person]["sick"]]
    expected = {"screened": 72, "not_assessed": 2, "referred": len(referred), "audit_picked": len(audited)}
    expected |= {"tested": len(tested), "confirmed": len(cases), "pending": 2}
    expected |= {"number_needed_to_screen": 72 / len(cases), "number_needed_to_test": len(tested) / len(cases)}
    assert {name: float(march["all", "all"][name]) for name in expected} == pytest.approx(expected, abs=1e-4)
    assert int(march["sex", "female"]["confirmed"]) == Counter(notebook[person]["sex"] for person in cases)["F"]
    assert int(march["age", "65+"]["referred"]) == sum(notebook[person]["age"] >= 65 for person in referred)
    assert [group for by, group in march if by == "cause"] == ["other_view", "too_young"]
    assert "Secret" not in (tmp_path / "march.html").read_text(encoding="utf-8")

    # A new profile, a threshold for 14 tests a month, and back again
    run("calibrate", "--register", *TASK, "--point-estimate")
    calibrated = store.resolve(TB)
    assert calibrated.label != in_march.label
    figures = calibrated.evidence.figures[0]
    assert (figures.positives, figures.negatives) == (len(cases), len(tested) - len(cases))
    run("profiles", "threshold", TB, "--refer-count", 14)
    run("batch", tmp_path / "van", *TASK, "--out", tmp_path / "again.csv")
    assert Counter(row["decision"] for row in rows(tmp_path / "again.csv"))["refer"] == 14
    for earlier in (calibrated, in_march):
        run("profiles", "rollback", TB)
        assert store.resolve(TB).label == earlier.label
    assert report() == march
