"""The profiles that are not defaults: the foundation encoders' and the chest study's CNN's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark import data
from benchmark.features import features
from benchmark.fitting import population
from benchmark.shipping.across_sites import Candidate
from benchmark.sites import sampled
from benchmark.studies.stratified import split
from benchmark.training.settings import TASKS, labelled
from screening import home, tasks
from screening.calibration import fit
from screening.calibration.scorer import Scorer
from screening.models import catalogue
from screening.models.encoder import Encoder
from screening.profiles.profile import Profile, read_profile

_IMAGES = {"train": 70, "validation": 20, "test": 35}  # of each outcome from each source: these encoders are slow
_SAMPLE = "It was fitted and measured on small samples, with no defence against a change of device."


def foundation(root: Path, encoder: Encoder) -> Iterator[Candidate]:
    """One for each released profile of this encoder. A probe is fitted again, on every site."""
    for path in sorted((home.SHIPPED / "profiles").glob(f"*-{encoder.spec.name}-*.json")):
        if not (released := read_profile(path)).date:
            yield _foundation(root, encoder, released)


def _foundation(root: Path, encoder: Encoder, released: Profile) -> Candidate:
    task = tasks.load(released.task.name)
    everyone, sources = labelled(root, task.name), tuple(TASKS[task.name].sources)
    table = pd.concat(sampled(everyone[everyone.split == part], most) for part, most in _IMAGES.items())
    train = table[table.split == "train"]
    if released.method == "probe":
        scorer = _probe(encoder, task, train)
        left_out = {site: _probe(encoder, task, train[train.source != site]) for site in sources}
    else:
        scorer = Scorer.of(released, encoder)
        left_out = dict.fromkeys(sources, scorer)
    return Candidate(
        scorer=scorer,
        left_out=left_out,
        table=table,
        home=sources,
        population=population(task, everyone),
        limits=(_SAMPLE,),
    )


def _probe(encoder: Encoder, task: tasks.Task, rows: pd.DataFrame) -> Scorer:
    shrink = TASKS[task.name].shrink
    rows = rows[rows.label.isin(task.classes)]
    found = encoder.part(features(encoder, rows.image, shrink=shrink), "pooled")
    seen, labels = np.isfinite(found[:, 0]), rows.label.map(task.classes.index).to_numpy()
    return Scorer(encoder, task, "probe", fit.probe(found[seen], labels[seen], len(task.classes)), shrink=shrink)


def study_cnns(root: Path) -> Iterator[Candidate]:
    """The released networks and heads, whose held-out people at home are those of the study's own parts."""
    films = labelled(root, "tuberculosis")
    shenzhen = films[films.source == "shenzhen"]
    shenzhen = shenzhen.assign(split=split(shenzhen, {"train": 0.6, "validation": 0.1, "test": 0.3}))
    yield _study_cnn("tuberculosis-study-shenzhen-cnn", shenzhen, films[films.source == "sakha"])

    films = labelled(root, "pneumonia")
    small = data.load(root, "pneumoniamnist").query("split == 'validation'")
    # PneumoniaMNIST's 28 pixels cannot pass the gate, so its test children are reported on their larger copies.
    children = [
        small.assign(positive=small.label == "pneumonia"),
        films.query("source == 'kermany' and split == 'test'"),
    ]
    yield _study_cnn("pneumonia-study-pneumoniamnist-cnn", pd.concat(children), films[films.source == "rsna"])


def _study_cnn(name: str, own: pd.DataFrame, other: pd.DataFrame) -> Candidate:
    released = read_profile(home.SHIPPED / "profiles" / f"{name}.json")
    scorer = Scorer.of(released, Encoder(catalogue.load(released.encoder)))
    return Candidate(
        scorer=scorer,
        left_out={other.source.iloc[0]: scorer},
        table=pd.concat([own, other], ignore_index=True),
        home=tuple(own.source.unique()),
        population=released.population,
        limits=("It learnt from one site, at 64 pixels, with no defence against a change of device.",),
    )
