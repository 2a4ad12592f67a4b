"""ONNX Runtime sessions that stay quiet when idle and prove themselves when loaded."""

import json
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime

from screening.core.errors import ScreeningError

Device = Literal["auto", "cpu", "cuda", "mps"]
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pattern(channels: int, size: int) -> np.ndarray:
    """A fixed picture (channels, size, size) in 0..1, on which models reproduce their stored outputs."""
    y, x = np.mgrid[:size, :size] / size
    waves = [np.sin(9 * x + c) * np.cos(7 * y * (c + 1)) + 0.3 * np.sin(60 * x * y) for c in range(channels)]
    return (0.5 - 0.1 * np.arange(channels)[:, None, None] + 0.2 * np.stack(waves)).astype(np.float32)


def check_reference(found: Any, expected: Any, what: str) -> None:
    if np.shape(found) != np.shape(expected) or not np.allclose(found, expected, rtol=2e-3, atol=1e-2):
        raise ScreeningError(
            f"{what} failed its self-check: it does not reproduce its stored reference output. "
            "Try --device cpu; if it fails there too, install the model again."
        )


class Network:
    """One ONNX file. `run` may be called from several threads at once."""

    def __init__(self, path: Path, device: Device = "cpu", threads: int = 1) -> None:
        if device == "mps":
            raise ScreeningError(f"{path.name} runs on ONNX Runtime, which has no mps device. Use --device cpu.")
        cuda = device != "cpu" and _CUDA in onnxruntime.get_available_providers()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            providers = [(_CUDA, {"use_tf32": 0}), _CPU] if cuda else [_CPU]
            self._session = onnxruntime.InferenceSession(path, options, providers=providers)
        except Exception as error:
            raise ScreeningError(f"The model file {path} is missing or damaged. Install it again.") from error
        self._session.disable_fallback()
        self.device = "cuda" if _CUDA in self._session.get_providers() else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise ScreeningError("ONNX Runtime finds no CUDA device. Install onnxruntime-gpu, or use --device cpu.")
        self._input = self._session.get_inputs()[0]
        self.shape = self._input.shape[1:]
        self.outputs = [node.name for node in self._session.get_outputs()]
        self.notes = self._session.get_modelmeta().custom_metadata_map
        if "reference" in self.notes:
            found = self.run(pattern(*self.shape[:2]))[0]
            check_reference(found, json.loads(self.notes["reference"]), path.name)

    def run(self, pixels: np.ndarray) -> list[np.ndarray]:
        """The outputs for one image, without the batch axis on either side."""
        return [output[0] for output in self._session.run(None, {self._input.name: pixels[None]})]
