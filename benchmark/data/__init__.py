"""The public data sets, reduced or as their publishers lay them out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from benchmark.data import chest, fundus
from screening.core.errors import ScreeningError


@dataclass(frozen=True)
class Source:
    title: str
    load: Callable[[Path], pd.DataFrame]
    people: str
    credit: str
    where: str


SOURCES = {
    "pneumoniamnist": Source(
        "PneumoniaMNIST",
        chest.pneumoniamnist,
        "young children in Guangzhou",
        "Yang et al. 2023; CC BY 4.0",
        "`screening-benchmark download pneumoniamnist`",
    ),
    "kermany": Source(
        "Kermany",
        chest.kermany,
        "young children in Guangzhou",
        "Kermany et al. 2018; CC BY 4.0",
        "Mendeley Data, set rscbjbr9sj (the chest_xray folder)",
    ),
    "rsna": Source(
        "RSNA",
        chest.rsna,
        "hospital patients, mostly adult, in the United States",
        "Shih et al. 2019, Wang et al. 2017, NIH Clinical Center; RSNA challenge terms, with attribution",
        "Kaggle, rsna-pneumonia-detection-challenge (needs an account)",
    ),
    "shenzhen": Source(
        "Shenzhen",
        chest.shenzhen,
        "hospital patients, mostly adult, in Shenzhen",
        "Jaeger et al. 2014, US National Library of Medicine, Shenzhen No. 3 People's Hospital; for research",
        "`screening-benchmark download shenzhen`",
    ),
    "nih": Source(
        "NIH",
        chest.nih,
        "hospital patients, mostly adult, in the United States",
        "Wang et al. 2017, NIH Clinical Center; with attribution",
        "the NIH Clinical Center's ChestX-ray14, with a labels.csv as docs/benchmark.md describes",
    ),
    "sakha": Source(
        "Sakha-TB",
        chest.sakha,
        "adults in Yakutia",
        "Pchelintsev et al. 2022, Sakha-TB; CC BY 4.0 as third parties state it",
        "Pchelintsev et al. 2022, as `healthy` and `tb` folders inside `train` and `test`",
    ),
    "pakistan": Source(
        "Pakistan TB",
        chest.pakistan,
        "hospital patients in Pakistan",
        "Kiran and Jabeen, doi:10.17632/8j2g3csprk.2; CC BY 4.0 as third parties state it",
        "Mendeley Data, set 8j2g3csprk",
    ),
    "lung_masks": Source(
        "Shenzhen lung masks",
        chest.lung_masks,
        "hospital patients in Shenzhen",
        "copy by Mansilla et al. 2020; terms unconfirmed",
        "Mansilla et al. 2020, as `images` and `masks` folders with matching names",
    ),
    "refuge": Source(
        "REFUGE",
        fundus.refuge,
        "eye clinic patients in China",
        "Orlando et al. 2020; for research and education",
        "refuge.grand-challenge.org",
    ),
    "acrima": Source(
        "ACRIMA",
        fundus.acrima,
        "eye clinic patients in Valencia",
        "Diaz-Pinto et al. 2019, FISABIO, Valencia; terms unconfirmed",
        "Diaz-Pinto et al. 2019",
    ),
    "deepdrid": Source(
        "DeepDRiD",
        fundus.deepdrid,
        "people with diabetes in screening programmes in China",
        "Liu et al. 2022; CC BY-SA 4.0 as third parties state it",
        "Liu et al. 2022 (the regular fundus images' training and validation parts)",
    ),
    "odir": Source(
        "ODIR",
        fundus.odir,
        "patients of several hospitals in China",
        "ODIR-2019, Peking University and Shanggong Medical Technology; no licence found",
        "Kaggle, andrewmvd/ocular-disease-recognition-odir5k (needs an account)",
    ),
    "idrid": Source(
        "IDRiD",
        fundus.idrid,
        "people with diabetes at an eye clinic in India",
        "Porwal et al. 2018; CC BY 4.0",
        "IEEE DataPort, IDRiD part B, Disease Grading (needs an account)",
    ),
    "messidor": Source(
        "MESSIDOR",
        fundus.messidor,
        "people with diabetes in France",
        "Decencière et al. 2014, the Messidor program partners; for research and teaching",
        "www.adcis.net/en/third-party/messidor (needs a form)",
    ),
}


def site(source: str) -> str:
    """Sets that hold the same hospital's patients are one site."""
    return {"nih": "rsna", "pneumoniamnist": "kermany", "lung_masks": "shenzhen"}.get(source, source)


class MissingData(ScreeningError):
    pass


@cache
def load(data: Path, name: str) -> pd.DataFrame:
    """One row an image, with at least `image`, `person`, `label`, `split`, `source` and `fair`.

    The test part is the publisher's where there is one. `fair` is false where something other than the disease
    gives the label away: such images may be learnt from, but never reported on.
    """
    source = SOURCES[name]
    try:
        table = source.load(data / name)
    except FileNotFoundError as error:
        raise MissingData(
            f"{source.title} was not found ({error}). Get it from {source.where}, and unpack it in {data / name}."
        ) from error
    table = table.assign(source=name, person=name + "/" + table.person, fair=table.get("fair", True))
    return table.reset_index(drop=True)
