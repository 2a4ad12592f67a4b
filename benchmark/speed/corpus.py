"""Files of real size, made by enlarging the data's images and adding sensor grain."""

import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from benchmark import data
from benchmark.data.files import picture

_DISTINCT = 24


def _grainy(image: Image.Image, size: tuple[int, int], grain: float, rng: np.random.Generator) -> np.ndarray:
    pixels = np.asarray(image.resize(size, Image.Resampling.BICUBIC), np.float32)
    noise = rng.standard_normal(pixels.shape[:2], np.float32) * grain
    return (pixels + (noise if pixels.ndim == 2 else noise[..., None])).clip(0, 255)


def _save_dicom(pixels: np.ndarray, path: Path) -> None:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.Modality = uid.ComputedRadiographyImageStorage, "CR"
    dataset.set_pixel_data((pixels * 16).astype(np.uint16), "MONOCHROME2", 12)
    dataset.save_as(path, enforce_file_format=True)


def films(root: Path, folder: Path) -> list[Path]:
    """DICOM, PNG and JPEG in turn, from 1,000 to 3,000 pixels a side."""
    rng, paths = np.random.default_rng(0), []
    for number, image in enumerate(data.load(root, "rsna").image[:_DISTINCT]):
        side = 1000 + 2000 * (number // 3) // (_DISTINCT // 3 - 1)
        pixels = _grainy(picture(image).convert("L"), (side, side), 1.5, rng)
        paths.append(folder / f"film{number}.{('dcm', 'png', 'jpg')[number % 3]}")
        if number % 3:
            Image.fromarray(pixels.astype(np.uint8)).save(paths[-1], quality=92, compress_level=3)
        else:
            _save_dicom(pixels, paths[-1])
    return paths


def photographs(root: Path, folder: Path) -> list[Path]:
    """12-megapixel JPEG."""
    rng, paths = np.random.default_rng(0), []
    for number, image in enumerate(data.load(root, "idrid").image[: _DISTINCT // 3]):
        paths.append(folder / f"fundus{number}.jpg")
        Image.fromarray(_grainy(picture(image), (4288, 2848), 1, rng).astype(np.uint8)).save(paths[-1], quality=85)
    return paths


def filled(folder: Path, sources: list[Path], count: int) -> Path:
    """Repeats under distinct names. Nothing timed recognises a repeat by its content."""
    folder.mkdir()
    for number in range(count):
        source = sources[number % len(sources)]
        target = folder / f"{number:05}{source.suffix}"
        if number < len(sources):
            shutil.copyfile(source, target)
        else:
            os.link(folder / f"{number % len(sources):05}{source.suffix}", target)
    return folder
