"""The pipelines to beat, written as their users would. Run as: python -m benchmark.speed.baselines NAME PATH"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision import transforms

from screening.models import catalogue, weights

BATCH = 16


def usual(name: str) -> tuple[Callable[[Path], Tensor], nn.Module]:
    """Pillow or pydicom, torchvision transforms and the same network in eager float32. No gate and no locator."""
    spec = catalogue.load(name)
    how = spec.preparation
    steps = transforms.Compose(
        [
            transforms.Resize(how.size),
            transforms.CenterCrop(how.size),
            transforms.ToTensor(),
            transforms.Normalize(how.mean, how.std),
        ]
    )

    def load(path: Path) -> Tensor:
        if path.suffix == ".dcm":
            pixels = pydicom.dcmread(path).pixel_array.astype(np.float32)
            image = Image.fromarray((255 * pixels / pixels.max()).astype(np.uint8))
        else:
            image = Image.open(path)
        return steps(image.convert("L" if len(how.mean) == 1 else "RGB"))

    if spec.loader != "onnx":
        return load, weights.foundation().load(spec, "cpu")
    from benchmark.training.export import restore

    return load, restore(spec.folder / spec.weights, how.region)


def torchxrayvision() -> tuple[Callable[[Path], Tensor], nn.Module]:
    """Its own loader, crop, resizer and DenseNet-121. Untrained weights cost the same."""
    import torchxrayvision as xrv

    steps = transforms.Compose([xrv.datasets.XRayCenterCrop(), xrv.datasets.XRayResizer(224)])
    return lambda path: torch.from_numpy(steps(xrv.utils.load_image(str(path)))).float(), xrv.models.DenseNet().eval()


@torch.inference_mode()
def score(load: Callable[[Path], Tensor], model: nn.Module, paths: list[Path]) -> list[float]:
    batches = (
        torch.stack([load(path) for path in paths[start : start + BATCH]]) for start in range(0, len(paths), BATCH)
    )
    return [value for batch in batches for value in model(batch)[:, 0].sigmoid().tolist()]


def explain(load: Callable[[Path], Tensor], model: nn.Module, path: Path) -> np.ndarray:
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.image import show_cam_on_image

    pixels = load(path)
    with GradCAM(model, [model.body]) as cam:
        heat = cam(pixels[None], [lambda features: features.sum()])[0]
    return show_cam_on_image(pixels.expand(3, -1, -1).permute(1, 2, 0).numpy(), heat, use_rgb=True)


if __name__ == "__main__":
    target = Path(sys.argv[2])
    files = sorted(target.iterdir()) if target.is_dir() else [target]
    for file, value in zip(
        files, score(*(torchxrayvision() if sys.argv[1] == "xrv" else usual(sys.argv[1])), files), strict=True
    ):
        print(f"{file.name},{value}")
