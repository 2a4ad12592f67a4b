"""What every PyTorch encoder offers: features, text prototypes, Grad-CAM and conversion."""

import argparse
import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from screening.core.errors import ScreeningError
from screening.models.prepare import Preparation
from screening.models.runtime import Network, check_reference, pattern


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """Tensors only: nothing in the file is executed. RETFound's also holds its training arguments."""
    if path.suffix == ".safetensors":
        state = load_file(path)
    else:
        with torch.serialization.safe_globals([argparse.Namespace]):
            state = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    return {key: value for key, value in state.get("model", state).items() if not key.endswith(".position_ids")}


def bert_config(folder: Path, state: dict[str, Tensor], prefix: str) -> transformers.BertConfig:
    """The text tower's configuration. Its publisher's folder has none, but a BERT's shapes say it all."""
    if (path := folder / "text" / "config.json").exists():
        return transformers.BertConfig.from_json_file(path)
    words, width = state[f"{prefix}embeddings.word_embeddings.weight"].shape
    layers = [key for key in state if key.startswith(prefix) and key.endswith("intermediate.dense.weight")]
    return transformers.BertConfig(
        vocab_size=words,
        hidden_size=width,
        num_hidden_layers=len(layers),
        num_attention_heads=width // 64,
        intermediate_size=len(state[layers[0]]),
    )


class Tower(nn.Module):
    """Subclasses give `image` and `cam_layer`, and, if they have a text tower, `text` and `scale`."""

    renormalise = True  # whether the mean of a class's prompt vectors is scaled back to unit length

    def image(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        """The pooled feature, and its projection into the text space if there is one."""
        raise NotImplementedError

    def cam_layer(self) -> nn.Module:
        """The last map of a CNN. In a ViT, the last block's first norm: later patch tokens get no gradient."""
        raise NotImplementedError

    def text(self, prompts: Sequence[str]) -> Tensor:
        raise ScreeningError("This encoder has no text tower, so it cannot be used zero-shot.")

    def scale(self) -> float:
        return float(self.model.logit_scale.exp())

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, pixels: Tensor) -> Tensor:
        pooled, projected = self.image(pixels)
        return pooled if projected is None else torch.cat([pooled, functional.normalize(projected, dim=1)], 1)

    @torch.no_grad()
    def features(self, pixels: np.ndarray) -> np.ndarray:
        return self(self._tensor(pixels)[None])[0].cpu().numpy()

    @torch.no_grad()
    def prototypes(self, prompts: Sequence[Sequence[str]]) -> np.ndarray:
        """A zero-shot head: one row a class, from that class's prompts, times the model's logit scale."""
        means = torch.stack([functional.normalize(self.text(group), dim=1).mean(0) for group in prompts])
        return (self.scale() * (functional.normalize(means, dim=1) if self.renormalise else means)).cpu().numpy()

    def heat(self, pixels: np.ndarray, direction: np.ndarray, feature: str) -> np.ndarray:
        """Grad-CAM. The graph starts at the chosen layer, so going back costs one block and not the network."""
        kept: list[Tensor] = []

        def keep(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
            kept.append(output.detach().requires_grad_())
            return kept[-1].clone()  # what follows may work in place

        towards = self._tensor(direction)
        part = slice(len(towards)) if feature == "pooled" else slice(-len(towards), None)
        with self.cam_layer().register_forward_hook(keep), torch.enable_grad():
            score = self(self._tensor(pixels)[None])[0, part] @ towards
        gradients = _as_grid(torch.autograd.grad(score, kept[-1])[0])
        return (gradients.mean((2, 3), keepdim=True) * _as_grid(kept[-1].detach())).sum(1)[0].relu().cpu().numpy()

    def convert(self, preparation: Preparation, path: Path) -> int:
        """Write the image tower as ONNX, check it against PyTorch, and return the projection's width."""
        pixels = preparation.normalised(pattern(len(preparation.mean), preparation.size))
        batch = self._tensor(pixels)[None]
        path.parent.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(self, (batch,), str(path), input_names=["pixels"], opset_version=17, dynamo=False)
        check_reference(Network(path).run(pixels)[0], self.features(pixels), "The converted encoder")
        projected = self.image(batch)[1]
        return 0 if projected is None else projected.shape[1]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(np.asarray(values, np.float32), device=self.device)  # MPS has no float64


def _as_grid(activations: Tensor) -> Tensor:
    if activations.ndim == 4:
        return activations
    side = math.isqrt(activations.shape[1])  # class and register tokens come first
    return activations[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
