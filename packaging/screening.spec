# PyInstaller's recipe, the same on Linux, macOS and Windows. Run it through build.py.
import os
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules, copy_metadata

from screening.home import SHIPPED

STANDARD = Path(sysconfig.get_path("stdlib"))
FOUNDATION = Path(find_spec("screening.models").origin).with_name("foundation")  # it cannot be imported without PyTorch
with_data = ("screening", "gradio", "gradio_client", "safehttpx", "groovy", "_gdcm", "pip", "chardet", "highdicom")
datas = [(str(SHIPPED), "calibration_profiles"), *(file for name in with_data for file in collect_data_files(name))]
# For `screening doctor`, and so that the libraries which the app installs later match these in version.
datas += copy_metadata("screening", recursive=True)
# Those libraries use parts of Python's own that the app does not. readline and gdbm are under the GPL.
left_out = {"antigravity", "ensurepip", "idlelib", "lib2to3", "readline", "this", "tkinter", "turtle", "turtledemo", "_gdbm", "_tkinter"}
standard = [
    str(path.relative_to(STANDARD).with_suffix("")).replace(os.sep, ".").removesuffix(".__init__")
    for name in sys.stdlib_module_names - left_out
    for path in (STANDARD / name).rglob("*.py")
    if not {"test", "tests", "__main__.py"} & set(path.relative_to(STANDARD).parts)
] + [name for name in sys.stdlib_module_names - left_out if find_spec(name)]

analysis = Analysis(
    ["entry.py"],
    datas=datas,
    binaries=collect_dynamic_libs("_gdcm"),
    hiddenimports=[
        *collect_submodules("screening", filter=lambda name: "__main__" not in name),
        *collect_submodules("pydicom.pixels"),
        *collect_submodules("chardet"),  # compiled, so its own imports cannot be traced
        *collect_submodules("pip"),
        *(f"screening.models.foundation.{path.stem}" for path in FOUNDATION.glob("[a-z]*.py")),
        *standard,
        "gdcm",
        "matplotlib.backends.backend_svg",
    ],
    excludes=sorted(left_out),
    module_collection_mode={"gradio": "pyz+py", "pip": "py"},  # they read their own source
)
icon = "../screening/app/icon.png" if sys.platform != "linux" else None
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="screening", icon=icon, hide_console="minimize-late")
COLLECT(program, analysis.binaries, analysis.datas, name="screening")
