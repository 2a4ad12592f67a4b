"""`doctor`."""

import platform
import shutil
from importlib import metadata

from screening.cli.common import DeviceOption, print_table
from screening.core.errors import ScreeningError

_LIBRARIES = ("onnxruntime", "numpy", "pillow", "pydicom", "python-gdcm", "gradio", "scikit-learn", "torch")


def doctor(device: DeviceOption = "auto") -> None:
    """Report versions, devices and folders, and check every installed model against its reference output."""
    import onnxruntime

    from screening import __version__, home
    from screening.models import catalogue, libraries, weights
    from screening.models.runtime import cores
    from screening.pipeline.screener import Screener
    from screening.profiles import store

    root = home.folder("settings").parent
    with_torch = libraries.present()
    versions = {name: next((found.version for found in metadata.distributions(name=name)), "") for name in _LIBRARIES}
    print_table(
        ("screening", __version__),
        [
            ("Python", f"{platform.python_version()} on {platform.platform()}, {cores()} cores"),
            *((name, version or "not installed") for name, version in versions.items()),
            ("ONNX Runtime devices", ", ".join(onnxruntime.get_available_providers())),
            ("PyTorch device", weights.accelerator("auto") if with_torch else "none"),
            ("Shipped models", str(home.SHIPPED)),
            ("Your store", f"{root} ({shutil.disk_usage(root).free / 1e9:.1f} GB free)"),
        ],
    )
    profiles, problems = store.everything()
    specs = catalogue.available()
    print("\nSelf-check")
    for profile in profiles:
        try:
            if profile.refusal or not (spec := specs.get(profile.encoder)) or weights.needs(spec):
                print(f"  not run  {profile.name}: {store.status(profile)}")
            else:
                print(f"  passed   {profile.name}, on {Screener(profile, device).encoder.device}")
        except ScreeningError as error:
            problems.append(f"{profile.name}: {error}")
    for problem in problems:
        print(f"  FAILED   {problem}")
    if problems:
        raise ScreeningError(f"{len(problems)} of the checks failed.")
