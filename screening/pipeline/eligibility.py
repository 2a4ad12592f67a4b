"""Whether the header and the person's age allow a profile to judge an image."""

import re

from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.profiles.evidence import Population

_UNSPECIFIC = {"", "OT", "SC", "XC", "UNKNOWN"}
_MODALITIES = {"chest": {"CR", "DX", "DR", "RG"}, "fundus": {"OP"}}
_BODY_PARTS = {
    "chest": "CHEST|TH?ORA[XC]|LUNG|PULM|POUMON|HEART",
    "fundus": "EYE|RETINA|FUNDUS|MACULA|OPTIC|ORBIT|HEAD",
}
OVERRULABLE = {Code.OTHER_MODALITY, Code.OTHER_BODY_PART, Code.OTHER_VIEW}  # the operator may say that the tag is wrong


def check_header(header: Header, kind: Kind) -> None:
    if header.modality not in _MODALITIES[kind] | _UNSPECIFIC:
        raise CannotAssess(Code.OTHER_MODALITY, stated=header.modality)
    if header.body_part not in _UNSPECIFIC and not re.search(_BODY_PARTS[kind], header.body_part):
        raise CannotAssess(Code.OTHER_BODY_PART, stated=header.body_part)
    if kind == "chest" and header.view not in _UNSPECIFIC and not re.search(r"\b(PA|AP)\b|FRONT", header.view):
        raise CannotAssess(Code.OTHER_VIEW, stated=header.view)


def check_age(age: float | None, population: Population) -> None:
    if age is not None and population.min_age is not None and age < population.min_age:
        raise CannotAssess(Code.TOO_YOUNG, limit=population.min_age, age=int(age))
    if age is not None and population.max_age is not None and age >= population.max_age:
        raise CannotAssess(Code.TOO_OLD, limit=population.max_age, age=int(age))
