"""Train whichever gate is missing from the output folder, then write the card."""

import logging
from dataclasses import dataclass
from pathlib import Path

from benchmark.gates import limits, train
from benchmark.gates.card import card
from benchmark.training.export import export
from screening import home
from screening.core.records import Kind
from screening.pipeline.gate import Gate, loaded_gates
from screening.pipeline.gate.network import SIZE

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    overview_steps: tuple[int, ...]
    detail_steps: int
    novelty_images: int = 4000
    most_images: int | None = None  # of each part


RECIPES: dict[Kind, Recipe] = {
    "chest": Recipe(overview_steps=(700, 1300), detail_steps=1500),
    "fundus": Recipe(overview_steps=(3000, 500), detail_steps=2500),
}


def train_gate(kind: Kind, root: Path, path: Path, work: Path, recipe: Recipe) -> None:
    """An interrupted run resumes from the checkpoints in `work`."""
    lessons = train.Lessons(root, kind, recipe.most_images)
    overview = train.train_overview(lessons, recipe.overview_steps, work)
    detail = train.train_detail(lessons, recipe.detail_steps, work)
    network = train.assembled(lessons, overview, detail, recipe.novelty_images)
    chosen = limits.limits(limits.measured(network, root, kind, recipe.most_images), kind)
    planes = (1 if kind == "chest" else 3) + 4
    export(network, (planes, SIZE), path, {"limits": chosen.model_dump_json(), "trained_on": lessons.digest})


def build(root: Path, out: Path, work: Path, *, retrain: bool, images: int) -> None:
    for kind, recipe in RECIPES.items():
        path = out / "gates" / f"{kind}.onnx"
        if retrain or not path.exists():
            log.info("Training the %s gate", kind)
            train_gate(kind, root, path, work, recipe)
            path.chmod(0o644)  # it is for every user of the installation
        loaded_gates[kind] = Gate(kind, path)
    log.info("Measuring the gates")
    home.write(out / "cards" / "gates.md", card(root, images))
    (out / "cards" / "gates.md").chmod(0o644)
