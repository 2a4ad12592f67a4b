"""The real loaders on seeded checkpoints in the upstream layouts.

Published sizes are checked on the meta device; behaviour is checked on the same layouts with fewer layers.
"""

import argparse
import json
import shutil

import numpy as np
import open_clip
import pytest
import timm
import torch
from checkpoints import SMALL_BERT, bert, biomedclip_files, biomedclip_state, declare_vit, flair_state
from helpers import EYE, FILM_FILE
from PIL import Image
from safetensors.torch import save_file
from torch.nn.functional import layer_norm, normalize

from screening import Screener, ScreeningError, tasks
from screening.calibration import fit
from screening.models import catalogue, foundation, hub
from screening.models.encoder import Encoder
from screening.models.foundation import flair, loaders, published
from screening.models.foundation.tower import _as_grid
from screening.models.prepare import Views, prepare

PIXELS = torch.rand(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.filterwarnings("ignore:.*meta")
def test_the_published_layouts_load_strictly_with_the_published_sizes(monkeypatch):
    def loaded(name, state):
        for module in (loaders, flair):
            monkeypatch.setattr(module, "read_checkpoint", lambda _: state)
        return sum(
            p.numel() for p in foundation._LOADERS[catalogue.load(name).loader](catalogue.load(name)).parameters()
        )

    real = open_clip.create_model
    monkeypatch.setattr(open_clip, "create_model", lambda *a, **k: real(*a, **k, device="meta"))
    configs = (
        biomedclip_files(catalogue.load("biomedclip"), "vit_base_patch16_224"),
        bert(catalogue.load("flair").folder / "text", vocab_size=28996),
    )
    with torch.device("meta"):
        state = biomedclip_state(configs[0], "vit_base_patch16_224")[0]
        assert (len(state), loaded("biomedclip", state)) == (351, 195_902_721)  # 352 with the obsolete position_ids
        assert loaded("flair", flair_state(configs[1])[0]) == 133_260_097
        state = timm.create_model("vit_large_patch16_224", num_classes=0).state_dict()
        assert (len(state), loaded("retfound", state) + 2 * 1024) == (
            294,
            303_301_632,
        )  # the unused final norm is dropped
        state = real("ViT-H-14", device="meta").state_dict()
        assert (state["visual.proj"].shape, round(loaded("openclip", state) / 1e6, 2)) == ((1280, 1024), 986.11)


def test_biomedclip_runs_from_a_folder_and_pools_the_class_token():
    spec = catalogue.load("biomedclip")
    config = biomedclip_files(spec, "vit_tiny_patch16_224", num_hidden_layers=2, **SMALL_BERT)
    state, trunk = biomedclip_state(config, "vit_tiny_patch16_224")
    torch.save(
        state | {"text.transformer.embeddings.position_ids": torch.arange(512)[None]}, spec.folder / spec.weights
    )
    encoder = Encoder(spec)
    pooled, projected = encoder.tower.image(PIXELS)
    assert torch.allclose(pooled, trunk.forward_features(PIXELS)[:, 0], atol=1e-5)
    assert torch.allclose(projected, pooled @ state["visual.head.proj.weight"].T, atol=1e-4)
    assert np.linalg.norm(fit.zero_shot(encoder, tasks.load("glaucoma")).matrix, axis=1) == pytest.approx(
        [85.23] * 2, abs=0.01
    )
    with pytest.raises(ScreeningError, match="differs from its published output"):
        published.verify(encoder, FILM_FILE)


def test_flair_counts_padding_and_refuses_a_missing_layer():
    spec = catalogue.load("flair")
    state, text = flair_state(bert(spec.folder / "text", num_hidden_layers=3, **SMALL_BERT))
    save_file(state, spec.folder / spec.weights)
    tower = foundation.load(spec, "cpu")
    ids = torch.tensor([[2, 9, 3, 0, 0], [2, 5, 6, 7, 3]])
    hidden = text(ids, attention_mask=ids > 0, output_hidden_states=True).hidden_states
    expected = normalize(
        normalize(sum(hidden[n].mean(1) for n in (1, 2, 3)))
        @ state["text_model.projection_head_text.projection.weight"].T
    )
    assert tower.prototypes([["Glaucoma", "a fundus photograph"]])[0] == pytest.approx(
        100 * expected.mean(0).detach().numpy(), abs=2e-3
    )
    assert not torch.allclose(normalize(tower.text(["glaucoma"]))[0], expected[0], atol=1e-3)
    del state["vision_model.model.layer4.2.conv3.weight"]
    save_file(state, spec.folder / spec.weights)
    with pytest.raises(ScreeningError, match=r"layer4\.2\.conv3"):
        foundation.load(spec, "cpu")


def test_retfound_pools_patches_without_the_trained_norm_and_runs_no_pickle(tmp_path):
    spec = catalogue.load("retfound").model_copy(update={"architecture": "vit_tiny_patch16_224", "folder": tmp_path})
    model = timm.create_model(spec.architecture, num_classes=0).eval()
    torch.nn.init.normal_(model.norm.weight)
    state = model.state_dict() | {"mask_token": torch.zeros(1), "decoder_embed.weight": torch.zeros(1)}
    torch.save({"model": state, "args": argparse.Namespace(), "epoch": 800}, tmp_path / spec.weights)
    tokens = model.blocks(model._pos_embed(model.patch_embed(PIXELS)))
    assert torch.allclose(
        foundation.load(spec, "cpu")(PIXELS), layer_norm(tokens[:, 1:].mean(1), (192,), eps=1e-6), atol=1e-4
    )
    torch.save({"model": state, "args": shutil.rmtree}, tmp_path / spec.weights)
    with pytest.raises(ScreeningError, match="Weights only load failed"):
        foundation.load(spec, "cpu")


def test_openclip_gives_features_before_and_after_projection(tmp_path):
    config = {
        "embed_dim": 16,
        "vision_cfg": {"image_size": 224, "layers": 2, "width": 64, "patch_size": 14},
        "text_cfg": {"width": 32, "heads": 2, "layers": 1},
    }
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    spec, model = (
        catalogue.load("openclip").model_copy(update={"architecture": None, "folder": tmp_path}),
        open_clip.CLIP(**config).eval(),
    )
    torch.save(model.state_dict(), tmp_path / spec.weights)
    encoder = Encoder(spec)
    encoded = encoder.encode(Views(Image.fromarray(EYE)))
    features, pixels = encoded.features, torch.from_numpy(spec.preparation.normalised(encoded.view.pixels()))[None]
    assert encoder.part(features, "pooled").shape == (64,)
    assert encoder.part(features, "projected") == pytest.approx(
        model.encode_image(pixels, normalize=True)[0].detach().numpy(), abs=1e-4
    )
    assert np.ptp(encoder.heat(encoded, np.linspace(-1, 1, 16), "projected")) > 0


def test_preprocessing_matches_upstream():
    from torchvision.transforms import v2

    image = Image.fromarray(EYE[50:-73])
    upstream = open_clip.image_transform(224, is_train=False)(image)
    how = catalogue.load("biomedclip").preparation
    assert how.normalised(prepare(Views(image), how).pixels()) == pytest.approx(upstream.numpy(), abs=1e-5)
    padded = np.zeros((3, 512, 512), np.float32)
    padded[:, :407] = v2.functional.resize(v2.functional.pil_to_tensor(image) / 255, [407, 512], antialias=True)
    assert np.abs(prepare(Views(image), catalogue.load("flair").preparation).pixels() - padded).max() < 1.1 / 255


def test_a_vits_heat_peaks_on_a_planted_patch(tmp_path):
    encoder = Encoder(declare_vit(tmp_path))
    blank = np.full((224, 224, 3), 128, np.uint8)
    marked = blank.copy()
    marked[48:80, 160:192] = 255
    plain, planted = (encoder.encode(Views(Image.fromarray(pixels))) for pixels in (blank, marked))
    heat = encoder.heat(planted, planted.features - plain.features, "pooled")
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    assert (y in (3, 4), x in (10, 11)) == (True, True)  # patches of 16 pixels


def test_heat_is_what_the_grad_cam_library_gives(tmp_path):
    from pytorch_grad_cam import GradCAM

    tower, direction = foundation.load(declare_vit(tmp_path), "cpu"), torch.linspace(-1, 1, 96)
    heat = tower.heat(PIXELS[0].numpy(), direction.numpy(), "pooled")
    with GradCAM(tower, [tower.cam_layer()], reshape_transform=_as_grid) as cam:
        expected = cam(PIXELS.clone().requires_grad_(), [lambda features: features @ direction])[0]
    enlarged = np.asarray(Image.fromarray(heat).resize((224, 224), Image.Resampling.BILINEAR))
    assert np.corrcoef(enlarged.ravel(), expected.ravel())[0, 1] > 0.999


def test_retfound_crops_the_field_first_and_its_released_twin_does_not():
    def box(name):
        wide = Image.fromarray(np.pad(EYE, ((0, 0), (500, 100), (0, 0))))
        return prepare(Views(wide), catalogue.load(name).preparation).box

    assert [np.mean(box(name)[::2]) for name in ("retfound-field", "retfound")] == pytest.approx([800, 600], abs=5)
    assert catalogue.load("retfound-field").folder == catalogue.load("retfound").folder


def test_a_timm_encoder_takes_one_entry(tmp_path):
    model = timm.create_model("resnet10t").eval()
    save_file(model.state_dict(), tmp_path / "w.safetensors")
    spec = declare_vit(tmp_path).model_copy(
        update={"loader": "timm", "architecture": "resnet10t", "weights": "w.safetensors"}
    )
    assert torch.allclose(Encoder(spec).tower(PIXELS), model.forward_features(PIXELS).mean((2, 3)), atol=1e-5)


def test_missing_weights_are_an_error_and_nothing_is_fetched_unasked(monkeypatch):
    monkeypatch.setattr(hub, "download", lambda *_, **__: pytest.fail("downloaded"))
    with pytest.raises(ScreeningError, match="screening models install dinov2-small"):
        Screener.open("tuberculosis", profile="tuberculosis-dinov2-small-probe")


def test_no_float64_reaches_a_device(tmp_path):
    assert Encoder(declare_vit(tmp_path)).tower._tensor(np.zeros(3)).dtype == torch.float32
