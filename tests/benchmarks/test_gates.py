from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import EYE, EYE_FILE, FILM, FILM_FILE
from PIL import Image

from benchmark.gates import anatomy, damage, examples, networks, sources
from benchmark.gates.build import Recipe, train_gate
from benchmark.gates.doses import DOSES
from benchmark.gates.limits import limits
from benchmark.gates.sources import SIDE, Original
from screening.models.prepare import Views
from screening.pipeline.gate import Gate, gate_for
from screening.pipeline.gate.network import OUTPUTS

PICTURES = {"chest": Image.fromarray(FILM), "fundus": Image.fromarray(EYE)}


@pytest.fixture(scope="module")
def cases():
    return {kind: anatomy.labelled(picture.resize((SIDE, SIDE)), kind) for kind, picture in PICTURES.items()}


@pytest.mark.parametrize("kind", PICTURES)
def test_every_harmful_dose_changes_the_organ(cases, kind):
    case = cases[kind]
    for doses in DOSES[kind]:
        spoilt = doses.change(np.random.default_rng(0), case, doses.harmful[0])
        assert spoilt.image.shape[:2] == spoilt.organ.shape
        assert not np.array_equal(spoilt.image[spoilt.organ], case.image[case.organ]), doses.title


@pytest.mark.parametrize("dose", [0.03, 0.1, 0.3])
@pytest.mark.parametrize("change", [damage.covered, damage.blacked_out])
def test_the_dose_is_the_share_of_the_lungs_that_is_hidden(cases, change, dose):
    for seed in range(5):
        spoilt = change(np.random.default_rng(seed), cases["chest"], dose)
        assert np.mean(spoilt.masks[spoilt.organ, anatomy.HIDDEN] > 0) == pytest.approx(dose * 1.1, rel=0.3)


def test_the_landmarks_of_the_example_eye(cases):
    disc = anatomy.find_disc(PICTURES["fundus"])
    assert disc == pytest.approx((0.16, 0.46), abs=0.04)
    assert anatomy.find_fovea(cases["fundus"], disc, "left") == pytest.approx((0.5, 0.5), abs=0.04)


def test_a_mirrored_eye_is_taught_as_the_other_eye(cases):
    masks = cases["fundus"].masks.copy()
    masks[118:138, 108:118, anatomy.DISC] = masks[118:138, 138:148, anatomy.MACULA] = 255
    real = Original(anatomy.Labelled(cases["fundus"].image, masks), EYE[..., 1], {"left": 1})
    sides = set()
    for seed in range(20):
        case, targets = examples.usable(np.random.default_rng(seed), "fundus", real)
        disc, macula = (np.nonzero(case.masks[..., plane])[1].mean() for plane in (anatomy.DISC, anatomy.MACULA))
        assert targets["left"] == (disc < macula)
        sides.add(targets["left"])
    assert sides == {0, 1}


def test_a_tiny_run_writes_a_gate_that_opens(tmp_path, monkeypatch):
    def images(root, kind, part):
        row = {"image": FILM_FILE, "source": "nih"} if kind == "chest" else {"image": EYE_FILE, "source": "deepdrid"}
        graded = {"label": "none", "side": "left", "clarity": 10, "quality": 1, "good": True, "ungradable": False}
        return pd.DataFrame([row | graded] * 2)

    monkeypatch.setattr(sources, "images", images)
    monkeypatch.setattr(networks, "stages", partial(networks.stages, pretrained=False))
    recipe = Recipe(overview_steps=(1, 1), detail_steps=1, novelty_images=32, most_images=2)
    train_gate("fundus", tmp_path, tmp_path / "gate.onnx", tmp_path, recipe)
    gate = Gate("fundus", tmp_path / "gate.onnx")
    scores, appearance = gate.measure(Views(PICTURES["fundus"]))
    assert set(gate.limits.doubt) == set(gate_for("fundus").limits.doubt) < set(scores)
    assert appearance.shape == (40,)


def test_a_limit_lets_its_share_of_good_images_through():
    scores = dict.fromkeys(OUTPUTS, np.linspace(-10, 0, 1001))
    good = pd.DataFrame(scores).assign(good=True, source="odir", label="normal")
    chosen = limits(pd.concat([good, good.assign(good=False, unclear=9)]), "fundus")
    assert np.mean(good.unclear > chosen.stop["unclear"]) == pytest.approx(0.044, abs=0.002)
    assert chosen.doubt["compressed"] == 1  # its floor
