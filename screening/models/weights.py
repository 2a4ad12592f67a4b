"""What a foundation encoder still needs, getting its weights, and converting them once to ONNX."""

import importlib
import json
import shutil
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from screening import home
from screening.core.errors import ScreeningError, with_advice
from screening.core.records import read_fields
from screening.models import hub, libraries
from screening.models.catalogue import Spec
from screening.models.hub import Progress, checksum, quietly
from screening.models.runtime import Device, cause, may_have_gpu

__all__ = ["Need", "accelerator", "checksum", "converted", "foundation", "install", "needs"]
Need = Literal["libraries", "token", "weights", "conversion"]


def foundation() -> ModuleType:
    libraries.require()
    try:
        return importlib.import_module("screening.models.foundation")
    except (ImportError, OSError) as error:
        raise ScreeningError(f"The libraries for foundation models cannot be loaded: {cause(error)}.") from error


def accelerator(device: Device) -> str:
    """The PyTorch device to run on. `auto` gives `cpu` unless a GPU is there and works."""
    if device == "cpu" or (device == "auto" and not (may_have_gpu() and libraries.present())):
        return "cpu"  # spares the seconds that importing PyTorch takes
    return str(foundation().pick_device(device))


def needs(spec: Spec) -> list[Need]:
    """What stands between this encoder and its first image."""
    has_weights = (spec.folder / spec.weights).exists()
    if spec.loader == "onnx" or _current_origin(spec):
        return [] if spec.installed else ["weights"]
    found: list[Need] = [] if libraries.present() else ["libraries"]
    if has_weights:
        return [*found, "conversion"]
    if spec.hub and spec.hub.gated and not hub.has_token():
        found.append("token")
    return [*found, "weights"]


def install(
    spec: Spec,
    source: Path | None = None,
    *,
    token: str | None = None,
    with_libraries: bool = False,
    progress: Progress = quietly,
) -> None:
    """Download the files that are missing, or copy them from a file or folder, and convert them.

    New files wait in a folder of their own until they are shown to load, so a bad copy replaces nothing.
    """
    from filelock import FileLock

    missing = [name for name in spec.downloads if not (spec.folder / name).exists()]
    if not (source or missing or needs(spec) or with_libraries):
        return
    if spec.loader != "onnx" and not (with_libraries or libraries.present()):
        raise with_advice(
            f"{spec.title} needs libraries that are not installed. The app gets them under Models, Get models.",
            f"models install {spec.name}",
        )
    if needs(spec):
        _check_memory(spec)
    waiting = home.folder("incoming") / (f"{spec.name}.copy" if source else spec.name)
    with FileLock(home.folder("incoming") / f"{spec.name}.lock"):
        try:
            if source:
                progress(f"Copying {spec.title}", 0, 0)
                _copy(spec, source, waiting)
            _download_missing(spec, waiting, token, progress)
            if spec.loader != "onnx":
                libraries.install(progress)
            if any(path.is_file() for path in waiting.rglob("*")):
                progress(f"Checking {spec.title}", 0, 0)
                _accept(spec, waiting)
        finally:
            if source:  # a download is kept, to go on from
                shutil.rmtree(waiting, ignore_errors=True)
    if spec.loader != "onnx":
        progress(f"Converting {spec.title}", 0, 0)
        converted(spec)


def _check_memory(spec: Spec) -> None:
    import psutil

    fitted = psutil.virtual_memory().total / 1e9
    if spec.hub and spec.hub.converting_gigabytes > fitted:
        raise ScreeningError(
            f"Converting {spec.title} takes {spec.hub.converting_gigabytes:g} GB of memory, and this computer has "
            f"{fitted:.1f} GB. Get it on a larger computer, export it there, and take it from that folder."
        )


def _copy(spec: Spec, source: Path, waiting: Path) -> None:
    if source.is_dir() and not (source / spec.weights).exists():
        raise ScreeningError(f"That folder has no file called {spec.weights}, so it does not hold {spec.title}.")
    shutil.rmtree(waiting, ignore_errors=True)
    waiting.mkdir()
    if not source.is_dir():
        shutil.copyfile(source, waiting / spec.weights)
    elif spec.hub:  # a publisher's folder may hold the same weights in four formats
        _copy_new(source, waiting, list(spec.downloads))
    else:
        shutil.copytree(source, waiting, dirs_exist_ok=True, copy_function=shutil.copyfile)


def _copy_new(source: Path, target: Path, names: list[str]) -> None:
    for name in names:
        if (source / name).exists() and not (target / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, target / name)


def _download_missing(spec: Spec, waiting: Path, token: str | None, progress: Progress) -> None:
    copied = (waiting / spec.weights).exists() or (spec.folder / spec.weights).exists()
    for name, (origin, remote_name) in spec.downloads.items():
        if (waiting / name).exists() or (spec.folder / name).exists():
            continue
        try:
            hub.download(spec, origin, remote_name, waiting / name, token=token, progress=progress)
        except hub.Unavailable:
            # The text tower's files are a second publisher's. Offline, a copy of the first one's folder does without.
            if not (copied and origin is spec.text_hub):
                raise


def _accept(spec: Spec, waiting: Path) -> None:
    if (waiting / spec.weights).exists():
        _copy_new(spec.folder, waiting, list(spec.downloads))
        try:
            _check(spec, waiting)
        except ScreeningError:
            shutil.rmtree(waiting)
            raise
    files = [path for path in waiting.rglob("*") if path.is_file() and path.suffix != ".part"]
    for path in sorted(files, key=lambda path: path.name == spec.weights):  # weights last: they mean "complete"
        target = spec.folder / path.relative_to(waiting)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)
    shutil.rmtree(waiting)


def _check(spec: Spec, folder: Path) -> None:
    found, origin = checksum(folder / spec.weights), _origin(spec)
    if spec.hub and spec.hub.sha256 not in (None, found):
        raise ScreeningError(f"These are not the published weights of {spec.title}: their checksum differs.")
    if origin and origin["sha256"] != found:
        raise with_advice(
            f"{spec.title} is already here with other weights, on which profiles may rest. Remove it first.",
            f"models remove {spec.name}",
        )
    if spec.loader != "onnx":
        foundation().load(spec.model_copy(update={"folder": folder}), "cpu")


def _origin(spec: Spec) -> dict[str, Any] | None:
    note = spec.converted / "origin.json"
    return read_fields(note) if note.exists() else None


def _stamp(spec: Spec) -> list[object]:
    file = (spec.folder / spec.weights).stat()
    return [file.st_size, file.st_mtime_ns, spec.loader, spec.architecture, spec.preparation.size]


def _current_origin(spec: Spec) -> dict[str, Any] | None:
    """The conversion's note, unless the weights or the entry have changed since. An imported one has no weights."""
    origin, path = _origin(spec), spec.folder / spec.weights
    if not origin or not (spec.converted / "encoder.onnx").exists():
        return None
    if not path.exists() or origin["stamp"] == (stamp := _stamp(spec)):
        return origin
    if origin["stamp"][2:] != stamp[2:] or origin["sha256"] != checksum(path):
        return None
    home.write(spec.converted / "origin.json", json.dumps(origin | {"stamp": stamp}))  # only the file's date changed
    return origin


def converted(spec: Spec) -> dict[str, Any]:
    """What the ONNX conversion was made from. It is made, or made again, if the weights or entry changed."""
    if origin := _current_origin(spec):
        return origin
    if not (spec.folder / spec.weights).exists():
        raise spec.not_here()
    from filelock import FileLock

    with FileLock(home.folder("incoming") / f"{spec.name}.converting"):
        if origin := _current_origin(spec):
            return origin
        tower = foundation().load(spec, "cpu")
        (spec.converted / "origin.json").unlink(missing_ok=True)
        projected = tower.convert(spec.preparation, spec.converted / "encoder.onnx")
        origin = {"stamp": _stamp(spec), "sha256": checksum(spec.folder / spec.weights), "projected": projected}
        home.write(spec.converted / "origin.json", json.dumps(origin))
    return origin
