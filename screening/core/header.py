"""What a file says about itself."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["left", "right", ""]  # which eye; blank when that is not known


@dataclass(frozen=True)
class Header:
    """From DICOM. Other formats leave it blank."""

    modality: str = ""
    body_part: str = ""
    view: str = ""
    side: Side = ""
    day: str = ""  # on which the image was taken, as an ISO date
    device: str = ""
    operator: str = ""
    patient_id: str = ""
    patient_name: str = ""
    birth_date: str = ""  # as DICOM writes it
    age: float | None = None  # in years, on that day
    sex: str = ""  # F, M or O
