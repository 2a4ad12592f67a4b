"""Train without each site in turn, and score that site. Recipes are chosen by this, never on a test part."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmark import data
from benchmark.data.parts import position
from benchmark.features import features
from benchmark.fitting import trained_head
from benchmark.training.finetune import Run, finetune
from benchmark.training.networks import TITLES
from benchmark.training.recipes import Recipe
from benchmark.training.settings import TASKS, labelled
from screening import home, tasks
from screening.calibration import metrics
from screening.calibration.fitter import by_person
from screening.calibration.scorer import Scorer
from screening.models import catalogue, weights
from screening.models.catalogue import Spec
from screening.models.encoder import Encoder
from screening.models.runtime import Device
from screening.profiles.evidence import Estimate

log = logging.getLogger(__name__)
_MOST_IMAGES = 400  # of each outcome at a site


@dataclass(frozen=True)
class Workshop:
    """Where the data lie, and where checkpoints and the networks that left a site out are kept."""

    root: Path
    work: Path
    device: Device = "auto"
    locators: Path = home.SHIPPED / "encoders"

    def train(self, run: Run, folder: Path) -> None:
        """Resumes from the run's checkpoint, so a finished run is only exported again."""
        locator = self.locators / run.recipe.locator if run.recipe.locator else None
        checkpoints, path = self.work / "checkpoints", folder / f"{run.name}.onnx"
        finetune(run, self.root, locator, checkpoints, path, weights.accelerator(self.device))
        if locator and folder != self.locators:
            shutil.copyfile(locator, folder / locator.name)

    def left_out(self, recipe: Recipe, site: str, most_steps: int | None = None) -> Encoder:
        """A network that never saw this site."""
        steps = recipe.steps if site == recipe.last else recipe.proxy_steps
        run = Run(recipe=recipe, steps=min(steps, most_steps or steps), without=site)
        self.train(run, self.work / "encoders")
        return encoder_of(run, self.work / "encoders")


def encoder_of(run: Run, folder: Path) -> Encoder:
    recipe, sources = run.recipe, ", ".join(data.SOURCES[source].title for source in run.sources)
    spec = Spec(
        name=run.name,
        title=f"{TITLES.get(recipe.backbone, recipe.backbone)} fine-tuned on {sources}",
        loader="onnx",
        kind=tasks.load(recipe.tasks[0]).kind,
        weights=f"{run.name}.onnx",
        preparation=recipe.preparation,
        licence="from timm's ImageNet weights (Apache-2.0), subject to the terms of its training data",
        locator=recipe.locator,
        pretrained_on=tuple(run.sources),
        folder=folder,
    )
    spec.save(folder)
    return Encoder(spec)


def scorer_of(encoder: Encoder, task_name: str) -> Scorer:
    task = tasks.load(task_name)
    return Scorer(encoder, task, "cnn", trained_head(encoder, task))


def sampled(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """Whole people, up to about `most` images of each outcome from each source. The same people every time."""
    ordered = table.loc[table.person.map(lambda person: position(f"sample {person}")).sort_values().index]
    sick = ordered.groupby("person").positive.transform("any")
    return table[table.person.isin(ordered.groupby([ordered.source, sick]).head(most).person)]


def for_choosing(table: pd.DataFrame, site: str) -> pd.DataFrame:
    """The people of a left-out site by whom recipes and thresholds are chosen."""
    return sampled(table[(table.source == site) & (table.split != "test")], _MOST_IMAGES)


def with_scores(scorer: Scorer, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(log_odds=scorer.log_odds(features(scorer.encoder, rows.image, shrink=scorer.shrink)))


def auroc_by_person(scorer: Scorer, rows: pd.DataFrame) -> Estimate:
    people = by_person(with_scores(scorer, rows)[["person", "positive", "log_odds"]], "log_odds").dropna()
    return metrics.auroc(people.positive.to_numpy(), people.log_odds.to_numpy())


def compare(workshop: Workshop, recipe: Recipe, left_out: dict[str, Encoder]) -> pd.DataFrame:
    """AUROC by person at each left-out site; also the released network's, where it never saw that site."""
    rows = []
    for task in recipe.tasks:
        table = labelled(workshop.root, task)
        for site in [site for site in TASKS[task].sources if site in left_out]:
            encoders = {recipe.name: left_out[site]}
            if site not in recipe.replaces.sources:
                encoders[recipe.replaces.name] = Encoder(catalogue.load(recipe.replaces.name))
            for name, encoder in encoders.items():
                people = for_choosing(table, site)
                auroc = auroc_by_person(scorer_of(encoder, task), people)
                log.info("%s, %s left out, %s: AUROC %s", task, site, name, format(auroc, ".3f"))
                cell = {"task": task, "dataset": site, "model": name, "method": "site left out", "metric": "auroc"}
                rows.append(cell | auroc.model_dump() | {"people": people.person.nunique()})
    return pd.DataFrame(rows)


def run_sites(workshop: Workshop, recipes: list[Recipe], most_steps: int | None = None) -> pd.DataFrame:
    for source in {source for recipe in recipes for source in recipe.shares}:
        data.load(workshop.root, source)  # a missing set is an error now, not after an hour's training
    tables = []
    for recipe in recipes:
        for site in dict.fromkeys(source for task in recipe.tasks for source in TASKS[task].sources):
            tables.append(compare(workshop, recipe, {site: workshop.left_out(recipe, site, most_steps)}))
    results = pd.concat(tables)
    home.write(workshop.work / "results.csv", results.to_csv(index=False))
    return results
