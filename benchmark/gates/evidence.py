"""How often each gate stops good images and bad ones."""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmark import data
from benchmark.data.files import picture
from benchmark.gates.train import SOURCES, example, good_images
from benchmark.shifts import SHIFTS
from screening.core.errors import CannotAssess
from screening.core.records import Kind
from screening.models.prepare import Views
from screening.pipeline.gate import FAULTS, Gate

# Real pictures that no gate was trained on: a leg film, CT, MRI, ultrasound, nuclear medicine and photographs.
_REAL = {
    "data_store": "RG3_UNCR.dcm 693_UNCR.dcm MR2_UNCR.dcm MR-SIEMENS-DICOM-WithOverlays.dcm US1_UNCR.dcm OBXXXX1A.dcm "
    "JPEG2000_UNC.dcm OT-PAL-8-face.dcm explicit_VR-UN.dcm JPGLosslessP14SV1_1s_1f_8b.dcm mlut_18.dcm",
    "skimage": "horse.png logo.png chessboard_RGB.png",
}
_MOST = 200
_LEFT_OUT = "by a gate trained without it"


def _stopped(gate: Gate, images: Iterable[Image.Image]) -> list[bool]:
    def stops(image: Image.Image) -> bool:
        try:
            gate.check(Views(image))
        except CannotAssess:
            return True
        return False

    return list(map(stops, images))


def _tests(root: Path, source: str) -> pd.DataFrame:
    return data.load(root, source).query("split == 'test'").sample(frac=1, random_state=0).head(_MOST)


def _groups(kind: Kind, root: Path, gate: Gate) -> Iterator[tuple[str, str, list[bool]]]:
    tests = {source: _tests(root, source) for source in SOURCES[kind]}
    for source, rows in tests.items():
        yield "pass", f"{data.SOURCES[source].title} test images", _stopped(gate, map(picture, rows.image))
    pooled = pd.concat(tests.values())
    severe = pooled[pooled.label.isin(("pneumonia", "tuberculosis", "severe", "proliferative"))]
    yield (
        "pass",
        "Pneumonia or TB" if kind == "chest" else "Severe or proliferative retinopathy",
        _stopped(gate, map(picture, severe.image)),
    )
    shifts = list(SHIFTS.values())
    yield (
        "pass",
        "Simulated changes of device",
        _stopped(gate, (shifts[n % len(shifts)](picture(image)) for n, image in enumerate(pooled.image))),
    )
    own, foreign = (
        good_images(root, kind, "test", 70),
        good_images(root, "fundus" if kind == "chest" else "chest", "test", 70),
    )
    yield "stop", "The other kind of image", _stopped(gate, map(Image.fromarray, foreign.pixels))
    real = [Path(str(files(package) / "data" / name)) for package, names in _REAL.items() for name in names.split()]
    yield (
        "stop",
        "Real limb, CT, MRI, ultrasound and other pictures, by pixels alone",
        _stopped(gate, map(picture, real)),
    )
    rng = np.random.default_rng(99)
    for fault in FAULTS[1:]:
        made = (
            Image.fromarray(example(rng, kind, fault, a, b)) for a, b in zip(own.pixels, foreign.pixels, strict=False)
        )
        yield "stop", f"Simulated as in training: {fault}", _stopped(gate, made)


def gate_report(root: Path, gates: dict[Kind, tuple[Gate, Gate | None]], earlier: str) -> str:
    """Only training gives the gate that left a site out. Without it, the `earlier` report's row stays."""
    lines = ["# The gates\n", "| Gate | Images | Should | Count | Stopped |", "|---|---|---|---|---|"]
    for kind, (gate, left_out) in gates.items():
        for should, name, stopped in _groups(kind, root, gate):
            lines.append(_row(kind, name, should, stopped))
        if left_out:
            late = SOURCES[kind][-1]
            stopped = _stopped(left_out, map(picture, _tests(root, late).image))
            lines.append(_row(kind, f"{data.SOURCES[late].title}, {_LEFT_OUT}", "pass", stopped))
        else:
            lines += [line for line in earlier.splitlines() if line.startswith(f"| {kind} ") and _LEFT_OUT in line]
    return "\n".join(lines) + "\n"


def _row(kind: Kind, name: str, should: str, stopped: list[bool]) -> str:
    return f"| {kind} | {name} | {should} | {len(stopped)} | {sum(stopped)} ({np.mean(stopped):.1%}) |"
