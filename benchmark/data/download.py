"""Fetch the sets that need no account."""

import zipfile
from pathlib import Path

import pooch

from benchmark import data
from screening.core.errors import ScreeningError

# No checksum is published for the Shenzhen archive, so the zip's own checksums and its counts stand in.
ARCHIVES = {
    "pneumoniamnist": (
        "https://zenodo.org/records/10519652/files/pneumoniamnist.npz?download=1",
        "md5:28209eda62fecd6e6a2d98b1501bb15f",
    ),
    "shenzhen": ("https://openi.nlm.nih.gov/imgs/collections/ChinaSet_AllFiles.zip", None),
}
_COUNTS = {"pneumoniamnist": 5856, "shenzhen": 662}


def download(name: str, root: Path) -> None:
    if name not in data.SOURCES:
        raise ScreeningError(f"There is no set '{name}'. There are: {', '.join(data.SOURCES)}.")
    if name not in ARCHIVES:
        raise ScreeningError(
            f"Get {data.SOURCES[name].title} from {data.SOURCES[name].where}, and unpack it in {root / name}."
        )
    url, checksum = ARCHIVES[name]
    file = url.rsplit("/", 1)[1].split("?")[0]
    fetch = pooch.HTTPDownloader(progressbar=True, timeout=60, headers={"User-Agent": "screening-benchmark"})
    try:
        pooch.retrieve(
            url, checksum, file, root / name, pooch.Unzip(extract_dir=".") if file.endswith(".zip") else None, fetch
        )
    except zipfile.BadZipFile as error:
        (root / name / file).unlink()  # or every later try would find it there and fetch nothing
        raise ScreeningError(f"{url} gave something other than the whole archive. Try again later.") from error
    except Exception as error:
        raise ScreeningError(
            f"{url} could not be fetched whole ({error}). Try again, or put it in {root / name}."
        ) from error
    if (found := len(data.load(root, name))) != _COUNTS[name]:
        raise ScreeningError(f"{root / name} holds {found} images, not {_COUNTS[name]}. Delete it and try again.")
