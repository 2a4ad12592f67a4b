"""Whose image it is, when it was taken and what it shows."""

import re
from datetime import date

from pydicom.dataset import Dataset

from screening.core.header import Header, Side
from screening.images.dicom.tags import items, text

_DAYS = ("StudyDate", "SeriesDate", "AcquisitionDate", "AcquisitionDateTime", "ContentDate")
_NO_CLOCK = date(1970, 1, 1)  # anonymisers and unset clocks write this day, or one before it
_OLDEST, _ADULT = 120, 18
_UNITS_PER_YEAR = {"D": 365.25, "W": 365.25 / 7, "M": 12}

# SNOMED CT codes, and the older SNOMED-RT ones, of the standard's context groups 4010 (view) and 244 (laterality).
_VIEWS = {
    "PA": {"272479007", "R-40888", "R-10214"},
    "AP": {"399348003", "R-10206"},
    "FRONTAL": {"399033003", "R-10202"},
    "LATERAL": {"399067008", "R-102CD", "399173006", "R-10236", "399198007", "R-10232", "399260004", "399352003"},
    "OBLIQUE": {"399182000", "R-102C1", "399135007", "R-10220", "399356000", "R-40985", "399006002", "399038007"},
}
_SIDES: dict[Side, set[str]] = {
    "left": {"L", "LEFT", "OS", "7771000", "G-A101", "8966001"},
    "right": {"R", "RIGHT", "OD", "24028007", "G-A100", "18944008"},
}


def header_of(dataset: Dataset) -> Header:
    day = next((day for keyword in _DAYS if (day := _date(text(dataset, keyword))) and day > _NO_CLOCK), None)
    region = [text(code, "CodeMeaning") for code in items(dataset, "AnatomicRegionSequence")]
    unit = text(dataset, "StationName") or text(dataset, "DeviceSerialNumber")
    sex = text(dataset, "PatientSex").upper()
    return Header(
        modality=text(dataset, "Modality").upper(),
        body_part=(text(dataset, "BodyPartExamined") or " ".join(region)).upper(),
        view=_view(dataset),
        side=_side(dataset),
        day=day.isoformat() if day else "",
        device=" ".join(filter(None, (text(dataset, "Manufacturer"), text(dataset, "ManufacturerModelName"), unit))),
        operator=" ".join(text(dataset, "OperatorsName").replace("^", " ").split()),
        patient_id=text(dataset, "PatientID"),
        patient_name=text(dataset, "PatientName"),
        birth_date=text(dataset, "PatientBirthDate"),
        age=_age(text(dataset, "PatientAge"), _date(text(dataset, "PatientBirthDate")), day),
        sex=sex[0] if sex in ("F", "M", "O", "FEMALE", "MALE") else "",
    )


def _view(dataset: Dataset) -> str:
    """A code that names a side view outranks the wording."""
    worded = text(dataset, "ViewPosition")
    for code in items(dataset, "ViewCodeSequence")[:1]:
        coded = next((view for view, values in _VIEWS.items() if text(code, "CodeValue") in values), "")
        worded = coded if coded in ("LATERAL", "OBLIQUE") else worded or coded or text(code, "CodeMeaning")
    return worded.upper()


def _side(dataset: Dataset) -> Side:
    """Unknown if the header contradicts itself."""
    stated = [text(dataset, keyword).upper() for keyword in ("ImageLaterality", "FrameLaterality", "Laterality")]
    for part in ("AnatomicRegion", "PrimaryAnatomicStructure"):
        for code in items(dataset, f"{part}Sequence"):
            stated += [text(one, "CodeValue") for one in (code, *items(code, f"{part}ModifierSequence"))]
    found = [side for side, names in _SIDES.items() if any(name in names for name in stated)]
    return found[0] if len(found) == 1 else ""


def _date(written: str) -> date | None:
    try:
        return date.fromisoformat(re.sub(r"[-./]", "", written)[:8])
    except ValueError:
        return None


def _age(stated: str, born: date | None, day: date | None) -> float | None:
    """Years. Zero may be an anonymiser's, but it is also an infant's, so only a birth date overrules it."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([A-Z]?)[A-Z]*", stated.upper())
    given = float(match[1]) / _UNITS_PER_YEAR.get(match[2], 1) if match else None
    if given and given <= _OLDEST:
        return given
    if born and day and born <= day and _years(born, day) <= _OLDEST:
        return _years(born, day)
    if born and not day and 0 <= _years(born, date.today()) < _ADULT:  # a child today was one then
        return _years(born, date.today())
    return 0 if given == 0 else None


def _years(born: date, day: date) -> float:
    """Whole on each birthday."""
    return day.year - born.year + (day.month - born.month) / 12 + (day.day - born.day) / 372
