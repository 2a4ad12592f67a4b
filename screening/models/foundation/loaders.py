"""Encoders whose architecture comes from timm, open_clip or transformers."""

import json
import logging
from collections.abc import Sequence

import timm
import transformers
from torch import Tensor, cat, nn
from torch.nn import functional

from screening.models.catalogue import Spec
from screening.models.foundation.tower import Tower, bert_config, read_checkpoint


def _last(model: nn.Module, *names: str) -> nn.Module | None:
    return next((module for name, module in reversed(list(model.named_modules())) if name.endswith(names)), None)


def _timm_layer(model: nn.Module) -> nn.Module:
    if hasattr(model, "pos_embed"):
        return model.blocks[-1].norm1
    return model.get_submodule(model.feature_info[-1]["module"])


class Timm(Tower):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.model = timm.create_model(spec.architecture, num_classes=0, in_chans=len(spec.preparation.mean))
        classifier = self.model.pretrained_cfg["classifier"]
        state = read_checkpoint(spec.folder / spec.weights)
        self.model.load_state_dict({key: value for key, value in state.items() if not key.startswith(classifier)})

    def image(self, pixels: Tensor) -> tuple[Tensor, None]:
        return self.model(pixels), None

    def cam_layer(self) -> nn.Module:
        return _timm_layer(self.model)


class RetFound(Tower):
    """As upstream: the mean patch token without the trained norm, through a LayerNorm with nothing learnt."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.model = timm.create_model(spec.architecture, num_classes=0)
        state = read_checkpoint(spec.folder / spec.weights)
        self.model.load_state_dict({k: v for k, v in state.items() if not k.startswith(("decoder_", "mask_token"))})
        self.model.norm = nn.Identity()

    def image(self, pixels: Tensor) -> tuple[Tensor, None]:
        mean = self.model.forward_features(pixels)[:, 1:].mean(1)
        return functional.layer_norm(mean, (self.model.embed_dim,), eps=1e-6), None

    def cam_layer(self) -> nn.Module:
        return _timm_layer(self.model)


class OpenClip(Tower):
    def __init__(self, spec: Spec) -> None:
        import open_clip

        super().__init__()
        name, options = spec.architecture or f"local-dir:{spec.folder}", {}
        state = read_checkpoint(spec.folder / spec.weights)
        if spec.text_hub:  # or open_clip would ask the hub for the text tower's configuration
            if not (spec.folder / "text" / "config.json").exists():
                bert_config(spec.folder, state, "text.transformer.").save_pretrained(spec.folder / "text")
            text = json.loads((spec.folder / "open_clip_config.json").read_bytes())["model_cfg"]["text_cfg"]
            options["text_cfg"] = text | {"hf_model_name": str(spec.folder / "text"), "hf_model_pretrained": False}
        logging.disable(logging.WARNING)  # it warns of random weights, which the strict load below replaces
        try:
            self.model = open_clip.create_model(name, load_weights=False, pretrained_text=False, **options)
        finally:
            logging.disable(logging.NOTSET)
        self.model.load_state_dict(state)
        self._tokenizer = open_clip.get_tokenizer(name)
        self._projection = getattr(self.model.visual, "proj", None)
        if self._projection is not None:
            self.model.visual.proj = None

    def image(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        visual = self.model.visual
        if hasattr(visual, "trunk"):
            pooled = visual.trunk(pixels)
            return pooled, visual.head(pooled)
        pooled = visual(pixels)
        return pooled, pooled if self._projection is None else pooled @ self._projection

    def text(self, prompts: Sequence[str]) -> Tensor:
        return self.model.encode_text(self._tokenizer(list(prompts)).to(self.device))

    def cam_layer(self) -> nn.Module:
        visual = self.model.visual
        return _timm_layer(visual.trunk) if hasattr(visual, "trunk") else _last(visual, ".ln_1", "layer4")


class Transformers(Tower):
    """A vision-language model gives its pooled output; a ViT its class token and mean patch; a CNN its mean."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self._folder = spec.folder
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.model, report = transformers.AutoModel.from_pretrained(
            spec.folder, local_files_only=True, trust_remote_code=False, dtype="float32", output_loading_info=True
        )
        if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:  # never used here
            raise ValueError(f"missing {missing}")

    def image(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        if hasattr(self.model, "vision_model"):
            pooled = self.model.vision_model(pixel_values=pixels).pooler_output
            return pooled, getattr(self.model, "visual_projection", nn.Identity())(pooled)
        hidden = self.model(pixel_values=pixels).last_hidden_state
        return hidden.mean((2, 3)) if hidden.ndim == 4 else cat([hidden[:, 0], hidden[:, 1:].mean(1)], 1), None

    def text(self, prompts: Sequence[str]) -> Tensor:
        tokenizer = transformers.AutoTokenizer.from_pretrained(self._folder, local_files_only=True)
        length = self.model.config.text_config.max_position_embeddings
        tokens = tokenizer(list(prompts), padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        pooled = self.model.text_model(input_ids=tokens["input_ids"].to(self.device)).pooler_output
        return getattr(self.model, "text_projection", nn.Identity())(pooled)

    def cam_layer(self) -> nn.Module:
        visual = getattr(self.model, "vision_model", self.model)
        return _last(visual, "norm1", "layernorm_before") or visual.encoder.stages[-1]
