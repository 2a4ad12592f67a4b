import csv
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pydicom import Dataset, dcmread, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from screening.core.errors import CannotAssess
from screening.images import read

EXAMPLES = Path(str(files("screening") / "app" / "examples"))
FILM_FILE, EYE_FILE = EXAMPLES / "example-film.jpg", EXAMPLES / "example-eye.jpg"
FILM = np.asarray(Image.open(FILM_FILE).convert("L").resize((480, 512)))
EYE = np.asarray(Image.open(EYE_FILE).resize((600, 600)))


def packaged(name):
    """A real file from pydicom-data."""
    return Path(str(files("data_store") / "data" / name))


def save(path, pixels=FILM, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def dicom(path, pixels=FILM, photometric="MONOCHROME2", bits=None, syntax=None, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    if syntax:
        dataset.compress(syntax)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def item(**tags):
    """A DICOM sequence of one item."""
    dataset = Dataset()
    dataset.update(tags)
    return [dataset]


def rewritten(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


def with_jpeg(path, stream, **tags):
    """Put a JPEG stream in place of a DICOM file's pixels."""
    dataset = dcmread(path)
    dataset.update(tags | {"PixelData": encapsulate([stream])})
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.save_as(path)
    return path


def failure_of(path):
    """The code with which the reader refuses a file."""
    with pytest.raises(CannotAssess) as failure:
        read(path)
    return failure.value.reason.code


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "screening", *map(str, arguments)],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )


def made_up_site(folder, count=40):
    """Variations of the example eye in class folders. Positives have haemorrhages and exudates painted on."""
    for number in range(2 * count):
        rng = np.random.default_rng(number)
        image = Image.fromarray(EYE).resize((400, 400)).rotate(rng.uniform(-8, 8), Image.Resampling.BICUBIC)
        for x, y, radius in rng.uniform((90, 90, 1.5), (310, 310, 5), (12 * (number < count), 3)):
            ImageDraw.Draw(image).circle((x, y), radius, (140, 35, 25) if radius > 2.5 else (250, 200, 100))
        save(
            folder / ("positive" if number < count else "negative") / f"{number}.png",
            np.asarray(image),
            compress_level=1,
        )
    return folder
