"""Getting a foundation encoder's weights, and converting them once to ONNX."""

import hashlib
import importlib
import json
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from screening import home
from screening.core.errors import ScreeningError
from screening.core.records import read_fields
from screening.models.catalogue import Hub, Spec
from screening.models.runtime import Device

NEEDS_EXTRA = 'This needs the `models` extra. In the project\'s folder, run: pip install ".[models]"'


def foundation() -> ModuleType:
    try:
        return importlib.import_module("screening.models.foundation")
    except ModuleNotFoundError as error:
        raise ScreeningError(NEEDS_EXTRA) from error


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def accelerator(device: Device) -> str:
    """The PyTorch device to run on, or `cpu` to leave the work to ONNX Runtime."""
    if device == "cpu" or (device != "mps" and not find_spec("torch")):
        return "cpu"
    if device == "auto" and sys.platform != "darwin" and not shutil.which("nvidia-smi"):
        return "cpu"  # spares the seconds that importing PyTorch takes
    return str(foundation().pick_device(device))


def install(spec: Spec, source: Path | None = None) -> None:
    """Download the weights, or copy them from a file or folder, and convert them."""
    if source:
        spec.folder.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, spec.folder, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, spec.folder / spec.weights)
    elif spec.hub and not (spec.folder / spec.weights).exists():
        foundation()
        if spec.text_hub:
            _download(spec, spec.text_hub, spec.text_hub.files, spec.folder / "text")
        _download(spec, spec.hub, (*spec.hub.files, spec.weights), spec.folder)  # weights last: they mean "complete"
    if spec.loader != "onnx":
        converted(spec)


def _download(spec: Spec, hub: Hub, files: tuple[str, ...], folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    try:
        for name in files:
            hf_hub_download(hub.repo, name, revision=hub.revision, local_dir=folder)
    except Exception as error:
        remedy = "Accept its terms there and set HF_TOKEN" if hub.gated else "Check the connection"
        raise ScreeningError(
            f"{spec.title} could not be downloaded from huggingface.co/{hub.repo} ({type(error).__name__}). "
            f"{remedy}, or use a copy: screening models install {spec.name} --from PATH"
        ) from error
    if hub.sha256 and checksum(folder / spec.weights) != hub.sha256:
        (folder / spec.weights).unlink()
        raise ScreeningError(f"The download of {spec.title} does not match its checksum. Try again.")


def converted(spec: Spec) -> dict[str, Any]:
    """What the ONNX conversion was made from. It is made, or made again, if the weights or entry changed."""
    note, path = spec.converted / "origin.json", spec.folder / spec.weights
    origin = read_fields(note) if note.exists() else None
    if not path.exists():
        if origin:  # carried here without its PyTorch weights
            return dict(origin)
        raise ScreeningError(f"{spec.title} is not on this computer. Get it with: screening models install {spec.name}")
    stamp = [path.stat().st_size, path.stat().st_mtime_ns, spec.loader, spec.architecture, spec.preparation.size]
    if not origin or origin["stamp"] != stamp:
        tower = foundation().load(spec, "cpu")
        note.unlink(missing_ok=True)
        projected = tower.convert(spec.preparation, spec.converted / "encoder.onnx")
        origin = {"stamp": stamp, "sha256": checksum(path), "projected": projected}
        home.write(note, json.dumps(origin))
    return dict(origin)
