"""Build the desktop bundle for this system in dist/Screening: python packaging/build.py"""

import os
import shutil
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT, WORK = HERE.parent, HERE.parent / "build" / "bundle"
BUNDLE = ROOT / "dist" / "Screening"


def prepare() -> None:
    """A clean environment with the plain install, so that nothing else on this computer gets into the bundle."""
    venv.create(WORK / "venv", with_pip=True)
    python = WORK / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "-c", ROOT / "constraints.txt", ROOT, "pyinstaller"], check=True
    )
    subprocess.run([python, __file__, "freeze"], check=True, cwd=WORK)


def freeze() -> None:
    import PyInstaller.__main__

    PyInstaller.__main__.run(
        [str(HERE / "screening.spec"), "--noconfirm", f"--distpath={WORK / 'dist'}", f"--workpath={WORK / 'work'}"]
    )
    shutil.rmtree(BUNDLE, ignore_errors=True)
    shutil.copytree(WORK / "dist" / "screening", BUNDLE)  # this replaces links, which a USB stick cannot hold
    for file in (ROOT / "LICENSE", ROOT / "docs" / "licences.md", ROOT / "screening" / "app" / "icon.png"):
        shutil.copy(file, BUNDLE)
    if launcher := {"linux": "Screening.desktop", "darwin": "Screening.command"}.get(sys.platform):
        shutil.copy(HERE / launcher, BUNDLE)
    (BUNDLE / "THIRD-PARTY.txt").write_text("\n\n".join(map(notice, metadata.distributions())), encoding="utf-8")
    print(f"Built {BUNDLE}")


def notice(package: metadata.Distribution) -> str:
    fields = package.metadata
    texts = [
        file
        for file in package.files or ()
        if file.name.upper().startswith(("LICEN", "COPYING", "NOTICE", "THIRDPARTY"))
    ]
    terms = fields.get_all("License-Expression") or fields.get_all("License") or ["see below"]
    return "\n".join(
        [
            f"== {package.name} {package.version}: {terms[0]}",
            *(file.read_binary().decode(errors="replace") for file in texts),
        ]
    )


if __name__ == "__main__":
    freeze() if sys.argv[1:] == ["freeze"] else prepare()
