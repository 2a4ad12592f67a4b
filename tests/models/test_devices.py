"""GPUs are mocked here: CUDA, CoreML and MPS have never been run for real."""

import numpy as np
import onnxruntime
import pytest
import torch
from checkpoints import declare_vit

from screening import Screener, ScreeningError
from screening.models import foundation, runtime, weights
from screening.models.encoder import Encoder

COREML, CUDA = "CoreMLExecutionProvider", "CUDAExecutionProvider"


@pytest.fixture
def gpu(monkeypatch):
    """Gives ONNX Runtime a provider whose outputs are the CPU's after `change`. Returns what was called."""

    def pretend(provider, change=lambda output: output):
        calls = []

        class Session(onnxruntime.InferenceSession):
            def __init__(self, path, options, providers):
                self.on_gpu = len(providers) > 1
                calls.extend(["session"] * self.on_gpu)
                super().__init__(path, options, providers=providers[-1:])

            def get_providers(self):
                return [provider] * self.on_gpu + super().get_providers()

            def run(self, *arguments):
                return [change(output) if self.on_gpu else output for output in super().run(*arguments)]

        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [provider, "CPUExecutionProvider"])
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: calls.append("preload"))
        monkeypatch.setattr(runtime, "on_a_mac", lambda: provider == COREML)
        return calls

    return pretend


def crash(*_, **__):
    raise RuntimeError("no kernel image is available")


def test_a_mac_uses_coreml_and_says_so(gpu, tb, caplog):
    gpu(COREML)
    assert Screener(tb.profile, "mps").encoder.device == "coreml"
    assert "runs on CoreML" in caplog.text


@pytest.mark.parametrize("change", [lambda output: output.astype(np.float16), lambda output: output * np.nan, crash])
@pytest.mark.parametrize(("provider", "device"), [(COREML, "mps"), (CUDA, "auto")])
def test_a_gpu_that_fails_or_differs_gives_way_to_the_cpu(gpu, tb, caplog, provider, device, change):
    gpu(provider, change)
    encoder = Encoder(tb.encoder.spec, device)
    assert (encoder.device, "runs on the CPU" in caplog.text) == ("cpu", True)
    assert np.array_equal(encoder.reference(), tb.encoder.reference())


def test_cuda_loads_its_libraries_first_and_must_work_when_named(gpu, tb):
    calls = gpu(CUDA, crash)
    with pytest.raises(ScreeningError, match="no kernel image"):
        Encoder(tb.encoder.spec, "cuda")
    assert calls == ["preload", "session"]


def test_pytorch_passes_over_a_gpu_that_cannot_run(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", crash)
    assert foundation.pick_device("auto") == "cpu"
    with pytest.raises(ScreeningError, match="cannot run on the cuda device"):
        foundation.pick_device("cuda")


def test_a_foundation_encoder_on_a_mac_tries_mps_then_coreml(gpu, tmp_path, monkeypatch):
    gpu(COREML)
    expected, load = Encoder(spec := declare_vit(tmp_path), "cpu").reference(), foundation.load
    monkeypatch.setattr(weights, "accelerator", lambda _: "mps")
    for loader, device in ((lambda spec, _: load(spec, "cpu"), "mps"), (crash, "coreml")):
        monkeypatch.setattr(foundation, "load", loader)
        encoder = Encoder(spec, "mps")
        assert encoder.device == device
        assert encoder.reference() == pytest.approx(expected, abs=1e-4)
