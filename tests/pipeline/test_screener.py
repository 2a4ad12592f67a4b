import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import EYE, EYE_FILE, FILM, FILM_FILE, dicom, packaged, save
from PIL import Image, ImageFilter

from screening import Screener, ScreeningError, home, tasks
from screening.models.prepare import SHOWN_SIDE, Preparation, Views, prepare
from screening.models.runtime import Network
from screening.pipeline import overlay
from screening.profiles import store


@pytest.mark.parametrize("task", ["pneumonia", "tuberculosis", "diabetic-retinopathy", "glaucoma", "eye-disease"])
def test_every_task_scores_its_own_kind_of_image_only(task):
    screener = Screener.open(task)
    own, other = (FILM_FILE, EYE_FILE) if tasks.load(task).kind == "chest" else (EYE_FILE, FILM_FILE)
    result = screener.score(own)
    assert result.decision == ("refer" if result.probability >= result.threshold else "no_referral")
    assert sum(result.class_probabilities[name] for name in tasks.load(task).referable) == pytest.approx(
        result.probability
    )
    assert (result.grade in tasks.load(task).referable) == (result.decision == "refer")
    assert (screener.score(other).decision, screener.score(other).probability) == ("cannot_assess", None)


RUINED = {
    "blurred": lambda p: np.asarray(Image.fromarray(p).filter(ImageFilter.GaussianBlur(10))),
    "dark": lambda p: p // 14,
    "washed out": lambda p: p // 8 + 200,
    "too small": lambda p: p[::6, ::6],
    "blank": lambda p: p * 0,
    "does not look like": lambda p: 255 - p,
    "": lambda p: np.random.default_rng(0).integers(0, 256, p.shape, np.uint8),
}


@pytest.mark.parametrize("cause", RUINED)
def test_a_ruined_image_gets_no_verdict(cause, tmp_path, tb, dr):
    for screener, pixels in ((tb, FILM), (dr, EYE)):
        result = screener.score(save(tmp_path / "a.png", RUINED[cause](pixels)))
        assert result.decision == "cannot_assess"
        assert cause in result.reason


@pytest.mark.parametrize("name", ["RG3_UNCR.dcm", "693_UNCR.dcm", "MR2_UNCR.dcm", "US1_UNCR.dcm"])
def test_other_examinations_are_stopped_by_their_pixels_alone(name, tmp_path, tb, dr):
    from screening.images import read

    read(packaged(name)).image.save(tmp_path / "a.png")
    assert {screener.score(tmp_path / "a.png").decision for screener in (tb, dr)} == {"cannot_assess"}


def test_a_cut_off_or_cropped_fundus_is_still_scored(tmp_path, dr):
    for pixels in (EYE[60:-60], np.pad(EYE, ((20, 20), (200, 90), (0, 0)))):
        assert dr.score(save(tmp_path / "a.png", pixels)).probability is not None


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"Modality": "CT"}, "modality"),
        ({"BodyPartExamined": "ANKLE"}, "body part"),
        ({"ViewPosition": "LL"}, "view"),
        ({"PatientAge": "009Y"}, "ages 15 and over"),
        ({"PatientBirthDate": "20200101", "StudyDate": "20260101"}, "age is 6"),
    ],
)
def test_the_header_can_rule_an_image_out(tags, cause, tmp_path, tb):
    assert cause in tb.score(dicom(tmp_path / "a", **tags)).reason


def test_age_limits_follow_the_profile(tmp_path):
    child, adult = (dicom(tmp_path / age, PatientAge=age, Modality="DX", ViewPosition="PA") for age in ("004Y", "050Y"))
    assert Screener.open("pneumonia").score(child).probability is not None
    assert "children" in Screener.open("pneumonia", model="study-pneumoniamnist-cnn").score(adult).reason


@pytest.mark.parametrize("broken", ["encoder", "gate", "locator"])
@pytest.mark.parametrize("fault", ["nan", "error"])
def test_a_failing_network_never_clears_anyone(broken, fault, tb, monkeypatch):
    network = {"encoder": tb.encoder._network, "gate": tb.gate._network, "locator": tb.encoder.locator}[broken]
    real = network.run
    monkeypatch.setattr(
        network, "run", lambda *inputs: [output * np.nan for output in real(*inputs)] if fault == "nan" else 1 / 0
    )
    result = tb.score(FILM_FILE)
    assert (result.decision, result.probability) == ("cannot_assess", None)


def test_a_faulty_accelerator_is_caught_at_load(tb, monkeypatch):
    real = Network.run

    def faulty(network, pixels):
        return [output * (1.1 if "maps" in network.outputs else 1) for output in real(network, pixels)]

    monkeypatch.setattr(Network, "run", faulty)
    with pytest.raises(ScreeningError, match="self-check"):
        Screener(tb.profile)


@pytest.mark.parametrize(
    "change", [{"mean": [0.5, 0.5, 0.5]}, {"std": [1 / 255] * 3}, {"bgr": True}, {"size": 416}, "weights"]
)
def test_a_profile_refuses_other_preprocessing_or_weights(change, dr, own_store):
    entry = json.loads((home.SHIPPED / "encoders" / "retina.json").read_text())["retina"]
    folder = home.folder("imported") / "mine"
    folder.mkdir()
    shutil.copyfile(home.SHIPPED / "encoders" / "retina.onnx", folder / "retina.onnx")
    (folder / "mine.json").write_text(json.dumps({"mine": entry}))
    assert Screener(dr.profile.replaced(encoder="mine")).score(EYE_FILE).probability == dr.score(EYE_FILE).probability
    if change == "weights":
        content = bytearray((folder / "retina.onnx").read_bytes())
        content[len(content) // 2] ^= 1
        (folder / "retina.onnx").write_bytes(content)
    else:
        (folder / "mine.json").write_text(json.dumps({"mine": entry | {"preparation": entry["preparation"] | change}}))
    with pytest.raises(ScreeningError, match="other weights or preprocessing"):
        Screener(dr.profile.replaced(encoder="mine"))


def test_a_head_in_the_wrong_label_order_fails_at_load(tb):
    head = type(tb.profile.head)(weights=tb.profile.head.weights[::-1], bias=tb.profile.head.bias[::-1])
    with pytest.raises(ScreeningError, match="self-check"):
        Screener(tb.profile.replaced(head=head))


def test_an_absent_device_is_an_error(tb):
    import onnxruntime

    for device in ["mps"] + ["cuda"] * ("CUDAExecutionProvider" not in onnxruntime.get_available_providers()):
        with pytest.raises(ScreeningError, match=f"(?i){device}"):
            Screener(tb.profile, device)


def test_loaded_models_rest_when_idle(tb):
    screeners = [Screener(tb.profile, threads=2) for _ in range(2)]
    for screener in screeners:
        screener.score(FILM_FILE)
    assert {
        s.encoder._network._session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning")
        for s in screeners
    } == {"0"}


def test_scoring_opts_out_of_telemetry_first_and_loads_nothing_heavy():
    program = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
seen = []
def note(event, args):
    if event == "import" and args[0] == "onnxruntime":
        seen.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(note)
from screening import Screener
Screener.open("tuberculosis").overlay({str(FILM_FILE)!r})
print(seen, {{"torch", "gradio", "scipy", "pandas", "benchmark"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "['1'] set()"


@pytest.mark.parametrize(
    ("region", "short_side"), [("whole", None), ("centre", None), ("centre", 256), ("padded", None), ("field", None)]
)
def test_heat_lands_where_the_marker_is(region, short_side):
    pixels = np.zeros((2000, 3000, 3), np.uint8)
    pixels[100:1900, 700:2700] = 60
    pixels[480:560, 1980:2060] = 255
    image = Image.fromarray(pixels)
    view = prepare(
        Views(image), Preparation(region=region, size=224, short_side=short_side, mean=(0, 0, 0), std=(1, 1, 1))
    )
    heat = (view.pixels()[0] > 0.7) * 1.0
    drawn = np.asarray(overlay.draw(Views(Image.new("RGB", image.size, (100, 100, 100))), heat, view.box), int)
    y, x = np.nonzero(drawn[..., 0] - drawn[..., 2] > 80)
    assert np.array([x.mean(), y.mean()]) * 3000 / SHOWN_SIDE == pytest.approx([2020, 520], abs=15)
    assert drawn[200, 20, 0] == (50 if region in ("centre", "field") else 100)  # what was not seen is dimmed


def test_a_flat_map_is_reported_as_unavailable():
    with pytest.raises(ScreeningError, match="No heat map"):
        overlay.draw(Views(Image.fromarray(FILM)), np.zeros((7, 7)), (0, 0, 480, 512))


def test_a_model_without_a_profile_says_how_to_get_one():
    with pytest.raises(ScreeningError, match="has no profile for glaucoma") as refusal:
        store.resolve("glaucoma", "flair-zero-shot")
    assert "calibrate FOLDER --task glaucoma --model flair-zero-shot" in " ".join(refusal.value.__notes__)
