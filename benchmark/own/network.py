"""Fine-tune a shipped or timm network: a probe first, then the whole from there (LP-FT), which suits few labels."""

import copy
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from benchmark.training import augment, examples, speedups
from benchmark.training.crops import with_crops
from benchmark.training.export import restore
from benchmark.training.loop import Schedule, train
from benchmark.training.networks import Compact, flattened, fold, standardised
from screening.calibration import fit
from screening.core.errors import ScreeningError
from screening.models import catalogue
from screening.models.catalogue import Spec
from screening.models.runtime import Network, cause, pattern
from screening.profiles import store
from screening.profiles.scoring import Head
from screening.tasks import Task

BATCH = 16
_NEAREST_TASK = {"chest": "tuberculosis", "fundus": "eye-disease"}  # for a task of the user's own
_PROBE_EXAMPLES = (3, 3000)  # for each image, and at most


class _TimmBody(nn.Module):
    """The last feature map of any timm network, channels first."""

    def __init__(self, name: str, size: int) -> None:
        super().__init__()
        fixed = timm.get_pretrained_cfg(name).fixed_input_size
        options = {"img_size": size} if fixed else {}
        self.model = timm.create_model(name, pretrained=True, features_only=True, out_indices=(-1,), **options)
        self.channels_last = getattr(self.model, "output_fmt", None) == "NHWC"

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.model(pixels)[-1]
        return maps.permute(0, 3, 1, 2) if self.channels_last else maps


class _TimmEncoder(Compact):
    def __init__(self, name: str, spec: Spec) -> None:
        nn.Module.__init__(self)
        self.normalise = flattened if spec.preparation.region == "field" else standardised
        self.body = _TimmBody(name, spec.preparation.size)


@dataclass(frozen=True)
class StartingPoint:
    name: str
    shipped: Spec  # the network itself or, for one from timm, the task's, whose crop it takes

    @classmethod
    def named(cls, name: str | None, task: Task) -> "StartingPoint":
        default = store.default_name(task.name) or store.default_name(_NEAREST_TASK[task.kind])
        spec = catalogue.load(store.load(str(default)).encoder)
        known = catalogue.available().get(store.encoder_of(name or spec.name))
        if known and known.loader == "onnx" and known.kind == task.kind and cls(known.name, known).notes:
            return cls(known.name, known)
        try:
            if name and timm.is_model(name) and timm.get_pretrained_cfg(name).has_weights:
                return cls(name, spec)
        except RuntimeError:  # a tag that the architecture does not have
            pass
        raise ScreeningError(
            f"'{name}' is neither a shipped network for {task.kind} images, such as {spec.name}, "
            "nor a pretrained timm network, such as resnet18."
        )

    @property
    def from_timm(self) -> bool:
        return self.name != self.shipped.name

    @property
    def locator(self) -> Path | None:
        return self.shipped.folder / self.shipped.locator if self.shipped.locator else None

    @property
    def notes(self) -> dict[str, str]:
        """What restores its architecture, so that the result can be trained further in its turn."""
        found = {} if self.from_timm else Network(self.shipped.folder / self.shipped.weights).notes
        return {key: found[key] for key in ("backbone", "evidence") if key in found}

    def spec_for(self, name: str, folder: Path) -> Spec:
        folder.mkdir(parents=True, exist_ok=True)
        if self.locator:
            shutil.copyfile(self.locator, folder / self.locator.name)
        terms = self.shipped.licence
        if self.from_timm:
            terms = f"from timm's {self.name} ({timm.get_pretrained_cfg(self.name).license or 'see its card'})"
        changes = {
            "name": name,
            "title": f"{self.name if self.from_timm else self.shipped.title}, fine-tuned as {name}",
            "licence": f"{terms}, and the terms of the images that it was fine-tuned on",
            "weights": f"{name}.onnx",
            "folder": folder,
            "general": False,
            "pretrained_on": () if self.from_timm else self.shipped.pretrained_on,
        }
        return self.shipped.model_copy(update=changes)

    def network(self) -> Compact:
        spec = self.shipped
        if not self.from_timm:
            network = restore(spec.folder / spec.weights, spec.preparation.region)
            speedups.freeze(network.body, network.body[:3])
            return network
        pixels = torch.from_numpy(pattern(len(spec.preparation.mean), spec.preparation.size))[None]
        try:
            network = _TimmEncoder(self.name, spec).eval()
            with torch.no_grad():  # exporting merges the normalisations, which is wrong for a few architectures
                torch.testing.assert_close(fold(copy.deepcopy(network))(pixels), network(pixels), rtol=1e-2, atol=1e-2)
        except Exception as error:
            raise ScreeningError(f"timm's {self.name} cannot be fetched or used here: {cause(error)}") from error
        return network


class _Student(nn.Module):
    """The last layer sees standardised features, so that one learning rate suits it and the encoder."""

    def __init__(self, encoder: Compact, width: int, classes: int) -> None:
        super().__init__()
        self.encoder, self.last = encoder, nn.Linear(width, classes)
        self.mean, self.scale = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))

    @torch.no_grad()
    def begin_as_probe(self, features: np.ndarray, labels: np.ndarray) -> None:
        self.mean.copy_(torch.from_numpy(features.mean(0)))
        self.scale.copy_(torch.from_numpy(np.sqrt(features.var(0) + 0.01 * features.var(0).mean())))
        standard = (features - self.mean.cpu().numpy()) / self.scale.cpu().numpy()
        probe = fit.probe(standard, labels, self.last.out_features)
        self.last.weight.copy_(torch.tensor(probe.weights))
        self.last.bias.copy_(torch.tensor(probe.bias))

    def forward(self, features: Tensor) -> Tensor:
        return self.last(functional.dropout((features - self.mean) / self.scale, 0.2))

    @torch.no_grad()
    def head(self) -> Head:
        weights = (self.last.weight / self.scale).cpu().double()
        bias = self.last.bias.cpu().double() - weights @ self.mean.cpu().double()
        return Head(weights=weights.tolist(), bias=bias.tolist())


def fine_tune(
    start: StartingPoint, table: pd.DataFrame, task: Task, schedule: Schedule, *, checkpoint: Path, device: str
) -> tuple[Compact, Head]:
    how = start.shipped.preparation
    table = with_crops(table[["image", "label"]], how, start.locator).assign(boxes=None, source="")
    labels = table.label.map(task.classes.index).to_numpy()
    chances = 1 / np.bincount(labels)[labels]  # every class is drawn equally often
    encoder = start.network().to(device, memory_format=torch.channels_last)

    def batch(rng: Generator) -> tuple[Tensor, np.ndarray]:
        drawn = rng.choice(len(table), BATCH, p=chances / chances.sum())
        made = [examples.BY_REGION[how.region](rng, row, how.size, False) for row in table.iloc[drawn].itertuples()]
        encoder.eval()  # a few small batches would only spoil the normalisations' statistics
        return encoder(augment.as_batch([example.image for example in made]).to(device)), labels[drawn]

    def loss(rng: Generator, progress: float) -> Tensor:
        features, wanted = batch(rng)
        return functional.cross_entropy(student(features), torch.tensor(wanted, device=device), label_smoothing=0.05)

    rng, count = np.random.default_rng(0), min(_PROBE_EXAMPLES[0] * len(table), _PROBE_EXAMPLES[1]) // BATCH
    with torch.no_grad():
        found, wanted = zip(*(batch(rng) for _ in range(count)), strict=True)
    features = torch.cat(found).cpu().numpy()
    student = _Student(encoder, features.shape[1], len(task.classes)).to(device)
    student.begin_as_probe(features, np.concatenate(wanted))
    train(student, loss, schedule, name=start.name, checkpoint=checkpoint, identity=checkpoint.stem, device=device)
    return student.encoder, student.head()
