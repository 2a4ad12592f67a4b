"""FLAIR: a ResNet-50 and Bio_ClinicalBERT, under the names of the published checkpoint."""

from collections.abc import Sequence

import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn import functional

from screening.models.catalogue import Spec
from screening.models.foundation.tower import Tower, read_checkpoint


def _side(model: nn.Module, head: str, width: int) -> nn.ModuleDict:
    return nn.ModuleDict({"model": model, head: nn.ModuleDict({"projection": nn.Linear(width, 512, bias=False)})})


class Flair(Tower):
    renormalise = False

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        resnet = torchvision.models.resnet50()
        resnet.fc = nn.Identity()
        bert = transformers.BertModel(transformers.BertConfig.from_json_file(spec.folder / "text" / "config.json"))
        self.vision_model = _side(resnet, "projection_head_vision", 2048)
        self.text_model = _side(bert, "projection_head_text", bert.config.hidden_size)
        self.logit_scale = nn.Parameter(torch.zeros(()))
        self.load_state_dict(read_checkpoint(spec.folder / spec.weights))
        # The vocabulary is cased, yet the model was trained on lower-cased text.
        self._tokenizer = transformers.BertTokenizer.from_pretrained(spec.folder / "text", do_lower_case=True)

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
