"""Train whatever is missing from the output folder, then fit the profiles and write the cards.

What has been released stays as it is, since users' profiles and settings rest on it.
"""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmark import data, sites
from benchmark.shipping import checks, others
from benchmark.shipping.across_sites import profile_across_sites
from benchmark.shipping.defaults import default_screener
from benchmark.training.finetune import Run
from benchmark.training.locators import train_locator
from benchmark.training.recipes import RECIPES, Recipe
from benchmark.training.settings import labelled
from screening import home, reports
from screening.models import catalogue, weights
from screening.models.encoder import Encoder
from screening.pipeline.screener import Screener
from screening.profiles.profile import Profile, read_profile

log = logging.getLogger(__name__)
_EYE_SCREENING = ("diabetic-retinopathy", "glaucoma")


def build(workshop: sites.Workshop, out: Path, models: list[str], *, retrain: bool = False) -> None:
    for source in {source for recipe in RECIPES.values() for source in recipe.shares}:
        data.load(workshop.root, source)  # a missing set is an error now, not after an hour's training
    workshop = replace(workshop, locators=out / "encoders")
    screeners: dict[str, Screener] = {}
    defaults = {}
    for recipe in RECIPES.values():
        # The short runs that leave out other sites rank recipes, but their scores are not on this network's scale.
        encoder, left_out = _network(workshop, recipe, retrain), {recipe.last: workshop.left_out(recipe, recipe.last)}
        chosen = recipe.name if _travels_better(workshop, recipe, left_out) else recipe.replaces.name
        for task in recipe.tasks:
            log.info("Fitting %s", task)
            screeners[task] = default_screener(workshop.root, recipe, task, encoder, left_out)
            defaults[task] = f"{task}-{chosen}-cnn"
    together = checks.healthy_referred(workshop.root, [screeners[task] for task in _EYE_SCREENING])
    for task, screener in screeners.items():
        evidence = screener.profile.evidence
        if task in _EYE_SCREENING:
            evidence = evidence.model_copy(update={"checks": evidence.checks | together})
        _ship(screener.profile.replaced(name=f"{task}-{screener.profile.model}", evidence=evidence), out)
    home.write(out / "defaults.json", json.dumps(defaults, indent=1) + "\n")
    for profile in _other_profiles(workshop, models):
        _ship(profile.replaced(name=f"{profile.task.name}-{profile.model}-2"), out)
    write_cards(out)
    for path in filter(Path.is_file, out.rglob("*")):
        path.chmod(0o644)  # these are for every user of the installation


def write_cards(out: Path) -> None:
    for path in out.glob("profiles/*.json"):
        home.write(out / "cards" / f"{path.stem}.md", reports.card(read_profile(path), "md"))


def _ship(profile: Profile, out: Path) -> None:
    log.info("%s. %s", profile.name, profile.refusal)
    home.write(out / "profiles" / f"{profile.name}.json", profile.to_json())


def _network(workshop: sites.Workshop, recipe: Recipe, retrain: bool) -> Encoder:
    folder = workshop.locators
    if recipe.locator and not (folder / recipe.locator).exists():
        train_locator(recipe.preparation.region, workshop.root, folder / recipe.locator)
    first = Run(recipe=recipe, steps=recipe.steps, without=recipe.last)
    run = Run(recipe=recipe, steps=recipe.further_steps, after=first)
    if retrain or not (folder / f"{run.name}.onnx").exists():
        workshop.train(run, folder)
    return sites.encoder_of(run, folder)


def _travels_better(workshop: sites.Workshop, recipe: Recipe, left_out: dict[str, Encoder]) -> bool:
    """Than the released network, on the same people of the site that the full-length run left out."""
    if recipe.replaces.auroc_left_out is not None:
        task = recipe.tasks[0]
        test = labelled(workshop.root, task).query("source == @recipe.last and split == 'test'")
        auroc = sites.auroc_by_person(sites.scorer_of(left_out[recipe.last], task), test)
        return auroc.value > recipe.replaces.auroc_left_out
    by_model = sites.compare(workshop, recipe, left_out).groupby("model").value.mean()
    return by_model[recipe.name] > by_model[recipe.replaces.name]


def _other_profiles(workshop: sites.Workshop, models: list[str]) -> Iterator[Profile]:
    yield from map(profile_across_sites, others.study_cnns(workshop.root))
    for spec in map(catalogue.load, models):
        weights.install(spec)
        yield from map(profile_across_sites, others.foundation(workshop.root, Encoder(spec, workshop.device)))
