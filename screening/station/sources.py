"""What is noted of a DICOM image on arrival, since it may not be kept: how to know it again, and what a PACS needs."""

import hashlib
import io
from collections.abc import Sequence
from contextlib import suppress

from pydicom import Dataset, dcmread

from screening.core.errors import CannotAssess, ScreeningError
from screening.core.header import Header
from screening.core.visits import VisitFile
from screening.images.dicom.tags import text
from screening.images.file import decompressed
from screening.models.encoder import digest
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener
from screening.register.outbox import PATIENT_AND_STUDY, UIDS, Source


def attributes_of(scan: Scan) -> dict[str, str]:
    """Empty for a file that is not DICOM. What cannot be read is blank."""
    if scan.header == Header():
        return {}
    keywords, dataset = (*PATIENT_AND_STUDY, *UIDS), Dataset()
    with suppress(Exception):
        dataset = dcmread(io.BytesIO(decompressed(scan.file).content), stop_before_pixels=True, force=True)
    return {keyword: text(dataset, keyword) for keyword in keywords} | {"PatientID": scan.header.patient_id}


def object_hash(scan: Scan, person: str) -> str:
    """Some units use one UID for many images, so the UID alone never makes an image a duplicate."""
    if not (instance := attributes_of(scan).get("SOPInstanceUID")):
        return ""
    try:
        pixels = hashlib.sha256(scan.views.image.tobytes()).hexdigest()
    except CannotAssess:
        return ""
    return digest(instance, person, vars(scan.header), pixels)


def source_of(scan: Scan, attributes: dict[str, str], screeners: Sequence[Screener], file: VisitFile) -> Source:
    """The picture has the heat map of the task that is most pressing for this image."""
    try:
        picture, heat_of = scan.views.shown, ""
    except CannotAssess:
        return Source(attributes, None, "")
    worst = max(file.results.values(), key=lambda result: (result.decision == "refer", result.probability or 0))
    if worst.probability is not None:
        screener = next(screener for screener in screeners if screener.task == worst.task)
        with suppress(ScreeningError):
            picture, heat_of = screener.overlay(scan), worst.task
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=92)
    return Source(attributes, encoded.getvalue(), heat_of)
