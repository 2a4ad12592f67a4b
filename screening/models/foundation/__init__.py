"""Foundation encoders in PyTorch. Needs the `models` extra, and is imported only when one is used."""

import torch

from screening.core.errors import ScreeningError
from screening.models.catalogue import Spec
from screening.models.foundation.flair import Flair
from screening.models.foundation.libraries import OpenClip, RetFound, Timm, Transformers
from screening.models.foundation.tower import Tower

_LOADERS = {"flair": Flair, "open_clip": OpenClip, "retfound": RetFound, "timm": Timm, "transformers": Transformers}


def load(spec: Spec, device: str) -> Tower:
    """Load strictly: anything missing from the checkpoint is an error, never an untrained layer."""
    if not (spec.folder / spec.weights).exists():
        raise ScreeningError(f"This needs the original weights. Get them with: screening models install {spec.name}")
    try:
        tower = _LOADERS[spec.loader](spec)
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        raise ScreeningError(
            f"The files of {spec.title} in {spec.folder} are incomplete or damaged: {cause}"
        ) from error
    return tower.eval().requires_grad_(False).to(device)


def pick_device(device: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if device == "auto":
        device = next(name for name, found in present.items() if found)
    if not present[device]:
        raise ScreeningError(f"PyTorch finds no {device} device on this computer. Use --device cpu.")
    if device == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # profiles are fitted in full float32
    return device
