"""Set up a private environment on first use, then open the app or run the tests.

python run.py [ARGUMENTS]           runs `screening` with the arguments; with none, opens the app
python run.py benchmark ARGUMENTS   runs `screening-benchmark`, with the `models` extra
python run.py test                  runs the tests
python run.py lint                  runs ruff, mypy and the check of the layers
"""

import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SUPPORTED = "Python 3.11 to 3.14 on Linux (x86-64 or ARM), on macOS 14 or later with Apple silicon, or on Windows x64"


def install(python: Path, extras: str) -> None:
    """The tested versions or, on a computer that they were not built for, the newest that were."""
    # Without wheels, pip would compile for an hour and then fail. grad-cam has none, but is pure Python.
    pip = [str(python), "-m", "pip", "install", "-q", "--only-binary=:all:", "--no-binary=grad-cam", "-e", f".{extras}"]
    if subprocess.call([*pip, "-c", "constraints.txt"], cwd=ROOT) == 0:
        return
    print("The tested versions could not be installed. Trying others.", flush=True)
    if subprocess.call(pip, cwd=ROOT) != 0:
        sys.exit(
            f"The set-up failed. Either the network is down, or a library is not made for Python "
            f"{platform.python_version()} on {platform.system()} {platform.machine()}. screening needs {SUPPORTED}."
        )


def environment(extras: str) -> str:
    """The interpreter of an environment with the project installed. It is installed again when its pins change."""
    folder = ROOT / ".venv"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    stamp = folder / f"installed{extras}"
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print("Setting up. This needs the network once, and takes a few minutes.", flush=True)
        venv.create(folder, with_pip=True)
        install(python, extras)
        stamp.write_bytes(wanted)
    return str(python)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"screening needs {SUPPORTED}.")
    os.environ["SCREENING_COMMAND"] = f"python {sys.argv[0]}"  # so that advice names a command that exists
    if arguments[:1] == ["benchmark"]:
        return subprocess.call([environment("[models]"), "-m", "benchmark", *arguments[1:]])
    if arguments[:1] not in (["test"], ["lint"]):
        return subprocess.call([environment(""), "-m", "screening", *arguments])
    python = environment("[models,dev]")
    if arguments[0] == "test":
        return subprocess.call([python, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    checks = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]
    return max(subprocess.call([Path(python).with_name(name), *rest], cwd=ROOT) for name, *rest in checks)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
