"""A visit's result as DICOM: a secondary capture and a structured report, in the study of its images."""

import warnings
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from screening import __version__
from screening.core.results import WORDS
from screening.images.dicom import OUR_MANUFACTURER
from screening.register.outbox import PATIENT_AND_STUDY, UIDS, Source
from screening.reports import dicom_picture
from screening.reports.statement import SERIES, WITHDRAWN, Statement, Verdict

SCHEME = "99SCREENING"
_CONTAINS = {"relationship_type": "CONTAINS"}
_NO_UNITS = Code("1", "UCUM", "no units")

warnings.filterwarnings("ignore", module="highdicom")  # about names, which must stay as the unit wrote them


class Issue(NamedTuple):
    """One of a study's successive results. The same issue always has the same UIDs."""

    study: str
    version: int
    at: datetime

    def uid(self, of: str) -> str:
        return uid.generate_uid(entropy_srcs=[self.study, str(self.version), self.at.isoformat(), of])


def objects(statement: Statement, sources: Sequence[Source], issue: Issue) -> tuple[Dataset, Dataset]:
    """The secondary capture and the structured report."""
    evidence = [_reference(source) for source in sources]
    capture = hd.sc.SCImage(
        pixel_array=np.asarray(dicom_picture.draw(statement, sources, issue.version)),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=evidence[0].StudyInstanceUID,
        **_series(statement, issue, 0),
    )
    capture.PatientOrientation = capture.Laterality = None  # it is a page, which may show both eyes
    capture.ConversionType, capture.BurnedInAnnotation = "WSD", "YES"
    capture.LossyImageCompression = "01"
    report = hd.sr.EnhancedSR(
        evidence=evidence,
        content=_content(statement, evidence, issue.version),
        is_complete=True,
        **_series(statement, issue, 1),
    )
    for dataset in (capture, report):
        dataset.SpecificCharacterSet = "ISO_IR 192"
        dataset.SeriesDate = dataset.ContentDate = f"{issue.at:%Y%m%d}"
        dataset.SeriesTime = dataset.ContentTime = f"{issue.at:%H%M%S}"
        # As the unit wrote them, even where that breaks the standard: the PACS must match them to its own.
        for keyword in PATIENT_AND_STUDY:
            if value := sources[0].attributes.get(keyword):
                setattr(dataset, keyword, value)
    report.CodingSchemeIdentificationSequence = [hd.coding_schemes.CodingSchemeIdentificationItem(SCHEME, name=SCHEME)]
    return capture, report


def _series(statement: Statement, issue: Issue, number: int) -> dict[str, Any]:
    return {
        "series_instance_uid": issue.uid(f"series {number}"),
        "sop_instance_uid": issue.uid(f"instance {number}"),
        "series_number": 900 + 2 * issue.version + number,
        "instance_number": 1,
        "series_description": SERIES.format(version=issue.version, headline=statement.headline),
        "manufacturer": OUR_MANUFACTURER,
        "software_versions": __version__,
    }


def _reference(source: Source) -> Dataset:
    image = Dataset()
    for keyword in PATIENT_AND_STUDY:
        setattr(image, keyword, None)
    for keyword in UIDS:
        setattr(image, keyword, source.attributes[keyword])
    return image


def _content(statement: Statement, evidence: Sequence[Dataset], version: int) -> hd.sr.ContainerContentItem:
    overall = _ours(statement.overall, WORDS[statement.overall]) if statement.overall else _ours("withdrawn", WITHDRAWN)
    root = hd.sr.ContainerContentItem(Code("18748-4", "LN", "Diagnostic imaging study"), is_content_continuous=False)
    root.ContentSequence = [
        hd.sr.CodeContentItem(_ours("overall", "Overall decision"), overall, **_CONTAINS),
        *map(_task, statement.verdicts),
        *map(_comment, statement.remarks(version)),
        *(
            hd.sr.ImageContentItem(
                _ours("image", "Screened image"), image.SOPClassUID, image.SOPInstanceUID, **_CONTAINS
            )
            for image in evidence
        ),
    ]
    return root


def _task(verdict: Verdict) -> hd.sr.ContainerContentItem:
    decision = _ours(verdict.decision, WORDS[verdict.decision])
    items = [
        hd.sr.TextContentItem(_ours("task", "Task"), verdict.title, **_CONTAINS),
        hd.sr.CodeContentItem(_ours("decision", "Decision"), decision, **_CONTAINS),
        hd.sr.NumContentItem(_ours("threshold", "Threshold"), round(verdict.threshold, 6), _NO_UNITS, **_CONTAINS),
        hd.sr.TextContentItem(_ours("profile", "Profile"), verdict.profile, **_CONTAINS),
    ]
    if verdict.score is not None:
        items.insert(2, hd.sr.NumContentItem(_ours("score", "Score"), round(verdict.score, 6), _NO_UNITS, **_CONTAINS))
    if verdict.urgent:
        items.append(hd.sr.CodeContentItem(_ours("priority", "Priority"), _ours("urgent", verdict.words), **_CONTAINS))
    if verdict.remark:
        items.append(_comment(verdict.remark))
    container = hd.sr.ContainerContentItem(
        _ours("result", "Screening result"), is_content_continuous=False, **_CONTAINS
    )
    container.ContentSequence = items
    return container


def _comment(text: str) -> hd.sr.TextContentItem:
    return hd.sr.TextContentItem(Code("121106", "DCM", "Comment"), text, **_CONTAINS)


def _ours(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)
