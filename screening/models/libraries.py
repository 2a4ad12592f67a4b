"""PyTorch and the rest of the `foundation` extra, for an install that lacks them.

They go into the store, since the program's own folder may be read-only, shared, or a bundle on a stick.
"""

import importlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from screening import __version__, home
from screening.core.errors import ScreeningError, with_advice
from screening.core.language import _
from screening.models.hub import Progress, check_room, quietly

BUNDLE_FLAG = "--run-pip"
# Roughly. On Linux, PyTorch comes with NVIDIA's libraries.
MEGABYTES = 3000 if sys.platform == "linux" else 400
_MODULES = ("torch", "torchvision", "timm", "transformers", "open_clip", "onnx")


def _folder() -> Path:
    return home.folder("libraries") / f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}" / __version__


def _importable() -> bool:
    return all(map(find_spec, _MODULES))


def present() -> bool:
    """Whether the libraries can be imported, once those in the store are on the path."""
    if not _importable() and (folder := _folder()).exists() and str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that they replace nothing that the program came with
        if getattr(sys, "frozen", False):
            _complete_bundled_packages(folder)
        importlib.invalidate_caches()
    return _importable()


def _complete_bundled_packages(folder: Path) -> None:
    """A bundle holds only the modules that it uses, and PyTorch uses more. The folder has the same versions, whole."""
    sys.path.insert(0, sys.path.pop())
    for name, module in list(sys.modules.items()):
        whole = folder.joinpath(*name.split("."))
        if whole.is_dir() and isinstance(path := vars(module).get("__path__"), list):
            path.insert(0, str(whole))
    sys.dont_write_bytecode = False


def require() -> None:
    if not present():
        raise with_advice(
            _("This needs the libraries for foundation models, which the app installs under Models, Get models."),
            "models libraries",
        )


def install(progress: Progress = quietly) -> None:
    """The tested versions or, where those do not fit this computer, whichever do."""
    from filelock import FileLock

    folder = _folder()
    with FileLock(folder.parent.with_suffix(".lock")):
        if present():
            return
        shutil.rmtree(folder.parent, ignore_errors=True)  # an earlier release's, or a try that was cut short
        folder.parent.mkdir()
        check_room(folder.parent, 3 * MEGABYTES, "Installing the libraries")
        project = metadata.distribution("screening")
        wanted = [line.split(";")[0] for line in project.requires or () if re.search("extra == .foundation.", line)]
        tested = project.read_text("extra_metadata/constraints.txt") or ""
        with tempfile.TemporaryDirectory(dir=folder.parent) as name:
            scratch = Path(name)
            for pins in (_pins(tested), _pins("")):
                (scratch / "pins.txt").write_text(pins, encoding="utf-8")
                if _pip(wanted, scratch, progress):
                    (scratch / "installed").replace(folder)
                    break
            else:
                failure = ScreeningError(
                    "The libraries could not be installed. Check the connection and try again. PyTorch is not made "
                    "for every computer: if it fails again, take the model from a folder exported on another one."
                )
                failure.add_note(_log(scratch)[-1500:])
                raise failure
    require()


def _pins(tested: str) -> str:
    """What the program already runs on must keep its version, since both copies end up on the path."""
    pins = dict(line.split("==", 1) for line in tested.splitlines() if re.match(r"[\w.-]+==", line))
    pins |= {package.name: package.version.split("+")[0] for package in metadata.distributions()}
    by_name = {re.sub(r"[-_.]+", "-", name).lower(): version for name, version in pins.items()}
    return "".join(f"{name}=={version}\n" for name, version in by_name.items())


def _log(scratch: Path) -> str:
    return (scratch / "pip.log").read_text(encoding="utf-8", errors="replace")


def _pip(requirements: list[str], scratch: Path, progress: Progress) -> bool:
    pip = [BUNDLE_FLAG] if getattr(sys, "frozen", False) else ["-m", "pip"]
    options = ["--target=installed", "--constraint=pins.txt", "--only-binary=:all:", "--no-compile", "--no-input"]
    with (
        (scratch / "pip.log").open("wb") as log,
        subprocess.Popen(
            [sys.executable, *pip, "install", *options, *requirements],
            cwd=scratch,
            env=os.environ | {"TMPDIR": str(scratch), "PYTHONUNBUFFERED": "1"},  # /tmp is often too small
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        ) as process,
    ):
        try:
            while True:
                try:
                    return process.wait(1) == 0
                except subprocess.TimeoutExpired:
                    progress(_step(_log(scratch)), 0, 0)
        finally:
            process.kill()


def _step(log: str) -> str:
    if "Installing collected packages" in log:
        return "Unpacking the libraries"
    names = re.findall(r"^(?:Collecting |\s*Downloading (?!\w+://))([\w.]+)", log, re.MULTILINE)
    return f"Downloading the libraries: {names[-1]}" if names else "Finding the libraries"
