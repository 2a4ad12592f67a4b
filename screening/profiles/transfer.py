"""Move a model, with its profiles, to a computer that has no network and no PyTorch."""

import shutil
from pathlib import Path

from screening import home
from screening.core.errors import ScreeningError
from screening.core.records import read_fields
from screening.models import catalogue, weights
from screening.models.catalogue import Spec
from screening.models.encoder import Encoder, digest
from screening.profiles import store
from screening.profiles.profile import Profile, read_profile


def export_model(name: str, folder: Path) -> list[Profile]:
    spec = catalogue.load(name)
    if folder.exists() and any(folder.iterdir()):
        raise ScreeningError(f"{folder} is not empty. Name a new folder.")
    encoder = Encoder(spec, "cpu")
    if spec.loader != "onnx":
        shutil.copytree(spec.converted, folder / "converted", copy_function=shutil.copyfile)
    write_encoder(spec, folder / "encoders")
    profiles = [profile for profile in store.everything()[0] if profile.encoder == name and profile.fits(encoder)]
    for profile in profiles:
        write_profile(profile, folder)
    return profiles


def write_profile(profile: Profile, folder: Path) -> None:
    home.write(folder / "profiles" / f"{profile.name}.json", profile.to_json())


def write_encoder(spec: Spec, folder: Path) -> None:
    """Without its download address, so that an imported entry can fetch nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in filter(None, (spec.weights if spec.loader == "onnx" else None, spec.locator)):
        if (spec.folder / name).resolve() != (folder / name).resolve():
            shutil.copyfile(spec.folder / name, folder / name)
    spec.model_copy(update={"hub": None, "text_hub": None}).save(folder)


def is_export(folder: Path) -> bool:
    return any(folder.glob("profiles/*.json")) or any(folder.glob("encoders/*.json"))


def import_model(folder: Path) -> list[Profile]:
    """Take in an exported folder, or the output folder of a benchmark run. Nothing is activated.

    An encoder whose name other weights have taken gets a new name, and so do the profiles that rest on it.
    """
    if not is_export(folder):
        raise ScreeningError(f"{folder} holds no exported model.")
    profiles = [read_profile(path) for path in sorted(folder.glob("profiles/*.json"))]
    for path in sorted(folder.glob("encoders/*.json")):
        for spec in catalogue.from_file(path).values():
            own = [profile for profile in profiles if profile.encoder == spec.name]
            others = [profile for profile in profiles if profile.encoder != spec.name]
            profiles = others + _import_encoder(spec, folder / "converted", own)
    return [store.add(profile) for profile in profiles]


def _identity(spec: Spec, converted: Path) -> str:
    try:
        if spec.loader == "onnx":
            checksum = weights.checksum(spec.folder / spec.weights)
        elif (converted / "origin.json").exists() or not (spec.folder / spec.weights).exists():
            checksum = read_fields(converted / "origin.json")["sha256"]
        else:
            checksum = weights.checksum(spec.folder / spec.weights)
        locator = spec.locator and weights.checksum(spec.folder / spec.locator)
    except FileNotFoundError as error:
        raise ScreeningError(f"{spec.title} lacks its file {Path(error.filename).name}. Export it again.") from error
    return digest(spec.loader, spec.preparation.model_dump(exclude_defaults=True), checksum, locator)


def _fits_name(spec: Spec, identity: str, known: Spec | None) -> bool:
    if known is None:
        return True
    if known.installed:
        return _identity(known, known.converted) == identity
    return spec.loader != "onnx" and (known.loader, known.preparation) == (spec.loader, spec.preparation)


def _import_encoder(spec: Spec, converted: Path, profiles: list[Profile]) -> list[Profile]:
    """The profiles as they are to be stored, with any stored before that only this encoder can run."""
    known, identity, old_name = catalogue.available(), _identity(spec, converted), spec.name
    if not _fits_name(spec, identity, known.get(spec.name)):
        spec = spec.model_copy(update={"name": f"{spec.name[:80]}-{identity[:8]}"})
    added = []
    try:
        if spec.loader != "onnx" and not (spec.converted / "origin.json").exists():
            added.append(spec.converted)
            without_note = shutil.ignore_patterns("origin.json")  # it means "complete", so it comes last
            shutil.copytree(converted, spec.converted, ignore=without_note, dirs_exist_ok=True)
            shutil.copyfile(converted / "origin.json", spec.converted / "origin.json")
        if spec.name not in known:
            added.append(home.folder("imported") / spec.name)
            write_encoder(spec, added[-1])
        encoder = Encoder(catalogue.load(spec.name), "cpu")
        fitting = [profile for profile in profiles if profile.fits(encoder)]
        if profiles and not fitting:
            raise ScreeningError(f"None of the folder's profiles was made with its {spec.title}. Export it again.")
    except BaseException:
        for path in added:
            shutil.rmtree(path, ignore_errors=True)
        raise
    if spec.name == old_name:
        return fitting
    stored = [profile for profile in store.everything()[0] if profile.encoder == old_name and profile.fits(encoder)]
    renamed = [profile.replaced(encoder=spec.name).named_by_content() for profile in fitting + stored]
    return list({profile.name: profile for profile in renamed}.values())


def remove_model(name: str) -> None:
    """Delete what was downloaded, converted or imported for an encoder. Its profiles stay."""
    spec = catalogue.load(name)
    for task in store.task_names():
        if (active := store.find(task)) and active.encoder == name:
            raise ScreeningError(f"The active profile for {task} uses {spec.title}. Activate another first.")
    places = [home.folder(part) / name for part in ("converted", "imported", "incoming")]
    if spec.folder.parent == home.folder("weights"):
        places.append(spec.folder)
    if not (found := [place for place in places if place.exists()]):
        raise ScreeningError(f"Nothing was downloaded or imported for {spec.title}, so there is nothing to remove.")
    for place in found:
        shutil.rmtree(place)
