"""Train whatever is missing from the output folder, then fit every shipped profile and write its card."""

import json
import logging
import shutil
from pathlib import Path

from benchmark import data
from benchmark.fitting import build_profile, trained_head
from benchmark.shipping.defaults import default_profile, left_out_profile
from benchmark.studies import chest, cnn, fundus
from benchmark.studies.record import Run
from benchmark.training.finetune import finetune
from benchmark.training.locators import train_locator
from benchmark.training.networks import TITLES
from benchmark.training.recipes import RECIPES, Recipe
from screening import home, reports, tasks
from screening.core.errors import ScreeningError
from screening.models import weights
from screening.models.catalogue import Spec
from screening.models.encoder import Encoder
from screening.models.runtime import Device, Network
from screening.pipeline.gate import gate_for
from screening.profiles.evidence import Figures
from screening.profiles.profile import Profile, read_profile

log = logging.getLogger(__name__)


def build(root: Path, out: Path, work: Path, models: list[str], retrain: bool, device: Device) -> None:
    for source in {source for recipe in RECIPES for source in recipe.shares}:
        data.load(root, source)  # a missing set is an error now, not after an hour's training
    for path in out.glob("encoders/*.onnx") if retrain else ():
        path.unlink()
    earlier = {path.stem: read_profile(path) for path in out.glob("profiles/*.json")}
    defaults = [profile for recipe in RECIPES for profile in _defaults(recipe, root, out, work, device, earlier)]
    profiles = [
        profile.replaced(name=f"{profile.task.name}-{profile.model}")
        for profile in (*defaults, *_studies(root, out, work, models, device))
    ]
    profiles += [
        profile
        for profile in earlier.values()
        if profile.method != "cnn"
        and profile.encoder not in models
        and profile.population.gate == gate_for(profile.task.kind).appearance_id
    ]
    for stale in [*out.glob("profiles/*.json"), *out.glob("cards/*-*.md")]:
        stale.unlink()
    for profile in profiles:
        if profile.above_chance:
            home.write(out / "profiles" / f"{profile.name}.json", profile.to_json())
            home.write(out / "cards" / f"{profile.name}.md", reports.card(profile, "md"))
        else:
            log.info("Not shipped, near chance: %s, AUROC %s", profile.name, format(profile.home_figures[0].auroc))
    home.write(
        out / "defaults.json", json.dumps({p.task.name: p.name for p in profiles[: len(defaults)]}, indent=1) + "\n"
    )
    for path in filter(Path.is_file, out.rglob("*")):
        path.chmod(0o644)  # these are for every user of the installation


def _defaults(
    recipe: Recipe, root: Path, out: Path, work: Path, device: Device, earlier: dict[str, Profile]
) -> list[Profile]:
    region, folder, early_name = recipe.preparation.region, out / "encoders", f"{recipe.name}-without-{recipe.late}"
    sources = ", ".join(data.SOURCES[source].title for source in recipe.shares)
    spec = Spec(
        name=recipe.name,
        title=f"{TITLES.get(recipe.backbone, recipe.backbone)} fine-tuned on {sources}",
        loader="onnx",
        kind=tasks.load(recipe.tasks[0]).kind,
        weights=f"{recipe.name}.onnx",
        preparation=recipe.preparation,
        licence="from timm's ImageNet weights (Apache-2.0), subject to the terms of its training data",
        locator=None if region == "field" else f"{region}-locator.onnx",
        folder=folder,
    )
    early = spec.model_copy(
        update={
            "name": early_name,
            "title": early_name,
            "weights": f"{early_name}.onnx",
            "folder": work / "left-out" / "encoders",
        }
    )
    if spec.locator and not (folder / spec.locator).exists():
        log.info("Training the %s locator", region)
        train_locator(region, root, folder / spec.locator)
    if not (folder / spec.weights).exists():
        locator = Network(folder / spec.locator) if spec.locator else None
        finetune(
            recipe, root, locator, folder / spec.weights, early.folder / early.weights, weights.accelerator(device)
        )
    spec.save(folder)
    if early.installed:
        early.save(early.folder)
        if spec.locator:
            shutil.copyfile(folder / spec.locator, early.folder / spec.locator)
    profiles = []
    for task in map(tasks.load, recipe.tasks):
        log.info("Fitting %s", task.name)
        unseen: Figures | None = None
        if not early.installed and (kept := earlier.get(f"{task.name}-{recipe.name}-cnn")):
            # Only training gives the early network, so its figures stay for as long as the weights do.
            unseen = next((figures for figures in kept.evidence.figures if figures.setting == "unseen"), None)
        elif early.installed and (left_out := left_out_profile(root, recipe, task, Encoder(early))):
            home.write(work / "left-out" / "profiles" / f"{task.name}.json", left_out[0].to_json())
            unseen = left_out[1]
        profiles.append(default_profile(root, recipe, task, Encoder(spec), unseen))
    return profiles


def _studies(root: Path, out: Path, work: Path, models: list[str], device: Device) -> list[Profile]:
    """The study's CNN under a plain name, and the foundation models' profiles as the studies fit them."""
    run = Run(root, work / "studies", models, device)
    chest_sets = [chest.study_set(run, name) for name in chest.SETS]
    for study in chest_sets:
        spec = cnn.spec(
            f"study-{study.name}", out / "encoders" / f"study-{study.name}.onnx", "chest", cnn.preparation(study.shrink)
        )
        if not spec.installed:
            trained = chest.trained_cnn(run, study, seed=0)[0].spec
            shutil.copyfile(trained.folder / trained.weights, spec.folder / spec.weights)
        spec.save(spec.folder)
        encoder = Encoder(spec)
        run.keep(build_profile(encoder, study.task, "cnn", trained_head(encoder, study.task), study.whole))
    for encoder in run.encoders([tasks.load("glaucoma")]) if models else ():
        for name in ("idrid", "refuge", "odir-200x3"):
            fundus.keep_profiles(run, fundus.study_set(run, name), encoder)
        for study in chest_sets if encoder.spec.kind is None else ():
            for method, head in chest.heads(encoder, study).items():
                run.keep(build_profile(encoder, study.task, method, head, study.table, shrink=study.shrink))
    if run.not_run:
        raise ScreeningError(" ".join(run.not_run.values()))
    return run.profiles
