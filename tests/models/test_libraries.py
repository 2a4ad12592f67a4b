"""The real pip, with a made-up library from a folder."""

import sys
import zipfile
from types import SimpleNamespace

import pytest

from screening import ScreeningError, tasks
from screening.models import hub, libraries
from screening.profiles import readiness


@pytest.fixture
def lacking(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "made_up_torch-2.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("made_up_torch.py", "ANSWER = 42")
        wheel.writestr(
            "made_up_torch-2.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: made-up-torch\nVersion: 2.0"
        )
        wheel.writestr("made_up_torch-2.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("made_up_torch-2.0.dist-info/RECORD", "")
    project = SimpleNamespace(
        requires=["numpy>=2", "made-up-torch; extra == 'foundation'", "absent; extra == 'dev'"],
        read_text=lambda _: "# Tested\nmade_up_torch==1.0\n",
    )
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setattr(libraries.metadata, "distribution", lambda _: project)
    monkeypatch.setattr(libraries, "_MODULES", ("made_up_torch",))
    monkeypatch.setattr(libraries, "MEGABYTES", 400)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield project
    sys.modules.pop("made_up_torch", None)


def test_they_go_into_the_store_in_another_version_if_the_tested_one_is_not_made(lacking, own_store):
    libraries.install()
    module = __import__("made_up_torch")
    assert module.ANSWER == 42
    assert module.__file__.startswith(str(own_store.resolve()))


def test_a_failure_leaves_nothing_and_keeps_advice_out_of_the_message(lacking, monkeypatch):
    lacking.requires = ["absent; extra == 'foundation'"]
    with pytest.raises(ScreeningError, match="could not be installed"):
        libraries.install()
    monkeypatch.setenv("SCREENING_COMMAND", "python run.py")
    with pytest.raises(ScreeningError) as raised:
        libraries.require()
    assert "run.py" not in str(raised.value)
    assert raised.value.__notes__ == ["Or run: python run.py models libraries"]


def test_the_list_of_models_says_what_each_needs(lacking, monkeypatch):
    monkeypatch.setattr(hub, "has_token", lambda: False)
    entries = readiness.models(tasks.load("glaucoma"))
    labels = {entry.model: entry.label for entry in entries}
    assert entries[0].ready
    assert "retfound-probe" not in labels
    assert labels["retfound-field-probe"] == (
        "retfound-field-probe (needs libraries of about 400 MB, an access token, weights of 4 GB and a profile)"
    )
    assert "weights of 533 MB and a profile" in labels["flair-zero-shot"]
