"""These need SCREENING_DATA."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from benchmark import data as sets
from benchmark.cli import app
from benchmark.data.parts import copies
from benchmark.training.finetune import training_rows
from benchmark.training.loop import trained_on
from benchmark.training.recipes import RECIPES
from benchmark.training.settings import labelled
from screening import Screener, home, score_folder
from screening.models.runtime import Network
from screening.profiles import store


@pytest.mark.parametrize("name", ["kermany", "rsna", "shenzhen", "sakha", "refuge", "acrima", "idrid", "deepdrid"])
def test_nobody_and_no_picture_is_in_two_parts(name, data):
    """In several sets the person is only the file's name, so the pixels are compared too."""
    table = sets.load(data, name)
    assert table.groupby("person").split.nunique().max() == 1
    if name != "deepdrid":
        assert table.groupby(copies(table.image.tolist())).split.nunique().max() == 1
    assert set(table.split) == {"train", "validation", "test"}


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_a_shipped_network_learnt_from_training_parts_alone(recipe, data):
    notes = Network(home.SHIPPED / "encoders" / f"{recipe.name}.onnx").notes
    assert notes["trained_on"] == trained_on(training_rows(data, json.loads(notes["sources"])))


@pytest.mark.parametrize("task", ["pneumonia", "tuberculosis", "diabetic-retinopathy", "glaucoma", "eye-disease"])
def test_held_out_cases_are_referred_through_the_whole_path(task, data):
    screener = Screener.open(task)
    test = labelled(data, task).query("split == 'test'").sample(frac=1, random_state=0)
    cleared = {
        positive: np.mean([screener.score(image).decision == "no_referral" for image in rows.image[:40]])
        for positive, rows in test.groupby("positive")
    }
    assert cleared[True] <= 0.25 < cleared[False]


def test_the_originals(data, tmp_path, tb, dr):
    for screener, kind in ((Screener.open("pneumonia"), "chest"), (dr, "fundus")):
        for result in score_folder(data / "originals", [screener], tmp_path / "out.csv").results:
            assert (result.probability is not None) == result.file.startswith(kind), result


def test_another_site_raises_the_shift_warning_and_the_same_site_does_not(data, tmp_path, tb):
    for name, shifted in (("shenzhen", False), ("rsna", True)):
        (tmp_path / name).mkdir()
        for image in sets.load(data, name).query("split == 'test'").image.sample(50, random_state=0):
            shutil.copy(image, tmp_path / name)
        assert bool(score_folder(tmp_path / name, [tb], tmp_path / "out.csv").shift_warning("tuberculosis")) == shifted


@pytest.mark.parametrize(
    ("study", "models", "present", "absent"),
    [("chest", "cnn", "shenzhen", "pneumoniamnist"), ("fundus", "retina", "refuge", "messidor")],
)
def test_a_quick_run_reports_what_is_missing_and_installs_its_profiles(study, models, present, absent, data, tmp_path):
    shutil.copytree(data / present, tmp_path / "data" / present)
    done = CliRunner().invoke(
        app,
        [
            "run",
            study,
            "--data",
            str(tmp_path / "data"),
            "--out",
            str(tmp_path / "out"),
            "--models",
            models,
            "--quick",
            "--install",
        ],
        catch_exceptions=False,
    )
    assert done.exit_code == 0
    results = pd.read_csv(tmp_path / "out/results.csv").query("metric == 'auroc'")
    assert set(results.dataset) == {present}
    assert results.value.max() > 0.6
    assert f"<b>{absent}</b>" in (tmp_path / "out/report.html").read_text()
    profiles = [path.stem in store.files() for path in tmp_path.glob("out/profiles/*")]
    assert profiles == [True] * (models == "cnn")  # a shipped network has met these images, so it gets none
