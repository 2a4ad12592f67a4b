"""Fine-tune one compact encoder on all the tasks of a recipe, with a linear head each."""

import copy
import json
import logging
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from benchmark import data
from benchmark.data.files import picture
from benchmark.training import augment, lesions
from benchmark.training.export import export
from benchmark.training.networks import Compact, fold
from benchmark.training.recipes import BORROWED, EVIDENCE, FINDINGS, PAINTED_AS_DISEASE, Recipe
from screening import tasks
from screening.core.errors import CannotAssess
from screening.models.prepare import Views, prepare
from screening.models.runtime import Network

log = logging.getLogger(__name__)
_GAIN = 0.25  # slows the heads, which have many inputs, to the pace of the encoder
_BF16 = torch.cpu._is_avx512_bf16_supported()  # elsewhere bfloat16 is emulated, and slower
_MARGIN = 1.3  # crops are kept with this much around them, for the random poses to reach into


def finetune(recipe: Recipe, root: Path, locator: Network | None, path: Path, early_path: Path, device: str) -> None:
    """Write the encoder, with its heads in its notes, and to `early_path` as it was before the late source joined."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    table = pd.concat([data.load(root, source) for source in recipe.shares], ignore_index=True).query(
        "split == 'train'"
    )
    targets = {name: _targets(table, tasks.load(name)) for name in recipe.tasks}
    table = table.assign(crop=[_crop(image, recipe, locator) for image in table.image])
    chances = _chances(table, recipe, usable=np.any([weights for _, weights in targets.values()], 0))
    extras = _extras(table, recipe).to(device)
    refers = {name: torch.tensor(tasks.load(name).refers, device=device) for name in recipe.tasks}
    paintable = table.label.isin(("normal", "none")).to_numpy()

    model = Student(recipe, extras.shape[1]).to(device, memory_format=torch.channels_last).train()
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(1 - 12 / recipe.steps), use_buffers=True)
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, recipe.rate, total_steps=recipe.steps, pct_start=0.03, cycle_momentum=False, final_div_factor=2
    )
    joins, recent = int(recipe.steps * recipe.early_share), []
    for step in range(recipe.steps):
        if step == joins:
            average.module.save(recipe, early_path)
        chance = chances * ((table.source != recipe.late) | (step >= joins)).to_numpy()
        drawn = rng.choice(len(table), recipe.batch, replace=False, p=chance / chance.sum())
        painted = paintable[drawn] & (rng.random(recipe.batch) < recipe.painted * (1 - 0.7 * step / recipe.steps))
        images, marks = zip(*map(partial(_augmented, rng, recipe), table.crop.iloc[drawn], painted), strict=True)
        features, places = model(augment.as_batch(list(images)).to(device))
        loss = _extra_loss(model.extra(features), extras[drawn], recipe)
        if recipe.painted and paintable[drawn].any():
            loss = loss + _place_loss(places[paintable[drawn]], np.stack(marks)[paintable[drawn]])
        for name, (allowed, weights) in targets.items():
            classes, counted = allowed[drawn], weights[drawn]
            classes[painted] = torch.arange(classes.shape[1]) == int(refers[name].int().argmax())
            counted[painted] *= name in PAINTED_AS_DISEASE
            losses = _loss(model.heads[name](features), classes.to(device), refers[name])
            loss = loss + (losses * counted.to(device)).mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        average.update_parameters(model)
        recent.append(loss.item())
        if step % 50 == 49:
            log.info("%s: step %d of %d, loss %.3f", recipe.name, step + 1, recipe.steps, np.mean(recent[-50:]))
    average.module.save(recipe, path)


class _Float32Conv(nn.Conv2d):
    """The gradient of a wide, strided depthwise convolution is ten times slower in bfloat16."""

    @torch.autocast("cpu", enabled=False)
    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.float())


class Student(nn.Module):
    """An encoder with everything that trains it: a head for each task, and two that are thrown away."""

    def __init__(self, recipe: Recipe, extras: int) -> None:
        super().__init__()
        self.encoder = Compact(recipe.preparation.region, recipe.backbone)
        body = self.encoder.body
        # The first blocks and the wide depthwise kernels cost most of the time and have least to learn.
        for module in (body[: recipe.frozen], body[recipe.frozen][0]):
            fold(module).requires_grad_(False)
        for module in body.modules():
            if isinstance(module, nn.Conv2d) and module.kernel_size == (5, 5):
                module.requires_grad_(False)
            if isinstance(module, nn.Conv2d) and module.stride == (2, 2) and module.groups > 100:
                module.__class__ = _Float32Conv
        width = self.encoder.eval()(torch.rand(1, 3, 64, 64)).shape[1]
        self.centre = nn.BatchNorm1d(width, affine=False, eps=0.05)  # or each step would swing all the logits at once
        self.heads = nn.ModuleDict({name: nn.Linear(width, len(tasks.load(name).classes)) for name in recipe.tasks})
        self.extra = nn.Linear(width, extras)
        self.places = nn.Conv2d(width // 2, 1, 1)
        for layer in (*self.heads.values(), self.extra, self.places):
            nn.init.zeros_(layer.weight)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pixels = self.encoder.inputs(pixels)
        with torch.autocast("cpu", torch.bfloat16, enabled=_BF16):
            maps = self.encoder.body(pixels).float()
        return functional.dropout(_GAIN * self.centre(self.encoder.pool(maps)), 0.2), self.places(maps) - 3

    def save(self, recipe: Recipe, path: Path) -> None:
        heads = {}
        for name, head in self.heads.items():
            weights = (
                (_GAIN * head.weight / (self.centre.running_var + self.centre.eps).sqrt()).double().round(decimals=6)
            )
            heads[name] = {
                "weights": weights.tolist(),
                "bias": (head.bias - weights @ self.centre.running_mean.double()).tolist(),
            }
        shape = (len(recipe.preparation.mean), recipe.preparation.size)
        encoder = _rewound(self.encoder, recipe) if recipe.rewind else self.encoder
        export(encoder, shape, path, {"backbone": recipe.backbone, "heads": json.dumps(heads)})


@torch.no_grad()
def _rewound(encoder: Compact, recipe: Recipe) -> nn.Module:
    """Part of the way back to where it started, a network keeps less that is peculiar to its sites (WiSE-FT)."""
    tuned, start = fold(copy.deepcopy(encoder).cpu()), fold(Compact(recipe.preparation.region, recipe.backbone))
    for parameter, initial in zip(tuned.parameters(), start.parameters(), strict=True):
        parameter.lerp_(initial, recipe.rewind)
    return tuned


def _place_loss(places: Tensor, marks: np.ndarray) -> Tensor:
    wanted = functional.adaptive_max_pool2d(torch.from_numpy(marks)[:, None].float(), places.shape[-1]).to(
        places.device
    )
    return 3 * functional.binary_cross_entropy_with_logits(places, wanted, pos_weight=places.new_tensor(4))


def _targets(table: pd.DataFrame, task: tasks.Task) -> tuple[Tensor, Tensor]:
    """Each image's class, one-hot, and its weight: zero where the image says nothing about this task."""
    allowed, weights = torch.ones(len(table), len(task.classes), dtype=torch.bool), torch.zeros(len(table))
    for index, row in enumerate(table.to_dict("records")):
        own = row.get(EVIDENCE[task.name].get(row["source"]))
        label, weight = BORROWED.get((task.name, row["source"], row["label"]), (own, 1.0))
        if label in task.classes:
            allowed[index], weights[index] = torch.tensor([name == label for name in task.classes]), weight
    return allowed, weights


def _loss(logits: Tensor, allowed: Tensor, refers: Tensor) -> Tensor:
    """Smoothed log loss of the class, averaged with that of its side of the referral line."""
    scores = logits.log_softmax(1)
    side = torch.where((allowed & refers).any(1, keepdim=True), refers, ~refers)
    exact, coarse = (-scores.masked_fill(~mask, -1e4).logsumexp(1) for mask in (allowed, side))
    return 0.48 * (exact + coarse) - 0.04 * scores.mean(1)


def _chances(table: pd.DataFrame, recipe: Recipe, usable: np.ndarray) -> np.ndarray:
    """Within a source, rare labels and views are drawn more often, which loosens their tie to each other."""
    usable = usable & table.crop.notna().to_numpy()
    stratum = table.filter(["source", "label", "view"]).fillna("").sum(axis=1)
    # Most of Shenzhen's healthy films are pale and most of its TB films dark, so tone is balanced too.
    shenzhen = table.source == "shenzhen"
    if shenzhen.any():
        tone = table.crop[shenzhen].map(lambda crop: np.percentile(crop[90:-90, 70:-70], 15))
        stratum[shenzhen] += pd.qcut(tone, 4, labels=list("abcd")).astype(str)
    weight = usable * stratum.map(stratum[usable].value_counts()).fillna(1) ** np.where(shenzhen, -0.9, -0.6)
    return (weight / weight.groupby(table.source).transform("sum") * table.source.map(recipe.shares)).to_numpy()


def _extras(table: pd.DataFrame, recipe: Recipe) -> Tensor:
    """Side targets, NaN where unknown: the cup-to-disc ratio for the disc, named findings for the retina."""
    if recipe.preparation.region == "disc":
        return torch.tensor([[_cup_ratio(mask) if isinstance(mask, Path) else np.nan] for mask in table["mask"]])
    words = table.get("keywords", [None] * len(table))
    return torch.tensor(
        [
            [any(w in text for w in f.split("|")) if isinstance(text, str) else np.nan for f in FINDINGS]
            for text in words
        ]
    )


def _cup_ratio(mask: Path) -> float:
    drawn = np.asarray(Image.open(mask).convert("L"))
    return float((drawn < 64).any(1).sum() / (drawn < 200).any(1).sum())


def _extra_loss(outputs: Tensor, targets: Tensor, recipe: Recipe) -> Tensor:
    known, targets = ~targets.isnan(), targets.nan_to_num().float()
    if recipe.preparation.region == "disc":
        losses = functional.smooth_l1_loss(outputs, (targets - 0.48) / 0.1, reduction="none")
    else:
        losses = 0.4 * functional.binary_cross_entropy_with_logits(outputs - 3, targets, reduction="none")
    return (losses * known).sum(1).mean()


def _crop(image: Path, recipe: Recipe, locator: Network | None) -> np.ndarray | None:
    views = Views(picture(image))
    if not locator:
        return np.array(views.base("RGB", field=True).image)
    try:
        view = prepare(views, recipe.preparation, locator)
    except CannotAssess:
        return None
    low, high = np.array(view.box[:2]), np.array(view.box[2:])
    margin = (high - low) * (_MARGIN - 1) / 2
    wider = views.image.convert(view.image.mode).crop((*(low - margin), *(high + margin)))
    return np.array(wider.resize((round(recipe.preparation.size * _MARGIN),) * 2, Image.Resampling.BICUBIC))


def _augmented(
    rng: np.random.Generator, recipe: Recipe, crop: np.ndarray, paint: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The image, and where lesions were painted on it."""
    region, size = recipe.preparation.region, recipe.preparation.size
    if region == "field":
        matrix = augment.pose(rng, len(crop), size, zoom=(0.92, 1.15), turn=180, move=0.03, stretch=0.03)
    else:
        low, high = (0.88, 1.1) if region == "lungs" else (0.8, 1.3)
        matrix = augment.pose(rng, len(crop), size, zoom=(low * _MARGIN, high * _MARGIN), turn=12, move=0.05)
    image, marks = augment.warp(crop, matrix, size), np.zeros((size, size), bool)
    if paint:
        image, marks = (lesions.retinopathy if region == "field" else lesions.infiltrate)(rng, image)
    if region == "lungs":
        image = augment.relabel(rng, image)
    if region == "field" and rng.random() < 0.4:  # many cameras cut off the top and bottom of the circle
        cut = int(size * rng.uniform(0.02, 0.12))
        image[:cut] = image[-cut:] = 0
    return augment.device(rng, image, 0.8 if region == "field" else 1), marks
