import json

import pytest
from helpers import FILM_FILE, command, dicom, rows, save


def test_score_and_batch_agree(tmp_path):
    film = dicom(tmp_path / "in" / "film")
    (tmp_path / "in" / "bad.png").touch()
    scored = json.loads(
        command(
            "score", film, tmp_path / "in/bad.png", "--task", "pneumonia", "--json", "--overlay", tmp_path / "heat"
        ).stdout
    )
    done = command(
        "batch", tmp_path / "in", "--task", "pneumonia", "--out", tmp_path / "out.csv", "--overlay", tmp_path / "more"
    )
    assert (done.returncode, "1 cannot assess" in done.stdout) == (0, True)
    bad, good = rows(tmp_path / "out.csv")
    assert list(scored[0]) == list(good)
    assert (scored[0]["probability"], scored[1]["probability"], bad["probability"]) == (
        float(good["probability"]),
        None,
        "",
    )
    assert (tmp_path / "heat/film.pneumonia.png").read_bytes() == (tmp_path / "more/film.pneumonia.png").read_bytes()


def test_overlays_of_files_with_one_name_stay_apart(tmp_path):
    command(
        "score",
        save(tmp_path / "a/x.png"),
        save(tmp_path / "b/x.png"),
        "--task",
        "pneumonia",
        "--overlay",
        tmp_path / "heat",
    )
    assert len(list((tmp_path / "heat").iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["score", FILM_FILE, "--task", "flu"], "no task"),
        (["score", FILM_FILE, "--task", "pneumonia", "--model", "x"], "no model"),
        (["score", FILM_FILE, "--task", "pneumonia", "--profile", FILM_FILE], "not a profile"),
        (["batch", "no-such-folder", "--task", "pneumonia", "--out", "x.csv"], "Cannot open the folder"),
        (["score", FILM_FILE, "--task", "pneumonia", "--device", "mps"], "mps"),
        (["profiles", "rollback", "glaucoma"], "nothing"),
    ],
)
def test_a_job_that_cannot_run_gives_one_message(arguments, cause):
    done = command(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


def test_doctor_checks_the_models(own_store):
    done = command("doctor")
    assert (done.returncode, "passed   glaucoma-disc-cnn, on " in done.stdout) == (0, True)
    (own_store / "profiles" / "broken.json").write_text("{")
    done = command("doctor")
    assert (done.returncode, "FAILED" in done.stdout) == (1, True)
