"""Getting a model: from a stand-in hub on loopback, and from a folder."""

import os
import shutil

import numpy as np
import pytest
import torch
import transformers
from checkpoints import SMALL_BERT, bert, biomedclip_files, biomedclip_state, declare_vit, flair_state
from huggingface_hub import constants
from safetensors.torch import save_file
from stand_in_hub import serving

from screening import ScreeningError, home
from screening.models import catalogue, foundation, libraries, weights
from screening.models.encoder import Encoder
from screening.profiles import transfer


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    with serving() as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        yield hub


@pytest.fixture
def published(hub, tmp_path):
    """The hub serves a small model under DINOv2's name."""
    declare_vit(tmp_path / "published")
    hub.publish(spec := catalogue.load("dinov2-small"), tmp_path / "published")
    return spec


def test_a_download_is_converted_and_runs_on_another_store_without_pytorch(published, hub, tmp_path, monkeypatch):
    assert weights.needs(published) == ["weights"]
    steps = []
    weights.install(published, progress=lambda *step: steps.append(step))
    size = (published.folder / published.weights).stat().st_size
    assert steps[-3:] == [
        ("Downloading DINOv2 small", size, size),
        ("Checking DINOv2 small", 0, 0),
        ("Converting DINOv2 small", 0, 0),
    ]
    weights.install(published)
    assert [name for name, _ in hub.requests] == ["config.json", "model.safetensors"]
    expected = Encoder(published)
    transfer.export_model("dinov2-small", tmp_path / "stick")
    monkeypatch.setenv("SCREENING_HOME", str(tmp_path / "laptop"))
    monkeypatch.setattr(libraries, "present", lambda: False)
    assert weights.needs(catalogue.load("dinov2-small")) == ["libraries", "weights"]
    transfer.import_model(tmp_path / "stick")
    found = Encoder(catalogue.load("dinov2-small"))
    assert found.fingerprint() == expected.fingerprint()
    assert np.array_equal(found.reference(), expected.reference())


@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_connection_installs_nothing_and_the_next_try_resumes(published, hub, ranges, tmp_path):
    hub.spoil, hub.ranges = lambda content: content[:300_000], ranges
    with pytest.raises(ScreeningError, match="goes on from where it stopped"):
        weights.install(published)
    assert not published.installed
    hub.spoil = lambda content: content
    weights.install(published)
    assert hub.requests[2:] == [("model.safetensors", 2**18 if ranges else 0)]
    assert weights.checksum(published.folder / published.weights) == weights.checksum(
        tmp_path / "published" / published.weights
    )


def test_cancelling_keeps_what_has_arrived(published, hub):
    def cancel(step, done, total):
        if done > 100_000:
            raise ScreeningError("Cancelled.")

    with pytest.raises(ScreeningError, match="Cancelled"):
        weights.install(published, progress=cancel)
    weights.install(published)
    assert hub.requests[-1] == ("model.safetensors", 2**18)


def test_a_damaged_download_is_thrown_away(published, hub):
    hub.spoil = lambda content: content[:-4] + b"oops" if len(content) > 10_000 else content
    with pytest.raises(ScreeningError, match="arrived damaged"):
        weights.install(published)
    assert not published.installed
    assert not list(home.folder("incoming").rglob("*.part"))


def test_a_gated_model_asks_for_a_token_and_keeps_none(published, hub, own_store):
    spec = published.model_copy(update={"hub": published.hub.model_copy(update={"gated": True})})
    hub.token = "a-made-up-token"
    assert weights.needs(spec) == ["token", "weights"]
    with pytest.raises(ScreeningError, match="needs an access token"):
        weights.install(spec, token="wrong")
    weights.install(spec, token=hub.token)
    assert weights.needs(spec) == []
    assert not any(hub.token.encode() in path.read_bytes() for path in own_store.rglob("*") if path.is_file())


def test_a_bad_copy_replaces_nothing_and_blocks_nothing(published, tmp_path):
    (tmp_path / "page").write_text("<html>Sign in</html>")
    with pytest.raises(ScreeningError, match="incomplete or damaged"):
        weights.install(published, tmp_path / "page")
    weights.install(published)
    before = weights.checksum(published.folder / published.weights)
    declare_vit(tmp_path / "other")
    for source in (tmp_path / "page", tmp_path / "other"):
        with pytest.raises(ScreeningError, match="already here with other weights"):
            weights.install(published, source)
    assert weights.checksum(published.folder / published.weights) == before
    transfer.remove_model(published.name)
    weights.install(published, tmp_path / "other")
    assert weights.converted(published)["sha256"] == weights.checksum(tmp_path / "other" / published.weights)


def test_a_copied_store_is_not_converted_again(published, monkeypatch):
    weights.install(published)
    os.utime(published.folder / published.weights, (0, 0))
    monkeypatch.setattr(libraries, "present", lambda: False)
    assert weights.needs(published) == []


@pytest.fixture
def unconverted(monkeypatch):
    monkeypatch.setattr(weights, "converted", lambda spec: None)


def test_biomedclips_own_folder_is_enough(hub, tmp_path, unconverted):
    spec = catalogue.load("biomedclip")
    theirs = spec.model_copy(update={"folder": tmp_path / "theirs"})
    config = biomedclip_files(theirs, "vit_tiny_patch16_224", num_hidden_layers=2, **SMALL_BERT)
    torch.save(biomedclip_state(config, "vit_tiny_patch16_224")[0], theirs.folder / spec.weights)
    (theirs.folder / "special_tokens_map.json").write_text("{}")
    shutil.copy(theirs.folder / "text" / "vocab.txt", theirs.folder)
    expected = foundation.load(theirs, "cpu").text(["a chest"])
    shutil.rmtree(theirs.folder / "text")
    weights.install(spec, theirs.folder)
    assert torch.equal(foundation.load(spec, "cpu").text(["a chest"]), expected)


def test_flairs_own_folder_serves_probes_and_a_later_download_adds_the_vocabulary(hub, tmp_path, unconverted):
    spec, theirs = catalogue.load("flair"), tmp_path / "theirs"
    config = bert(tmp_path / "second" / "text", num_hidden_layers=3, **SMALL_BERT)
    transformers.PretrainedConfig().save_pretrained(theirs)
    save_file(flair_state(config)[0], theirs / spec.weights)
    weights.install(spec, theirs)
    tower = foundation.load(spec, "cpu")
    with pytest.raises(ScreeningError, match=r"vocab\.txt"):
        tower.text(["glaucoma"])
    hub.publish(spec, tmp_path / "second")
    weights.install(spec)
    assert tower.text(["glaucoma"]).shape == (1, 512)


def test_too_little_memory_is_said_before_any_download(published, hub):
    spec = published.model_copy(update={"hub": published.hub.model_copy(update={"converting_gigabytes": 99_000})})
    with pytest.raises(ScreeningError, match="takes 99000 GB of memory"):
        weights.install(spec)
    assert not hub.requests
