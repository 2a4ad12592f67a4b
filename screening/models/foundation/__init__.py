"""Foundation encoders in PyTorch. Needs the `models` extra, and is imported only when one is used."""

import torch

from screening.core.errors import ScreeningError
from screening.models.catalogue import Spec
from screening.models.foundation.flair import Flair
from screening.models.foundation.loaders import OpenClip, RetFound, Timm, Transformers
from screening.models.foundation.tower import Tower
from screening.models.runtime import cause, log

_LOADERS = {"flair": Flair, "open_clip": OpenClip, "retfound": RetFound, "timm": Timm, "transformers": Transformers}


def load(spec: Spec, device: str) -> Tower:
    """Load strictly: anything missing from the checkpoint is an error, never an untrained layer."""
    if not (spec.folder / spec.weights).exists():
        raise spec.not_here()
    try:
        tower = _LOADERS[spec.loader](spec)
    except Exception as error:
        failure = ScreeningError(f"The files of {spec.title} are incomplete or damaged, or are another model's.")
        failure.add_note(" ".join(str(error).split())[:300])
        raise failure from error
    return tower.eval().requires_grad_(False).to(device)


def pick_device(device: str) -> str:
    """A GPU that is named must work. `auto` passes over one that does not, such as one too old for this PyTorch."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    chosen = next(name for name, found in present.items() if found) if device == "auto" else device
    if not present[chosen]:
        raise ScreeningError(f"PyTorch finds no {chosen} device on this computer. Choose the device auto or cpu.")
    torch.backends.cudnn.allow_tf32 = False  # profiles are fitted in full float32
    try:
        ones = torch.ones(1, 1, 2, 2, device=chosen)
        torch.conv2d(ones, ones).item()
    except Exception as error:
        if device != "auto":
            raise ScreeningError(f"PyTorch cannot run on the {chosen} device: {cause(error)}.") from error
        log.warning("Running on the CPU, since %s failed: %s.", chosen, cause(error))
        return "cpu"
    return chosen
