import json
import shutil

import onnx
import pytest
from helpers import FILM_FILE

from screening import Screener, ScreeningError, home
from screening.models import catalogue
from screening.models.encoder import Encoder
from screening.profiles import store, transfer
from screening.profiles.profile import fingerprint


@pytest.fixture
def stick(tb, tmp_path):
    """An export under the shipped encoder's name, from a release in which its file was another."""
    transfer.write_encoder(tb.encoder.spec, tmp_path / "encoders")
    spec = tb.encoder.spec.model_copy(update={"folder": tmp_path / "encoders"})
    network = onnx.load(spec.folder / spec.weights)
    network.doc_string = "another release"
    onnx.save(network, spec.folder / spec.weights)
    own = fingerprint(Encoder(spec), tb.profile.task, tb.profile.method, "pooled", tb.profile.shrink)
    transfer.write_profile(tb.profile.replaced(name="theirs", fingerprint=own), tmp_path)
    return tmp_path


def test_an_encoder_whose_name_is_taken_gets_another_and_its_profiles_work(stick, tb):
    (profile,) = transfer.import_model(stick)
    assert profile.encoder.startswith(f"{tb.profile.encoder}-")
    assert Screener(profile).score(FILM_FILE).probability == tb.score(FILM_FILE).probability
    assert Screener(tb.profile).encoder.fingerprint() == tb.encoder.fingerprint()
    assert [again.name for again in transfer.import_model(stick)] == [profile.name]


def test_importing_an_old_encoder_rescues_the_stored_profile_that_it_locked_out(stick):
    locked = store.add(store.load(stick / "profiles" / "theirs.json"))
    shutil.rmtree(stick / "profiles")
    with pytest.raises(ScreeningError, match="other weights"):
        Screener(locked)
    (rescued,) = transfer.import_model(stick)
    assert Screener(rescued).profile.threshold == locked.threshold


@pytest.mark.parametrize("fault", ["truncated", "absent", "other preparation"])
def test_a_bad_export_is_refused_and_leaves_nothing(stick, tb, fault):
    spec, before = tb.encoder.spec, catalogue.available()
    if fault == "truncated":
        (stick / "encoders" / spec.weights).write_bytes(b"half")
    elif fault == "absent":
        (stick / "encoders" / spec.weights).unlink()
    else:
        entry = json.loads((path := stick / "encoders" / f"{spec.name}.json").read_bytes())
        entry[spec.name]["preparation"]["interpolation"] = "bilinear"
        path.write_text(json.dumps(entry))
    with pytest.raises(ScreeningError, match="again"):
        transfer.import_model(stick)
    assert (catalogue.available(), list(home.folder("profiles").iterdir())) == (before, [])


def test_an_imported_model_is_removed_unless_it_is_in_use(stick):
    profile = store.make_active(transfer.import_model(stick)[0])
    with pytest.raises(ScreeningError, match="active profile"):
        transfer.remove_model(profile.encoder)
    store.roll_back("tuberculosis")
    transfer.remove_model(profile.encoder)
    assert profile.encoder not in catalogue.available()
