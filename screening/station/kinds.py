"""Which kind of image has arrived, when nobody is there to say."""

from collections.abc import Mapping
from typing import get_args

import numpy as np

from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.core.visits import VisitFile
from screening.pipeline.eligibility import check_header
from screening.pipeline.scan import Scan

_TINT = 16  # levels between a pixel's channels, on average, up to which a picture is grey


def kinds_of(scan: Scan, scored: Mapping[Kind, VisitFile]) -> list[Kind]:
    """The kind whose tasks assessed it, else the header's, else the one that its colour suggests.

    It may be a kind that has no task. A file that shows nothing could be of either.
    """
    if assessed := [kind for kind, file in scored.items() if _is_assessed(file)]:
        return assessed
    suited = [kind for kind in get_args(Kind) if _suits(scan.header, kind)]
    if len(suited) == 1:
        return suited
    try:
        pixels = np.asarray(scan.views.image.resize((32, 32)).convert("RGB"))
    except CannotAssess:
        return list(scored)
    if not suited:  # such as an ankle, which is no task's
        return list(scored)[:1]
    return ["fundus" if np.ptp(pixels, axis=2).mean() > _TINT else "chest"]


def _is_assessed(file: VisitFile) -> bool:
    return any(result.probability is not None for result in file.results.values())


def _suits(header: Header, kind: Kind) -> bool:
    try:
        check_header(header, kind)
    except CannotAssess as error:
        return error.reason.code is Code.OTHER_VIEW
    return True
