"""Carry a foundation model, with its profiles, to a computer that has no network and no PyTorch."""

import shutil
from pathlib import Path

from screening import home
from screening.core.errors import ScreeningError
from screening.models import catalogue, weights
from screening.profiles import store
from screening.profiles.profile import Profile, read_profile


def export_model(name: str, folder: Path) -> list[Profile]:
    spec = catalogue.load(name)
    if folder.exists() and any(folder.iterdir()):
        raise ScreeningError(f"{folder} is not empty. Name a new folder.")
    if spec.loader != "onnx":
        weights.converted(spec)
        shutil.copytree(spec.converted, folder / "converted")
    _copy_entry(spec, folder / "encoders")
    profiles = [profile for profile in store.everything()[0] if profile.encoder == name]
    for profile in profiles:
        home.write(folder / "profiles" / f"{profile.name}.json", profile.to_json())
    return profiles


def import_model(folder: Path) -> list[Profile]:
    """Take in an exported folder, or the output folder of a benchmark run. Nothing is activated."""
    profiles = [read_profile(path) for path in sorted(folder.glob("profiles/*.json"))]
    entries = [spec for path in sorted(folder.glob("encoders/*.json")) for spec in catalogue.from_file(path).values()]
    if not (profiles or entries):
        raise ScreeningError(f"{folder} holds no exported model.")
    known = catalogue.available()
    for spec in entries:
        if spec.loader != "onnx":
            shutil.copytree(folder / "converted", spec.converted, dirs_exist_ok=True)
        if spec.name not in known:
            _copy_entry(spec, home.folder("imported") / spec.name)
    return [store.add(profile) for profile in profiles]


def _copy_entry(spec: catalogue.Spec, folder: Path) -> None:
    """Without its download address, so that a carried entry can fetch nothing."""
    spec.model_copy(update={"hub": None, "text_hub": None}).save(folder)
    for name in filter(None, (spec.weights if spec.loader == "onnx" else None, spec.locator)):
        shutil.copyfile(spec.folder / name, folder / name)
