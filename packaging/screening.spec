# PyInstaller's recipe, the same on Linux, macOS and Windows. Run it through build.py.
import sys

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules, copy_metadata

from screening.home import SHIPPED

with_data = ("screening", "gradio", "gradio_client", "safehttpx", "groovy", "_gdcm")
datas = [(str(SHIPPED), "calibration_profiles"), *(file for name in with_data for file in collect_data_files(name))]
for name in ("onnxruntime", "numpy", "pillow", "pydicom", "python-gdcm", "gradio", "scikit-learn"):
    datas += copy_metadata(name)  # for `screening doctor`

analysis = Analysis(
    ["entry.py"],
    datas=datas,
    binaries=collect_dynamic_libs("_gdcm"),
    hiddenimports=[
        *collect_submodules("screening", filter=lambda name: "foundation" not in name and "__main__" not in name),
        *collect_submodules("pydicom.pixels"),
        "gdcm",
        "matplotlib.backends.backend_svg",
    ],
    excludes=["tkinter", "readline"],
    module_collection_mode={"gradio": "pyz+py"},  # it reads its own source
)
icon = "../screening/app/icon.png" if sys.platform != "linux" else None
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="screening", icon=icon, hide_console="minimize-late")
COLLECT(program, analysis.binaries, analysis.datas, name="screening")
