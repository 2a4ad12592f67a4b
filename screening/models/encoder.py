"""An encoder, ready to run."""

import hashlib
import json
import threading
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from screening.core.errors import ScreeningError
from screening.images import RULE
from screening.models import libraries, weights
from screening.models.catalogue import Spec
from screening.models.prepare import Preparation, View, Views, prepare
from screening.models.runtime import Device, Network, cause, check_agreement, log, pattern

if TYPE_CHECKING:
    from screening.models.foundation.tower import Tower

Feature = Literal["pooled", "projected"]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Encoded(NamedTuple):
    view: View
    features: np.ndarray
    maps: np.ndarray | None  # one for each feature; weighted like the features, they sum to Grad-CAM


class Encoder:
    """Runs on ONNX Runtime, except for a PyTorch encoder on an accelerator.

    A vision-language encoder's output is its pooled feature followed by its unit projection; `part` picks one.
    """

    def __init__(self, spec: Spec, device: Device = "auto", threads: int = 1) -> None:
        self.spec = spec
        self.locator = Network(spec.folder / spec.locator) if spec.locator else None
        self._locator_weights = spec.locator and weights.checksum(spec.folder / spec.locator)
        self._lock = threading.Lock()  # a tower's hooks and gradients belong to one image at a time
        if spec.loader == "onnx":
            network = Network(spec.folder / spec.weights, threads=threads)
            self._weights, self._projected = weights.checksum(spec.folder / spec.weights), 0
        else:
            origin = weights.converted(spec)
            network = Network(spec.converted / "encoder.onnx", threads=threads)
            self._weights, self._projected = origin["sha256"], origin["projected"]
        self._network: Network | None = network
        self.device = "cpu"  # or cuda, mps or coreml
        if device != "cpu":
            self._accelerate(network, device)

    def _accelerate(self, network: Network, device: Device) -> None:
        """PyTorch on the GPU if it gives what the CPU gives; failing that, ONNX Runtime has its try."""
        spec = self.spec
        trial = spec.preparation.normalised(self._pattern())
        in_torch = spec.loader != "onnx" and (spec.folder / spec.weights).exists() and libraries.present()
        if in_torch and (gpu := weights.accelerator("auto")) != "cpu" and device in ("auto", gpu):
            try:
                tower = weights.foundation().load(spec, gpu)
                check_agreement([tower.features(trial)], network.run(trial)[:1])
            except Exception as error:
                log.warning("%s cannot run in PyTorch on %s: %s.", spec.title, gpu, cause(error))
            else:
                self.tower, self._network, self.device = tower, None, gpu
                return
        network.accelerate(device, trial)
        self.device = network.device

    @cached_property
    def tower(self) -> "Tower":
        """The PyTorch model, loaded when first needed."""
        return weights.foundation().load(self.spec, "cpu")

    def preparation(self, shrink: int | None = None) -> Preparation:
        return self.spec.preparation.model_copy(update={"shrink": shrink}) if shrink else self.spec.preparation

    def fingerprint(self, shrink: int | None = None) -> str:
        """Of everything between the file and the features."""
        preparation = self.preparation(shrink).model_dump(exclude_defaults=True)
        return digest(RULE, preparation, self._locator_weights, self.spec.loader, self._weights)

    def encode(self, views: Views, shrink: int | None = None) -> Encoded:
        view = prepare(views, self.preparation(shrink), self.locator)
        return Encoded(view, *self._run(view.pixels()))

    def reference(self) -> np.ndarray:
        """The features of the fixed test pattern."""
        return self._run(self._pattern())[0]

    def part(self, features: np.ndarray, feature: Feature) -> np.ndarray:
        split = features.shape[-1] - self._projected
        return features[..., :split] if feature == "pooled" else features[..., split:]

    def heat(self, encoded: Encoded, direction: np.ndarray, feature: Feature) -> np.ndarray:
        """Grad-CAM of the score `direction @ features`, on the encoder's own grid."""
        direction = direction.astype(np.float32)
        if self.spec.loader != "onnx":
            with self._lock:
                return self.tower.heat(self.spec.preparation.normalised(encoded.view.pixels()), direction, feature)
        if encoded.maps is None:
            raise ScreeningError("This ONNX file has no output called `maps`.")
        return np.einsum("f,fyx->yx", direction, encoded.maps).clip(0)

    def _pattern(self) -> np.ndarray:
        return pattern(len(self.spec.preparation.mean), self.spec.preparation.size)

    def _run(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        pixels = self.spec.preparation.normalised(pixels)
        if not self._network:
            with self._lock:
                return self.tower.features(pixels), None
        outputs = self._network.run(pixels)
        return outputs[0].ravel(), dict(zip(self._network.outputs, outputs, strict=True)).get("maps")
