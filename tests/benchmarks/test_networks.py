import cv2
import numpy as np
import pytest
import torch
from helpers import EYE_FILE, FILM_FILE
from pytorch_grad_cam import GradCAM

from benchmark.training.export import restore
from benchmark.training.networks import Detector, StudyCNN
from screening import Screener, home
from screening.images import read
from screening.models.prepare import Views
from screening.profiles.profile import read_profile


def test_the_study_cnn_has_the_published_size():
    assert sum(p.numel() for p in torch.nn.Sequential(StudyCNN(), torch.nn.Linear(64, 2)).parameters()) == 285_634


@pytest.mark.parametrize("path", sorted((home.SHIPPED / "profiles").glob("*-cnn.json")), ids=lambda path: path.stem)
def test_features_and_grad_cam_match_pytorch(path):
    profile = read_profile(path)
    encoder = Screener(profile, on_trial=True).encoder
    encoded = encoder.encode(Views(read(FILM_FILE if profile.task.kind == "chest" else EYE_FILE).image))
    features, pixels = encoded.features, torch.from_numpy(encoded.view.pixels())[None]
    twin = restore(encoder.spec.folder / encoder.spec.weights, encoder.spec.preparation.region)
    assert twin(pixels)[0].detach().numpy() == pytest.approx(features, abs=2e-3)
    if isinstance(twin, Detector):  # its heat is its own map of the evidence, whose soft maximum is the logit
        maps = np.log(np.expm1(encoded.maps[-twin.evidence.out_channels :].astype(float)))
        assert np.log(np.exp(maps).mean((1, 2))) == pytest.approx(features[-len(maps) :], abs=1e-2)
        return
    refers = torch.tensor(profile.task.refers)

    def log_odds(features):
        logits = (
            torch.tensor(profile.head.weights) @ features + torch.tensor(profile.head.bias)
        ) / profile.calibration.class_temperature
        return logits[refers].logsumexp(0) - logits[~refers].logsumexp(0)

    with GradCAM(twin, [twin.body]) as cam:
        expected = cam(pixels, [log_odds])[0]
    found = cv2.resize(encoder.heat(encoded, profile.direction(features), "pooled"), expected.shape)
    assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] >= 0.99
