"""ONNX Runtime sessions that stay quiet when idle and prove themselves when loaded."""

import json
import logging
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from screening.core.errors import ScreeningError
from screening.core.language import _

try:
    import onnxruntime
except ImportError as error:
    if sys.platform != "win32":
        raise
    raise ScreeningError(
        "ONNX Runtime cannot be loaded. Install Microsoft's Visual C++ Redistributable, then start again."
    ) from error

Device = Literal["auto", "cpu", "cuda", "mps"]
log = logging.getLogger(__name__)
_CPU = "CPUExecutionProvider"
_ACCELERATORS = {  # both are told to compute in full float32, as profiles are fitted
    "cuda": ("CUDAExecutionProvider", {"use_tf32": 0}),
    "coreml": ("CoreMLExecutionProvider", {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"}),
}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_a_mac() -> bool:
    return sys.platform == "darwin"


def may_have_gpu() -> bool:
    return on_a_mac() or bool(shutil.which("nvidia-smi"))


def pattern(channels: int, size: int) -> np.ndarray:
    """A fixed picture (channels, size, size) in 0..1, on which models reproduce their stored outputs."""
    y, x = np.mgrid[:size, :size] / size
    waves = [np.sin(9 * x + c) * np.cos(7 * y * (c + 1)) + 0.3 * np.sin(60 * x * y) for c in range(channels)]
    return (0.5 - 0.1 * np.arange(channels)[:, None, None] + 0.2 * np.stack(waves)).astype(np.float32)


def check_reference(found: Any, expected: Any, what: str) -> None:
    if np.shape(found) != np.shape(expected) or not np.allclose(found, expected, rtol=2e-3, atol=1e-2):
        failure = ScreeningError(
            f"{what} failed its self-check: it does not reproduce its stored reference output. Install it again."
        )
        failure.add_note("If it ran on a GPU, try --device cpu first.")
        raise failure


def check_agreement(found: Sequence[np.ndarray], on_cpu: Sequence[np.ndarray]) -> None:
    """A GPU must give the CPU's outputs more closely than a profile's check asks, since a head magnifies errors."""
    for output, wanted in zip(found, on_cpu, strict=True):
        if not np.linalg.norm(output.ravel() - wanted.ravel()) <= 1e-4 * np.linalg.norm(wanted):
            raise ArithmeticError("its output differs from the CPU's")


def cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


class Network:
    """One ONNX file. `run` may be called from several threads at once.

    `device` says where it ended up. A file whose input has no fixed size needs `trial` pixels to prove a GPU on.
    """

    def __init__(self, path: Path, device: Device = "cpu", threads: int = 1, trial: np.ndarray | None = None) -> None:
        self._path, self._threads, self.device = path, threads, "cpu"
        try:
            self._session = self._open([_CPU])
        except Exception as error:
            raise ScreeningError(
                _("The model file {file} is missing or damaged. Install it again.").format(file=path.name)
            ) from error
        self._input = self._session.get_inputs()[0]
        self.shape = self._input.shape[1:]
        self.outputs = [node.name for node in self._session.get_outputs()]
        self.notes = self._session.get_modelmeta().custom_metadata_map
        if "reference" in self.notes:
            found = self.run(pattern(*self.shape[:2]))[0]
            check_reference(found, json.loads(self.notes["reference"]), path.name)
        if device != "cpu":
            self.accelerate(device, trial)

    def accelerate(self, device: Device, trial: np.ndarray | None = None) -> None:
        """Move to the GPU if it works. Only `cuda` insists."""
        if device == "mps" and not on_a_mac():
            raise ScreeningError("The device mps exists only on a Mac. Choose the device auto or cpu.")
        name = "coreml" if device == "mps" else "cuda"
        if device == "auto" and _ACCELERATORS[name][0] not in onnxruntime.get_available_providers():
            return
        try:
            self._session, self.device = self._proven(name, trial), name
        except Exception as error:
            if device == "cuda":
                raise ScreeningError(f"ONNX Runtime cannot use the CUDA device: {cause(error)}.") from error
            log.warning("%s runs on the CPU, since %s failed: %s.", self._path.name, name, cause(error))
        else:
            if device == "mps":
                log.warning("%s runs on CoreML.", self._path.name)

    def run(self, pixels: np.ndarray) -> list[np.ndarray]:
        """The outputs for one image, without the batch axis on either side."""
        return [output[0] for output in self._session.run(None, {self._input.name: pixels[None]})]

    def _proven(self, name: str, trial: np.ndarray | None) -> onnxruntime.InferenceSession:
        provider, options = _ACCELERATORS[name]
        if provider not in onnxruntime.get_available_providers():
            raise LookupError("onnxruntime-gpu is not installed" if name == "cuda" else "this build has no CoreML")
        if name == "cuda":
            onnxruntime.preload_dlls()  # finds the CUDA libraries that came with PyTorch or from NVIDIA's wheels
        session = self._open([(provider, options), _CPU])
        if provider not in session.get_providers():
            raise LookupError("the device did not start")
        pixels = pattern(*self.shape[:2]) if trial is None else trial
        check_agreement(session.run(None, {self._input.name: pixels[None]}), self.run(pixels))
        return session

    def _open(self, providers: list[Any]) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(self._path, options, providers=providers)
        session.disable_fallback()
        return session
