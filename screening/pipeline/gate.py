"""Can this image be assessed? One gate for each kind of image, whatever the model."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from screening import home
from screening.core.errors import CannotAssess
from screening.core.header import Side
from screening.core.reasons import Code, Reason
from screening.core.records import Kind
from screening.core.results import Landmark
from screening.models.prepare import View, Views
from screening.models.runtime import Network
from screening.models.weights import checksum

MIN_SIDE = 160
FAULTS = ("none", "wrong", "blurred", "dark", "washed out")

# Profiles store which measure of appearance they used. It is named after the first gates that took it.
_APPEARANCE_IDS = {
    "chest": "1db42841fad37d2d63f0a2da1f90f3b8324ce509c009a09f8c82e5b2a2ba2e36",
    "fundus": "ffba166f60534d3658b8a8edd5e90af26d0e5ea2c4322665ba3c3ae2108e0b9f",
}
_WRONG_KIND = {"chest": Code.NOT_A_CHEST, "fundus": Code.NOT_A_RETINA}
_BAD_TONE = {"chest": Code.NO_TONE, "fundus": Code.POORLY_LIT}


@dataclass(frozen=True)
class Sight:
    """What the gate saw in an image that it let through."""

    appearance: np.ndarray  # a short description of tone and texture, by which a site is recognised
    side: Side = ""  # which eye; blank in doubt, and for a film
    shows: tuple[Landmark, ...] = ()
    doubt: Reason | None = None  # the image may be referred, but not cleared


def gate_view(views: Views, kind: Kind) -> View:
    return views.base("L") if kind == "chest" else views.base("RGB", field=True)


class Gate:
    """A network names the fault, if any, and measures how far the image is from every good one it has seen."""

    def __init__(self, kind: Kind, path: Path) -> None:
        self.kind = kind
        self._network = Network(path)
        self._limits = json.loads(self._network.notes["limits"])
        self.checksum = checksum(path)
        self.appearance_id = _APPEARANCE_IDS[kind]

    def measure(self, views: Views) -> np.ndarray:
        """The probability of each of `FAULTS`, the novelty, and then the look."""
        return self._network.run(gate_view(views, self.kind).pixels(self._network.shape[-1]))[0]

    def appearance(self, views: Views) -> np.ndarray:
        """A short description of tone and texture, by which a site is recognised."""
        return self.measure(views)[len(FAULTS) + 1 :]

    def check(self, views: Views) -> Sight:
        """Raise if the pixels cannot be assessed; otherwise return their look."""
        if min(views.image.size) < MIN_SIDE:
            raise CannotAssess(Code.TOO_SMALL, limit=MIN_SIDE)
        darkest, brightest = np.percentile(np.asarray(views.image.resize((32, 32), Image.Resampling.NEAREST)), (1, 99))
        if brightest - darkest < 4:
            raise CannotAssess(Code.BLANK)
        measured = self.measure(views)
        faults, novelty = measured[: len(FAULTS)], measured[len(FAULTS)]
        if not faults[0] >= self._limits["good"]:  # written so that a NaN stops the image too
            codes = (_WRONG_KIND[self.kind], Code.BLURRED, _BAD_TONE[self.kind], _BAD_TONE[self.kind])
            raise CannotAssess(codes[faults[1:].argmax()])
        if not novelty <= self._limits["novelty"]:
            raise CannotAssess(_WRONG_KIND[self.kind])
        return Sight(measured[len(FAULTS) + 1 :], shows=("macula", "disc"))


loaded_gates: dict[Kind, Gate] = {}


def gate_for(kind: Kind) -> Gate:
    if kind not in loaded_gates:
        loaded_gates[kind] = Gate(kind, home.SHIPPED / "gates" / f"{kind}.onnx")
    return loaded_gates[kind]
