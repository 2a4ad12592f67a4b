"""Set a gate's limits on good images of people whom it never learnt from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image

from benchmark.data.files import picture
from benchmark.gates import damage, sources
from benchmark.gates.networks import GateNetwork
from screening.core.records import Kind
from screening.models.prepare import Views
from screening.pipeline.gate import Limits
from screening.pipeline.gate.network import OUTPUTS, inputs

ORDINARY_COPY: dict[Kind, tuple[int, int]] = {"chest": (224, 85), "fundus": (400, 75)}  # pixels and JPEG quality


class Allowance(NamedTuple):
    share: float  # of good images that may lie beyond the limit
    floor: float  # the lowest limit, which leaves room for devices that the validation images do not cover


_RARE = Allowance(0.003, -0.5)
_OTHER_KIND = {"wrong": Allowance(0.002, 0), "novelty": Allowance(0.003, 0)}
_STOP: dict[Kind, dict[str, Allowance]] = {
    "chest": _OTHER_KIND | {"tone": Allowance(0.002, 5), "unclear": Allowance(0.002, 4)},
    "fundus": _OTHER_KIND | {"unclear": Allowance(0.044, -3)},
}
_DOUBT: dict[Kind, dict[str, Allowance]] = {
    "chest": {
        **dict.fromkeys(("covered", "unclear", "grainy"), _RARE),
        **dict.fromkeys(("enlarged", "compressed"), Allowance(0.006, 0)),
        "cut_off": Allowance(0.02, -2),  # one or two in a hundred truly are
        "tone": Allowance(0.005, 0),
    },
    "fundus": {
        **dict.fromkeys(("tone", "grainy"), _RARE),
        "covered": Allowance(0.003, 0),
        "unclear": Allowance(0.048, -3),
        "compressed": Allowance(0.003, 1),
        "enlarged": Allowance(0.1, 0),  # the small copies count as enlarged here, but that is not heeded for them
    },
}
_SIDE = 2.5  # log-odds: over nine to one


def ordinary_copy(image: Image.Image, kind: Kind) -> Image.Image:
    side, quality = ORDINARY_COPY[kind]
    small = image.convert("L" if kind == "chest" else "RGB")
    small.thumbnail((side, side), Image.Resampling.LANCZOS)
    return Image.fromarray(damage.jpeg(np.asarray(small), quality))


def measured(network: GateNetwork, root: Path, kind: Kind, most: int | None = None) -> pd.DataFrame:
    """The validation images with the network's outputs. A third are ordinary small copies."""
    table = sources.images(root, kind, "validation").sample(frac=1, random_state=0).head(most)
    rows = []
    for number, path in enumerate(table.image):
        image = picture(path) if number % 3 else ordinary_copy(picture(path), kind)
        with torch.no_grad():
            rows.append(network(torch.from_numpy(inputs(Views(image), kind))[None])[0, : len(OUTPUTS)].numpy())
    return table.join(pd.DataFrame(rows, table.index, OUTPUTS))


def limits(table: pd.DataFrame, kind: Kind) -> Limits:
    good = table[table.good]
    # Many photographs of films are truly cut off or blacked out. They may be doubted, but they must not be stopped.
    digital = good[(good.source != "pakistan") | (good.label == "normal")]
    return Limits(stop=_quantiles(good, _STOP[kind]), doubt=_quantiles(digital, _DOUBT[kind]), side=_SIDE)


def _quantiles(table: pd.DataFrame, allowances: dict[str, Allowance]) -> dict[str, float]:
    return {
        name: round(max(float(table[name].quantile(1 - allowance.share)), allowance.floor), 3)
        for name, allowance in allowances.items()
    }
