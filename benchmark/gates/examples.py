"""Training examples: a real image as another device might show it, spoilt or not, with its right answers."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from benchmark.gates import damage, foreign
from benchmark.gates.anatomy import DISC, MACULA, Labelled, as_bytes
from benchmark.gates.doses import COPIES, DOSES
from benchmark.gates.sources import SIDE, SPOT, Original
from benchmark.training import augment
from screening.core.records import Kind
from screening.models.prepare import FIELD_SIDE, field_box
from screening.pipeline.gate.network import DETAIL_SIZE, OVERVIEW, SIZE

Targets = dict[str, float]
GRID = SIZE // 16
_SPOILT, _WRONG = 0.42, 0.09  # shares of the examples
_RESAMPLING = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)


def overview(rng: Generator, kind: Kind, real: Original, other_kind: np.ndarray) -> tuple[Labelled, Targets]:
    """The image comes at the network's size, and its masks on the network's grid."""
    draw = rng.random()
    if draw < _WRONG:
        image = _wrong(rng, kind, real.case.image, other_kind)
        case = Labelled(image, np.zeros((*image.shape[:2], 4), np.uint8))
        return as_viewed(case, kind), dict.fromkeys(OVERVIEW, np.nan) | {"wrong": 1}
    case, targets = usable(rng, kind, real)
    weights = np.array([doses.weight for doses in DOSES[kind]])
    doses = DOSES[kind][rng.choice(len(weights), p=weights / weights.sum())]
    if draw < _WRONG + _SPOILT and case.organ.any():
        case = doses.change(rng, case, np.exp(rng.uniform(*np.log(doses.harmful))))
        targets |= dict.fromkeys(("disc", "macula"), np.nan) | {doses.fault: 1}
        if doses.fault != "covered" or case.organ.mean() < 0.5:
            targets["left"] = np.nan
    elif doses.harmless and rng.random() < 0.6 and case.organ.any():
        case = doses.change(rng, case, doses.harmless * rng.uniform(0.3, 1))
    return as_viewed(case, kind), targets


def usable(rng: Generator, kind: Kind, real: Original) -> tuple[Labelled, Targets]:
    case, targets = real.case, dict.fromkeys(OVERVIEW, 0.0) | real.targets
    if rng.random() < 0.5:
        case = case.moved(np.fliplr)
        targets["left"] = 1 - targets["left"]
    if kind == "chest" and rng.random() < 0.12:  # severe disease must pass
        case = case.showing(augment.opacify(rng, case.image, 255 * case.organ.astype(np.uint8)))
    if kind == "chest":
        case = _film_framing(rng, case)
    else:
        case, zoom = _eye_framing(rng, case)
        if zoom > 1.35:  # enlarging blurs, as a narrow camera would not
            targets["unclear"] = np.nan
        for name, plane in (("disc", DISC), ("macula", MACULA)):
            seen = np.count_nonzero((case.masks[..., plane] > 127) & case.organ) / (np.pi * (SPOT * zoom) ** 2)
            targets[name] += np.interp(seen, (0.3, 0.7) if name == "disc" else (0.5, 0.9), (0, 1))
    if rng.random() < 0.75:
        case = case.showing(augment.device(rng, case.image, rng.uniform(0.3, 1.2 if kind == "chest" else 1)))
    return _annotated(rng, case if kind == "chest" else _camera_cut(rng, _notched(rng, case))), targets


def as_viewed(case: Labelled, kind: Kind) -> Labelled:
    image, masks = Image.fromarray(case.image), Image.fromarray(case.masks)
    if kind == "fundus":
        box = field_box(image)
        image, masks = image.crop(box), masks.crop(box)
    grid = cv2.resize(cv2.resize(np.asarray(masks), (SIZE, SIZE)), (GRID, GRID), interpolation=cv2.INTER_AREA)
    return Labelled(np.asarray(image.resize((SIZE, SIZE), Image.Resampling.BILINEAR)), grid)


def _warped(case: Labelled, matrix: np.ndarray) -> Labelled:
    return Labelled(augment.warp(case.image, matrix, SIDE), cv2.warpAffine(case.masks, matrix, (SIDE, SIDE)))


def _film_framing(rng: Generator, case: Labelled) -> Labelled:
    """Tighter or wider around the whole of the lungs, with the black that collimators and scanners leave."""
    if rng.random() < 0.3:
        return case
    left, top, width, height = cv2.boundingRect(np.uint8(case.organ))
    margins = rng.uniform(0.02, rng.choice([0.15, 0.3, 0.55]), (2, 2)) * (width, height)
    low, high = (left, top) - margins[0], (left + width, top + height) + margins[1]
    if rng.random() < 0.6:
        low, high = low.clip(0), high.clip(max=SIDE)
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.normal(0, 3) * (rng.random() < 0.4), 1)
    turn[:, 2] -= low
    return _warped(case, turn * (SIDE / (high - low))[:, None])


def _eye_framing(rng: Generator, case: Labelled) -> tuple[Labelled, float]:
    """Turned, or through a camera with a narrower field that is aimed elsewhere. Also returns the zoom."""
    draw = rng.random()
    if draw < 0.35:
        return case, 1
    zoom = rng.uniform(1, 1.1) if draw < 0.68 else rng.uniform(1.1, 1.9)
    angle, distance = rng.choice([0, np.pi]) + rng.normal(0, 0.45), (1 - 1 / zoom) / 2 * rng.random() ** 0.3
    centre = SIDE * (0.5 + distance * np.array([np.cos(angle), np.sin(angle)]))
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 9), zoom)
    matrix[:, 2] += SIDE / 2 - centre
    circle = cv2.circle(np.zeros((SIDE, SIDE), np.uint8), (SIDE // 2, SIDE // 2), SIDE // 2, 1, -1)
    return _warped(case, matrix).moved(lambda pixels: cv2.bitwise_and(pixels, pixels, mask=circle)), zoom


def _notched(rng: Generator, case: Labelled) -> Labelled:
    """The tab or nick in the rim by which many cameras show which way is up."""
    if rng.random() < 0.6:
        return case
    angle = np.pi / 4 + rng.integers(4) * np.pi / 2 + rng.uniform(-0.3, 0.3)
    outward = np.array([np.cos(angle), np.sin(angle)])
    turns = np.linspace(0, 2 * np.pi, rng.choice([3, 4, 12]), endpoint=False) + rng.uniform(0, 2 * np.pi)
    tab = rng.random() < 0.85
    corners = SIDE * (
        0.5 + 0.5 * outward + rng.uniform(0.02, 0.06 if tab else 0.035) * np.c_[np.cos(turns), np.sin(turns)]
    )
    shape = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [np.int32(corners)], 1).astype(bool)
    x, y = (SIDE * (0.5 + 0.46 * outward)).astype(int)
    image = case.image.copy()
    image[shape & ~case.organ if tab else shape] = image[y, x] * tab
    return case.showing(image)


def _camera_cut(rng: Generator, case: Labelled) -> Labelled:
    """A sensor that misses the top and bottom of the circle, and an export that squashes what is left."""
    if rng.random() < 0.4:
        cut = rng.uniform(0.02, 0.15)
        top, bottom = (int(SIDE * max(cut + rng.uniform(-0.015, 0.015), 0.004)) for _ in range(2))
        edge = int(SIDE * rng.uniform(0, 0.05)) * (rng.random() < 0.25)
        case = case.moved(lambda pixels: pixels[top:-bottom, edge : SIDE - edge])
    if rng.random() < 0.15:
        size = int(SIDE * rng.uniform(0.75, 1)), SIDE
        case = case.moved(lambda pixels: cv2.resize(pixels, size))
    if rng.random() < 0.25:  # a surround that is not quite black
        case = case.showing(np.maximum(case.image, rng.integers(1, 22, dtype=np.uint8)))
    return case


def _annotated(rng: Generator, case: Labelled) -> Labelled:
    """Lettering anywhere, and labels or blanked names beside the organ."""
    if rng.random() < 0.7:
        return case
    image, (height, width) = case.image.copy(), case.organ.shape
    for _ in range(rng.integers(1, 4)):
        x, y = (int(extent * (rng.choice([0, 0.8]) + rng.uniform(-0.05, 0.15))) for extent in (width, height))
        label = np.s_[max(y, 0) : max(y + rng.integers(14, 50), 0), max(x, 0) : x + rng.integers(20, 70)]
        if rng.random() < 0.5 and not case.organ[label].any():
            image[label] = rng.choice([0, 0, 255, 128]) if image.ndim == 2 else 0
        else:
            words = str(rng.choice(["R", "L", "PA", "AP", "OD", "OS", "12/03", "ERECT"]))
            cv2.putText(image, words, (x, y + 10), 0, rng.uniform(0.25, 0.45), (255,) * 3, 1, cv2.LINE_AA)
    return case.showing(image)


def _wrong(rng: Generator, kind: Kind, own: np.ndarray, other_kind: np.ndarray) -> np.ndarray:
    own, other_kind = (cv2.resize(image, (foreign.SIDE,) * 2) for image in (own, other_kind))
    draw = rng.random()
    if draw < 0.08:
        image = other_kind
    elif draw < 0.5:
        image = foreign.other(rng, own if kind == "chest" else other_kind)
    else:
        image = (foreign.wrong_film if kind == "chest" else foreign.wrong_fundus)(rng, own)
    image = np.asarray(Image.fromarray(image).convert("L" if kind == "chest" else "RGB").resize((SIZE, SIZE)))
    if rng.random() < 0.3:
        image = augment.warp(image, augment.pose(rng, SIZE, SIZE, zoom=(0.7, 1.1), turn=6, move=0.06), SIZE)
    return augment.device(rng, image, 0.7)


def copy(rng: Generator, kind: Kind, real: Original) -> tuple[np.ndarray, Targets]:
    """The detail of a copy that may have been reduced, compressed and enlarged again."""
    limits, full = COPIES[kind], FIELD_SIDE if kind == "fundus" else DETAIL_SIZE
    fault = rng.choice(["", "enlarged", "compressed", "grainy"], p=(0.5, 0.24, 0.18, 0.08))
    grey = np.rot90(real.grey, int(rng.integers(4)))
    if kind == "fundus":  # only the middle will be seen
        start = (len(grey) - DETAIL_SIZE) // 2 + rng.integers(-24, 25, 2)
        grey = grey[start[0] : start[0] + DETAIL_SIZE, start[1] : start[1] + DETAIL_SIZE]
    grey = np.ascontiguousarray(grey)
    sharpening = rng.uniform(-0.6, 1.2) * (rng.random() < 0.6)
    gain = np.exp(rng.uniform(-0.4, 0.25))
    grey = cv2.addWeighted(grey, gain * (1 + sharpening), cv2.GaussianBlur(grey, (0, 0), 1), -gain * sharpening, 0)
    grain = limits.grain[1] * rng.uniform(1, 3) if fault == "grainy" else limits.grain[0] * rng.uniform(-0.7, 1)
    if grain > 0:
        grey = as_bytes(grey + grain * rng.standard_normal(grey.shape, np.float32))
    width = (
        rng.uniform(limits.width[0], 1.4 * full)
        if fault != "enlarged"
        else limits.width[1] * rng.uniform(0.45, 1) ** 0.7
    )
    quality = rng.uniform(8, limits.quality[1]) if fault == "compressed" else rng.uniform(limits.quality[0], 110)
    if fault == "enlarged":
        quality = rng.uniform(limits.quality[1], 110)
    if fault == "grainy":
        width = full * rng.uniform(0.9, 1.1)
    if fault or rng.random() < 0.75:
        grey = _resized(rng, grey, int(width * DETAIL_SIZE / full))
    if quality <= 100:
        grey = damage.jpeg(grey, quality)
    unknown = {"enlarged": "compressed", "compressed": "enlarged"}.get(fault, "")
    targets = dict.fromkeys(("enlarged", "compressed", "grainy"), 0.0) | {unknown: np.nan, fault: 1}
    if kind == "chest":
        return np.asarray(Image.fromarray(grey).resize((DETAIL_SIZE,) * 2, Image.Resampling.BICUBIC)), targets
    return _resized(rng, grey, DETAIL_SIZE), targets | {"unclear": real.targets["unclear"]}


def _resized(rng: Generator, grey: np.ndarray, side: int) -> np.ndarray:
    how = cv2.INTER_AREA if side < len(grey) and rng.random() < 0.5 else _RESAMPLING[rng.integers(len(_RESAMPLING))]
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_NEAREST if rng.random() < 0.04 else how)
