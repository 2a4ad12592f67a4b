"""The real loaders on seeded checkpoints in the upstream layouts.

Published sizes are checked on the meta device; behaviour is checked on the same layouts with fewer layers.
"""

import argparse
import json
import shutil
import sys

import numpy as np
import open_clip
import pytest
import timm
import torch
import torchvision
import transformers
from helpers import EYE, FILM_FILE, made_up_site
from PIL import Image
from safetensors.torch import save_file
from torch.nn.functional import layer_norm, normalize

from screening import Screener, ScreeningError, calibrate, home, tasks
from screening.calibration import fit
from screening.models import catalogue, foundation, weights
from screening.models.encoder import Encoder
from screening.models.foundation import flair, libraries, published
from screening.models.prepare import Views, prepare
from screening.profiles import store, transfer

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "fundus", "photograph", "of", "glaucoma", "chest", "normal"]
PIXELS = torch.rand(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def bert(folder, **sizes):
    config = transformers.BertConfig(**sizes)
    config.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    return config


def prefixed(prefix, module):
    return {prefix + key: value for key, value in module.state_dict().items()}


def biomedclip_files(spec, architecture, **sizes):
    config = bert(spec.folder / "text", **sizes)
    transformers.BertTokenizer.from_pretrained(spec.folder / "text").save_pretrained(spec.folder)
    name = spec.text_hub.repo
    vision = {
        "timm_model_name": architecture,
        "timm_model_pretrained": False,
        "timm_pool": "",
        "timm_proj": "linear",
        "image_size": 224,
    }
    text = {
        "hf_model_name": name,
        "hf_tokenizer_name": name,
        "hf_proj_type": "mlp",
        "hf_pooler_type": "cls_last_hidden_state_pooler",
        "context_length": 256,
    }
    (spec.folder / "open_clip_config.json").write_text(
        json.dumps({"model_cfg": {"embed_dim": 512, "vision_cfg": vision, "text_cfg": text}})
    )
    (spec.folder / spec.weights).touch()
    return config


def biomedclip_state(config, architecture):
    trunk, text = (
        timm.create_model(architecture, num_classes=0),
        transformers.BertModel(config, add_pooling_layer=False),
    )
    middle = (config.hidden_size + 512) // 2
    rest = {"logit_scale": torch.tensor(4.4454), "visual.head.proj.weight": torch.randn(512, trunk.num_features)}
    rest |= {
        "text.proj.0.weight": torch.randn(middle, config.hidden_size),
        "text.proj.2.weight": torch.randn(512, middle),
    }
    return prefixed("visual.trunk.", trunk) | prefixed("text.transformer.", text) | rest, trunk.eval()


def flair_state(config):
    resnet, text = torchvision.models.resnet50().eval(), transformers.BertModel(config).eval()
    resnet.fc = torch.nn.Identity()
    rest = {
        "logit_scale": torch.tensor(9.0),
        "vision_model.projection_head_vision.projection.weight": torch.randn(512, 2048),
    }
    rest["text_model.projection_head_text.projection.weight"] = torch.randn(512, config.hidden_size)
    return prefixed("vision_model.model.", resnet) | prefixed("text_model.model.", text) | rest, text


@pytest.mark.filterwarnings("ignore:.*meta")
def test_the_published_layouts_load_strictly_with_the_published_sizes(monkeypatch):
    def loaded(name, state):
        for module in (libraries, flair):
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
    config = biomedclip_files(
        spec, "vit_tiny_patch16_224", hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32
    )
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
    state, text = flair_state(
        bert(spec.folder / "text", hidden_size=32, num_hidden_layers=3, num_attention_heads=2, intermediate_size=32)
    )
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


def declare_vit(folder):
    config = transformers.Dinov2Config(
        hidden_size=48, num_hidden_layers=2, num_attention_heads=2, image_size=224, patch_size=16
    )
    transformers.Dinov2Model(config).save_pretrained(folder)
    (home.folder("encoders") / "mine.toml").write_text(
        f"[mine]\nloader = 'transformers'\nlicence = 'none'\nfolder = '{folder}'\nweights = 'model.safetensors'\n"
        "preparation = { region = 'whole', size = 224, mean = [0.5, 0.5, 0.5], std = [0.25, 0.25, 0.25] }\n"
    )
    return catalogue.load("mine")


def test_a_vits_heat_peaks_on_a_planted_patch(tmp_path):
    encoder = Encoder(declare_vit(tmp_path))
    blank = np.full((224, 224, 3), 128, np.uint8)
    marked = blank.copy()
    marked[48:80, 160:192] = 255
    plain, planted = (encoder.encode(Views(Image.fromarray(pixels))) for pixels in (blank, marked))
    heat = encoder.heat(planted, planted.features - plain.features, "pooled")
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    assert (48 <= y < 80, 160 <= x < 192) == (True, True)


def test_a_timm_encoder_takes_one_entry(tmp_path):
    model = timm.create_model("resnet10t").eval()
    save_file(model.state_dict(), tmp_path / "w.safetensors")
    spec = declare_vit(tmp_path).model_copy(
        update={"loader": "timm", "architecture": "resnet10t", "weights": "w.safetensors"}
    )
    assert torch.allclose(Encoder(spec).tower(PIXELS), model.forward_features(PIXELS).mean((2, 3)), atol=1e-5)


def test_a_declared_encoder_is_calibrated_and_carried_to_a_plain_install(tmp_path, monkeypatch):
    declare_vit(tmp_path / "weights")
    folder = made_up_site(tmp_path / "site", 42)
    profile = store.add(calibrate(folder, "diabetic-retinopathy", model="mine-probe").profile)
    expected = Screener(profile).score(folder / "positive/0.png")
    transfer.export_model("mine", tmp_path / "stick")
    monkeypatch.setenv("SCREENING_HOME", str(tmp_path / "laptop"))
    monkeypatch.setitem(sys.modules, "screening.models.foundation", None)
    transfer.import_model(tmp_path / "stick")
    screener = Screener.open("diabetic-retinopathy", model="mine-probe")
    assert screener.score(folder / "positive/0.png") == expected
    with pytest.raises(ScreeningError, match="`models` extra"):
        screener.overlay(folder / "positive/0.png")


def test_missing_weights_are_an_error_and_nothing_is_fetched_unasked(monkeypatch):
    monkeypatch.setattr(weights, "_download", lambda *_: pytest.fail("downloaded"))
    with pytest.raises(ScreeningError, match="screening models install dinov2-small"):
        Screener.open("tuberculosis", profile="tuberculosis-dinov2-small-probe")


def test_no_float64_reaches_a_device(tmp_path):
    assert Encoder(declare_vit(tmp_path)).tower._tensor(np.zeros(3)).dtype == torch.float32
