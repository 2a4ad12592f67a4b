"""FLAIR: a ResNet-50 and Bio_ClinicalBERT, under the names of the published checkpoint."""

from collections.abc import Sequence
from functools import cached_property

import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn import functional

from screening.core.errors import with_advice
from screening.models.catalogue import Spec
from screening.models.foundation.tower import Tower, bert_config, read_checkpoint


def _branch(model: nn.Module, head: str, width: int) -> nn.ModuleDict:
    return nn.ModuleDict({"model": model, head: nn.ModuleDict({"projection": nn.Linear(width, 512, bias=False)})})


class Flair(Tower):
    renormalise = False

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        resnet = torchvision.models.resnet50()
        resnet.fc = nn.Identity()
        self._spec, state = spec, read_checkpoint(spec.folder / spec.weights)
        bert = transformers.BertModel(bert_config(spec.folder, state, "text_model.model."))
        self.vision_model = _branch(resnet, "projection_head_vision", 2048)
        self.text_model = _branch(bert, "projection_head_text", bert.config.hidden_size)
        self.logit_scale = nn.Parameter(torch.zeros(()))
        self.load_state_dict(state)

    @cached_property
    def _tokenizer(self) -> transformers.BertTokenizer:
        if not (self._spec.folder / "text" / "vocab.txt").exists():
            raise with_advice(
                f"{self._spec.title} lacks Bio_ClinicalBERT's vocab.txt, which only its zero-shot use needs. "
                "Get the model again with a connection, or from a folder that has the file as text/vocab.txt.",
                f"models install {self._spec.name}",
            )
        # The vocabulary is cased, yet the model was trained on lower-cased text.
        return transformers.BertTokenizer.from_pretrained(self._spec.folder / "text", do_lower_case=True)

    def image(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pooled = self.vision_model.model(pixels)
        return pooled, self.vision_model.projection_head_vision.projection(functional.normalize(pooled, dim=1))

    def text(self, prompts: Sequence[str]) -> Tensor:
        """Padding counts in the average, as in training, so a prompt's vector depends on the others in the call."""
        tokens = self._tokenizer(list(prompts), padding=True, truncation=True, max_length=77, return_tensors="pt")
        hidden = self.text_model.model(**tokens.to(self.device), output_hidden_states=True).hidden_states
        pooled = torch.stack([hidden[1], hidden[2], hidden[-1]]).mean((0, 2))
        return self.text_model.projection_head_text.projection(functional.normalize(pooled, dim=1))

    def scale(self) -> float:
        return float(self.logit_scale.clamp(0, 4.6052).exp())

    def cam_layer(self) -> nn.Module:
        return self.vision_model.model.layer4
