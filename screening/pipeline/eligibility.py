"""Whether the header and the person's age allow a profile to judge an image."""

import re

from screening.core import ages
from screening.core.errors import CannotAssess
from screening.core.header import Header
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.profiles.evidence import Population

OVERRULABLE = {Code.OTHER_MODALITY, Code.OTHER_BODY_PART, Code.OTHER_VIEW}  # the operator may say that the tag is wrong

# The standard's terms, and what units are known to write. Any other wording is left to the pixels.
_MODALITIES = {"chest": "CR|DX|DR|RG", "fundus": "OP"}
_OTHER_MODALITIES = "BMD|CT|DOC|ECG|ES|GM|IO|IVOCT|IVUS|MG|MR|NM|OCT|OPM|OPT|OPV|PT|PX|RF|RTIMAGE|SM|US|XA"
_BODY_PARTS = {
    "chest": r"\w*(CHEST|TH?ORA[XC]|LUNG|PULM|POUMON|HEART|PECHO|TORACE)\w*",
    "fundus": r"\w*(EYE|RETINA|FUNDUS|MACULA|OPTIC)\w*",
}
_HEAD = "HEAD|ORBIT|FACE"  # where an eye is, and a chest is not
_OTHER_PARTS = (
    "SKULL|BRAIN|JAW|MANDIBLE|MAXILLA|SINUS(ES)?|NOSE|TMJ|TOOTH|TEETH|NECK|[CTLS]{0,2}SPINE|COCCYX|SACRUM|ABDOMEN|KUB|"
    "ABDOMENPELVIS|PELVIS|HIP|BREAST|CLAVICLE|SCAPULA|SHOULDER|HUMERUS|(FORE)?ARM|ELBOW|WRIST|HAND|FINGER|THUMB|"
    "EXTREMITY|LEG|THIGH|FEMUR|KNEE|PATELLA|TIBIA|FIBULA|ANKLE|CALCANEUS|FOOT|TOE"
)
_FRONTAL = r"PA|AP|FRONT\w*|POSTERO ?ANTERIOR|ANTERO ?POSTERIOR"
_LATERAL = r"[LR]L|[LR]?LAT|LATERALE?|PERFIL|PROFIL|SEITLICH|ML|LM"
_ASKEW = r"[LR]L[DO]|[LR][AP]O|OBL\w*|DECUB\w*|AXIAL|TANGENTIAL|CC|MLO"


def check_header(header: Header, kind: Kind) -> None:
    """Stop an image only if its header positively names something else."""
    other_kind: Kind = "fundus" if kind == "chest" else "chest"
    other_parts = f"{_OTHER_PARTS}|{_BODY_PARTS[other_kind]}" + (f"|{_HEAD}" if kind == "chest" else "")
    if re.fullmatch(f"{_OTHER_MODALITIES}|{_MODALITIES[other_kind]}", header.modality):
        raise CannotAssess(Code.OTHER_MODALITY, stated=header.modality)
    if _names(header.body_part, other_parts) and not _names(header.body_part, _BODY_PARTS[kind]):
        raise CannotAssess(Code.OTHER_BODY_PART, stated=header.body_part)
    # "PA and LAT" is the name of a protocol, and stands on both of its films.
    lateral = _names(header.view, _LATERAL) and not _names(header.view, _FRONTAL)
    if kind == "chest" and (lateral or _names(header.view, _ASKEW)):
        raise CannotAssess(Code.OTHER_VIEW, stated=header.view)


def _names(wording: str, words: str) -> bool:
    return bool(re.search(rf"\b({words})\b", re.sub(r"[\W_]+", " ", wording)))


def check_age(age: float | None, population: Population) -> None:
    if reason := ages.outside(age, population.min_age, population.max_age):
        raise CannotAssess(reason.code, **reason.values)
