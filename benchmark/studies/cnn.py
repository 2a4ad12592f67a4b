"""The chest study's CNN, as an encoder and a head."""

from pathlib import Path

import pandas as pd

from benchmark.data.files import digest as content
from benchmark.fitting import trained_head
from benchmark.studies.record import CNN, Run, log
from screening import home
from screening.core.records import Kind
from screening.models import libraries, weights
from screening.models.catalogue import Spec
from screening.models.encoder import Encoder, digest
from screening.models.prepare import Preparation
from screening.profiles.scoring import Head
from screening.tasks import Task


def preparation(shrink: int | None = None) -> Preparation:
    return Preparation(region="whole", size=64, mean=(0,), std=(1,), interpolation="bilinear", shrink=shrink)


def spec(name: str, path: Path, kind: Kind, how: Preparation) -> Spec:
    return Spec(
        name=name,
        title="The chest study's CNN",
        loader="onnx",
        kind=kind,
        licence="Apache-2.0, subject to the terms of its training data",
        weights=path.name,
        preparation=how,
        general=False,
        folder=path.parent,
    )


def trained(
    run: Run, table: pd.DataFrame, task: Task, *, epochs: int, seed: int, shrink: int | None = None
) -> tuple[Encoder, Head]:
    """Trained once for each table, seed and recipe, and named after its weights."""
    how, epochs = preparation(shrink), epochs // (4 if run.quick else 1)
    images = table.image.map(content).tolist(), table.label.tolist(), table.split.tolist()
    key = digest(images, task.name, task.classes, how.model_dump(), epochs, seed)
    path = home.folder("cache") / f"study-{key[:16]}.onnx"
    if not path.exists():
        libraries.require()
        from benchmark.training.study_cnn import train_study_cnn

        log.info("Training the CNN for %s, run %d", task.name, seed + 1)
        train_study_cnn(table, task, how, epochs, seed, weights.accelerator(run.device), path)
    encoder = Encoder(spec(f"study-{weights.checksum(path)[:6]}", path, task.kind, how))
    run.devices[CNN] = encoder.device
    return encoder, trained_head(encoder, task)
