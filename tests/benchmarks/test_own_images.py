"""`run` and `train` on a researcher's folder."""

import numpy as np
import pandas as pd
import pytest
from helpers import FILM, save
from PIL import Image
from typer.testing import CliRunner

from benchmark.cli import app
from benchmark.own import job, network
from benchmark.studies import statistics
from benchmark.training import loop
from screening import Screener, ScreeningError
from screening.models import libraries
from screening.profiles import store, transfer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Variations of the example film, with a shadow in a lung of the positives."""
    folder, (y, x) = tmp_path_factory.mktemp("clinic"), np.mgrid[:320, :320]
    for number in range(52):
        rng = np.random.default_rng(number)
        film = np.asarray(Image.fromarray(FILM).rotate(rng.uniform(-4, 4), Image.Resampling.BICUBIC).resize((320, 320)))
        distance = np.hypot(y - rng.uniform(80, 110), x - rng.uniform(90, 110))
        shadow = (number % 2) * np.exp(-((distance / 28) ** 2)) * rng.normal(70, 25, (40, 40)).repeat(8, 0).repeat(8, 1)
        name = f"{'tb' if number % 2 else 'healthy'}/film{number}.png"
        save(folder / name, (film + shadow).clip(0, 255).astype(np.uint8), compress_level=1)
    (folder / "tb" / "broken.png").write_bytes((folder / "tb" / "film1.png").read_bytes()[:2000])
    return folder


def benchmark(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--everyone-tested"], catch_exceptions=False)


def test_the_plain_install_runs_the_shipped_encoders_and_installs_a_profile(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(libraries, "present", lambda: False)
    monkeypatch.setattr(statistics, "RESAMPLES", 200)
    done = benchmark("run", folder, "--task", "tuberculosis", "--out", tmp_path, "--install")
    results = pd.read_csv(tmp_path / "results.csv").query("metric == 'auroc' and model == 'chest'")
    assert results.method.tolist() == ["probe 5%", "probe 10%", "probe 20%", "probe 100%"]
    assert (results.people.iloc[-1], results.value.iloc[-1] > 0.9) == (52, True)
    page = (tmp_path / "report.html").read_text()
    assert ("tb/broken.png" in page, "<b>cnn</b>" in page) == (True, True)
    assert "The highest AUROC" in done.output
    assert Screener.open("tuberculosis", model="chest-probe").score(folder / "tb/film1.png").probability > 0.5


def test_training_resumes_and_its_model_moves_to_a_plain_install(folder, tmp_path, monkeypatch):
    arguments = (
        "train",
        folder,
        "--task",
        "tuberculosis",
        "--from",
        "chest",
        "--name",
        "mine",
        "--out",
        tmp_path / "o",
    )
    monkeypatch.setattr(network, "_PROBE_EXAMPLES", (2, 48))
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    saved, save_checkpoint = [], loop._save

    def save_then_stop_once(checkpoint, state):
        save_checkpoint(checkpoint, state)
        saved.append(state["step"])
        if saved == [1]:
            raise ScreeningError("The power failed.")

    monkeypatch.setattr(loop, "_save", save_then_stop_once)
    with pytest.raises(ScreeningError, match="power"):
        benchmark(*arguments, "--steps", 2)
    done = benchmark(*arguments, "--steps", 2)
    assert saved == [1, 2]
    assert "Profile in use: AUROC" in done.output
    profile, splits = store.find("tuberculosis", "mine-cnn"), pd.read_csv(tmp_path / "o" / "splits.csv")
    figures = profile.home_figures[0]
    assert figures.positives + figures.negatives == (splits.split == "test").sum() == 20
    assert len(profile.learners) == (splits.split == "train").sum() == 32
    assert store.active_name("tuberculosis") != profile.name
    with pytest.raises(ScreeningError, match="already called mine"):
        benchmark(*arguments, "--steps", 3)

    expected = Screener(profile).score(folder / "tb/film1.png")
    transfer.export_model("mine", tmp_path / "stick")
    monkeypatch.setenv("SCREENING_HOME", str(tmp_path / "laptop"))
    monkeypatch.setattr(libraries, "present", lambda: False)
    transfer.import_model(tmp_path / "stick")
    screener = Screener.open("tuberculosis", model="mine-cnn")
    assert screener.score(folder / "tb/film1.png").probability == expected.probability
    assert screener.overlay(folder / "tb/film1.png").size == (640, 640)


@pytest.mark.parametrize("seed", range(5))
def test_people_stay_whole_and_those_already_met_are_never_held_out(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"person": rng.integers(150, size=400)}).assign(positive=lambda t: t.person % 3 == 0)
    met = table.person < 40
    table["split"] = job.split(table, met)
    assert table.groupby("person").split.nunique().max() == 1
    assert set(table.split[met]) == {"train"}
    held_out = table.groupby("person").first().groupby("positive").split.agg(lambda part: (part == "test").mean())
    assert held_out.tolist() == pytest.approx([0.4, 0.4], abs=0.02)


@pytest.mark.parametrize("name", ["retina", "no-such-network", "resnet18.no_such_tag"])
def test_a_wrong_starting_network_is_refused_by_name(name, tb):
    with pytest.raises(ScreeningError, match=f"'{name}' is neither"):
        network.StartingPoint.named(name, tb.profile.task)
