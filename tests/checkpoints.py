"""Seeded checkpoints in the upstream layouts."""

import json

import timm
import torch
import torchvision
import transformers

from screening import home
from screening.models import catalogue

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "fundus", "photograph", "of", "glaucoma", "chest", "normal"]
SMALL_BERT = {"hidden_size": 64, "num_attention_heads": 1, "intermediate_size": 32, "vocab_size": len(WORDS)}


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


def declare_vit(folder):
    config = transformers.Dinov2Config(
        hidden_size=48, num_hidden_layers=2, num_attention_heads=2, image_size=224, patch_size=16
    )
    model = transformers.Dinov2Model(config)
    torch.nn.init.zeros_(model.embeddings.position_embeddings)  # untrained, they are only noise in a heat map
    model.save_pretrained(folder)
    (home.folder("encoders") / "mine.toml").write_text(
        f"[mine]\nloader = 'transformers'\nlicence = 'none'\nfolder = '{folder}'\nweights = 'model.safetensors'\n"
        "preparation = { region = 'whole', size = 224, mean = [0.5, 0.5, 0.5], std = [0.25, 0.25, 0.25] }\n"
    )
    return catalogue.load("mine")
