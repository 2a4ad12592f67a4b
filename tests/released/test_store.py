"""A store that release 0.1.0 wrote opens whole, and its profiles give the answers they gave then."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from screening import Screener
from screening.profiles import store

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
