"""Was the organ seen? One gate for each kind of image, whatever the model.

A gate stops what is of another kind or of no use. An image that shows only part of the organ, or shows it poorly,
goes on in doubt: what it does show may still be reason to refer, but it never clears anyone.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from screening import home
from screening.core.errors import CannotAssess
from screening.core.header import Side
from screening.core.reasons import Code, Reason
from screening.core.records import Kind, Record
from screening.core.results import Landmark
from screening.models.prepare import Views
from screening.models.runtime import Network
from screening.models.weights import checksum
from screening.pipeline.gate.framing import check_usable, field_width, framing_fault, partly_unlit, poorly_lit
from screening.pipeline.gate.network import OUTPUTS, inputs

# Profiles store which measure of appearance they used. It is named after the first gates that took it.
_APPEARANCE_IDS = {
    "chest": "1db42841fad37d2d63f0a2da1f90f3b8324ce509c009a09f8c82e5b2a2ba2e36",
    "fundus": "ffba166f60534d3658b8a8edd5e90af26d0e5ea2c4322665ba3c3ae2108e0b9f",
}
_WRONG_KIND = {"chest": Code.NOT_A_CHEST, "fundus": Code.NOT_A_RETINA}
# The first that is found gives the advice. Faults of the file come first, since they need no second exposure.
_FAULTS: dict[Kind, dict[str, Code]] = {
    "chest": {
        "covered": Code.PART_MISSING,
        "tone": Code.NO_TONE,
        "compressed": Code.COMPRESSED,
        "cut_off": Code.LUNGS_CUT_OFF,
        "unclear": Code.BLURRED,
        "enlarged": Code.REDUCED,
        "grainy": Code.GRAINY,
    },
    "fundus": {
        "covered": Code.PART_MISSING,
        "compressed": Code.COMPRESSED,
        "tone": Code.POORLY_LIT,
        "unclear": Code.BLURRED,
        "enlarged": Code.REDUCED,
        "grainy": Code.GRAINY,
    },
}
_FULL_FIELD = 420  # pixels
_LANDMARKS: tuple[Landmark, ...] = ("macula", "disc")


class Limits(Record):
    """On the network's outputs. They are set when it is trained, and stored with it."""

    stop: dict[str, float]
    doubt: dict[str, float]
    side: float  # the log-odds, either way, below which the side is unknown


@dataclass(frozen=True)
class Sight:
    """What the gate saw in an image that it let through."""

    appearance: np.ndarray  # a short description of tone and texture, by which a site is recognised
    side: Side = ""  # which eye; blank in doubt, and for a film
    shows: tuple[Landmark, ...] = ()
    doubt: Reason | None = None  # the image may be referred, but not cleared


class Gate:
    def __init__(self, kind: Kind, path: Path) -> None:
        self.kind = kind
        self._network = Network(path)
        self.limits = Limits.model_validate_json(self._network.notes["limits"])
        self.checksum = checksum(path)
        self.appearance_id = _APPEARANCE_IDS[kind]

    def measure(self, views: Views) -> tuple[dict[str, float], np.ndarray]:
        """Each of `OUTPUTS`, and the appearance."""
        measured = self._network.run(inputs(views, self.kind))[0]
        if not np.isfinite(measured).all():
            raise CannotAssess(Code.NOT_A_NUMBER)
        return dict(zip(OUTPUTS, measured.tolist(), strict=False)), measured[len(OUTPUTS) :]

    def appearance(self, views: Views) -> np.ndarray:
        return self.measure(views)[1]

    def check(self, views: Views) -> Sight:
        """Raises `CannotAssess` for an image that gets no decision at all."""
        check_usable(views.image)
        scores, appearance = self.measure(views)
        if scores["wrong"] > self.limits.stop["wrong"]:
            raise CannotAssess(_WRONG_KIND[self.kind])
        fault = self._fault(views, scores)
        if any(scores[name] > limit for name, limit in self.limits.stop.items()):
            raise CannotAssess(fault or _WRONG_KIND[self.kind])
        doubt = Reason(fault) if fault else None
        if self.kind == "chest":
            return Sight(appearance, doubt=doubt)
        shows = tuple(landmark for landmark in _LANDMARKS if scores[landmark] > 0)
        side = self._side(scores["left"]) if "disc" in shows else ""  # without the disc, either eye looks alike
        return Sight(appearance, side, shows, doubt)

    def _fault(self, views: Views, scores: dict[str, float]) -> Code | None:
        if self.kind == "fundus" and field_width(views) < _FULL_FIELD:
            scores = scores | {"enlarged": -np.inf}  # it was enlarged here, and its true size is judged below
        found = [code for name, code in _FAULTS[self.kind].items() if scores[name] > self.limits.doubt[name]]
        if Code.PART_MISSING in found:  # a blank end also looks like a border
            return Code.PART_MISSING
        if framing := framing_fault(views, self.kind):
            return framing
        if self.kind == "fundus" and Code.BLURRED in found and poorly_lit(views):
            return Code.POORLY_LIT
        if self.kind == "fundus" and not found and partly_unlit(views):
            return Code.POORLY_LIT
        return found[0] if found else None

    def _side(self, left: float) -> Side:
        if abs(left) < self.limits.side:
            return ""
        return "left" if left > 0 else "right"


loaded_gates: dict[Kind, Gate] = {}


def gate_for(kind: Kind) -> Gate:
    if kind not in loaded_gates:
        loaded_gates[kind] = Gate(kind, home.SHIPPED / "gates" / f"{kind}.onnx")
    return loaded_gates[kind]
