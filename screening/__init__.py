"""Screen chest X-rays and fundus photographs, offline."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# These libraries read their opt-outs when they load, so this comes before any import of them.
os.environ.update(ORT_DISABLE_TELEMETRY="1", GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # a step that a Mac's GPU lacks runs on its CPU

__version__ = "0.2.0"
__all__ = ["Result", "Screener", "ScreeningError", "calibrate", "evaluate", "score_folder"]
_MODULES = ["core.results", "pipeline.screener", "core.errors", "api", "api", "intake.batch"]

if TYPE_CHECKING:
    from screening.api import calibrate, evaluate
    from screening.core.errors import ScreeningError
    from screening.core.results import Result
    from screening.intake.batch import score_folder
    from screening.pipeline.screener import Screener


def __getattr__(name: str) -> Any:
    """The public names load on first use, which keeps start-up quick."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"screening.{_MODULES[__all__.index(name)]}"), name)
