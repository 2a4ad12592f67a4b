"""A store that release 0.1.0 wrote opens whole, and its profiles give the answers they gave then."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import rows

from screening import Screener, score_folder
from screening.models.encoder import digest
from screening.profiles import store
from screening.register import Register, export

FROZEN = Path(__file__).with_name("store-0.1.0.zip")
PINNED = json.loads(zipfile.ZipFile(FROZEN).read("pinned.json"))


@pytest.fixture
def released(tmp_path, own_store):
    shutil.unpack_archive(FROZEN, tmp_path)
    shutil.move(tmp_path / "store", own_store)
    return tmp_path


@pytest.mark.parametrize("pinned", PINNED, ids=lambda row: f"{row['task']}-{row['model']}-{row['file']}")
def test_a_stored_profile_gives_the_same_answer(released, pinned):
    result = Screener.open(pinned["task"], model=pinned["model"]).score(released / pinned["file"])
    assert (result.decision, result.threshold) == (pinned["decision"], pinned["threshold"])
    assert result.probability == pytest.approx(pinned["probability"], abs=2e-3)
    assert result.profile.startswith(pinned["profile"])


def test_every_stored_profile_opens(released, own_store):
    profiles, problems = store.everything()
    assert not problems
    assert {path.stem for path in own_store.glob("profiles/*.json")} < {profile.name for profile in profiles}


@pytest.mark.parametrize("separator", [",", ";"])
def test_findings_move_into_the_register_and_then_follow_their_pictures(released, own_store, separator, tb):
    folder, out = released / "film", released / "out.csv"
    (kept,) = own_store.glob("findings/*.csv")
    # The release named the file after the folder's path, and knew each image by its size and time.
    moved = kept.rename(kept.with_name(f"tuberculosis-{digest(str(folder.resolve()))[:16]}.csv"))
    moved.write_bytes(moved.read_bytes().replace(b",", separator.encode()))
    for path in folder.iterdir():
        os.utime(path, (1_790_000_000, 1_790_000_000))
    export.write_findings(Register(), released / "findings.csv")
    assert [(row["person"], row["finding"]) for row in rows(released / "findings.csv")] == [
        ("A-1", "normal"),
        ("A-2", "tuberculosis"),
    ]
    score_folder(folder, [tb], out)
    score_folder(folder.rename(released / "renamed"), [tb], out, people="name", register=True)
    assert {row["person"]: row["finding"] for row in export.rows(Register())} == {"0": "normal", "1": "tuberculosis"}


def test_an_old_journal_and_old_results_do_no_harm(released, own_store, tb):
    folder, results = released / "film", own_store / "results" / "film.csv"
    (journal,) = own_store.glob("journals/*.sqlite")
    journal.rename(journal.with_name(f"{digest(str(folder.resolve()))[:24]}.sqlite"))
    before = [float(row["probability"]) for row in rows(results)]
    batch = score_folder(folder, [Screener.open("tuberculosis")], results, people="folder")
    assert [result.probability for result in batch.results] == pytest.approx(before, abs=2e-3)
