import json

import pytest
from helpers import rows
from simulated import TB, confirm, screened
from typer.testing import CliRunner

from screening.cli import app
from screening.profiles import store


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_a_profile_travels_to_another_clinic_under_its_own_sites_name(tmp_path, monkeypatch):
    confirm(screened(200))
    before = store.active_name(TB)
    said = run("calibrate", "--register", "--task", TB, "--site", "Kibera", "--out", tmp_path / "p.json")
    assert ("95% confidence" in said, store.active_name(TB)) == (True, before)
    written = json.loads((tmp_path / "p.json").read_text())
    monkeypatch.setenv("SCREENING_HOME", str(tmp_path / "elsewhere"))
    assert "not active yet. It was made at Kibera." in run("profiles", "import", tmp_path / "p.json")
    run("profiles", "activate", written["name"])
    assert "already in use" in run("profiles", "import", tmp_path / "p.json")
    (line,) = (line.split() for line in run("profiles", "list", "--task", TB).splitlines() if "active" in line)
    assert line[3:] == [written["date"], "Kibera", f"{written['threshold']:.3g}", "active,", "yours"]
    assert "people screened at Kibera" in run("profiles", "show", written["name"])
    run("profiles", "export", written["name"], tmp_path / "q.json")
    assert (tmp_path / "q.json").read_bytes() == (tmp_path / "p.json").read_bytes()
    store.files()[written["name"]].unlink()
    assert "is missing" in run("profiles", "list")


@pytest.mark.parametrize("worse", [False, True])
def test_a_script_activates_a_profile_unless_it_is_clearly_worse(worse):
    truth = screened(400, gap=5)
    if worse:  # one case scored far too low, and the guarantee reaches down to it
        truth.loc[truth.probability.idxmin(), "positive"] = True
    confirm(truth)
    before = store.active_name(TB)
    said = run("calibrate", "--register", "--task", TB, "--sensitivity", 0.96)
    assert ("clearly worse" in said, store.active_name(TB) == before) == (worse, worse)


def test_results_of_the_referred_alone_change_nothing():
    truth = screened(200)
    confirm(truth[truth.referred])
    before, said = store.active_name(TB), run("calibrate", "--register", "--task", TB)
    assert ("no sensitivity can be claimed" in said, "confidence" in said) == (True, False)
    assert store.active_name(TB) == before


def test_a_threshold_from_capacity_is_activated_and_rolled_back(tmp_path):
    truth = screened(200)
    before = store.active_name(TB)
    assert f"refers {truth.referred.sum()} of 200" in run("profiles", "threshold", TB)
    assert store.active_name(TB) == before
    assert "expected to miss" in run("profiles", "threshold", TB, "--refer-share", 0.15)
    assert (truth.probability >= store.resolve(TB).threshold).sum() == 30
    confirm(truth)
    said = run("profiles", "threshold", TB, "--value", 0.3, "--test-cost", 10, "--table", tmp_path / "t.csv")
    assert ("Cost per case" in said, store.resolve(TB).threshold) == (True, 0.3)
    every = rows(tmp_path / "t.csv")
    assert (len(every), float(every[-1]["cost"]), float(every[-1]["cases_found"])) == (200, 2000, truth.positive.sum())
    run("profiles", "rollback", TB), run("profiles", "rollback", TB)
    assert store.active_name(TB) == before
