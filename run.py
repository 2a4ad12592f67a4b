"""Set up a private environment on first use, then open the app or run the tests.

python run.py [ARGUMENTS]   runs `screening` with the arguments; with none, opens the app
python run.py test          runs the tests
python run.py lint          runs ruff and mypy
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def environment(extras: str) -> str:
    """The interpreter of an environment with the project installed. It is installed again when its pins change."""
    folder = ROOT / ".venv"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    stamp = folder / f"installed{extras}"
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print("Setting up. This needs the network once, and takes a few minutes.", flush=True)
        venv.create(folder, with_pip=True)
        if subprocess.call(
            [python, "-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", f".{extras}"], cwd=ROOT
        ):
            sys.exit("The set-up failed; the reason is above.")
        stamp.write_bytes(wanted)
    return str(python)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("screening needs Python 3.11 or newer.")
    if arguments[:1] not in (["test"], ["lint"]):
        return subprocess.call([environment(""), "-m", "screening", *arguments])
    checks = (
        [["pytest", *arguments[1:]]]
        if arguments[0] == "test"
        else [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]]
    )
    python = environment("[models,dev]")
    return max(subprocess.call([python, "-m", *check], cwd=ROOT) for check in checks)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
