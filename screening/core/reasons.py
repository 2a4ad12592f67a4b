"""Why there is no verdict. A reason is a code with values; it becomes a sentence only when it is shown."""

from dataclasses import dataclass, field
from enum import Enum, auto, unique
from typing import Any

from screening.core.language import _


class Effect(Enum):
    """What a file without a verdict means for its visit."""

    BLOCKS = auto()  # it might show disease and was not judged, so the visit cannot be cleared
    STOPPED = auto()  # it was read and is of no use; a good image makes up for it
    SKIPPED = auto()  # it is no image at all


BLOCKS, STOPPED, SKIPPED = Effect


@unique
class Code(Enum):
    """The register stores these names, so a released one is never removed or renamed."""

    def __init__(self, effect: Effect, sentence: str) -> None:
        self.effect, self.sentence = effect, sentence

    # The file
    UNOPENABLE = BLOCKS, "The file cannot be opened ({cause}). Check it and try again."
    FILE_TOO_LARGE = BLOCKS, "The file is over the limit of {megabytes} MB. Export a single image."
    OUT_OF_MEMORY = BLOCKS, "There is too little free memory to read this file. Close other programs and try again."
    EMPTY = BLOCKS, "The file is empty. Copy or export it again."
    TRUNCATED = BLOCKS, "The file is truncated: part of it is missing or was never written. Copy or export it again."
    DAMAGED = BLOCKS, "The file is damaged or truncated. Copy or export it again."
    DECODER_CRASHED = BLOCKS, "The decoder crashed on this file, which is probably damaged. Copy or export it again."
    UNDECODABLE = BLOCKS, "The compressed image ({compression}) cannot be decoded. Export it uncompressed."
    UNKNOWN_FORMAT = (
        BLOCKS,
        "The file is damaged or in an unsupported format. Copy it again, or export it as DICOM, PNG, JPEG or TIFF.",
    )
    TOO_MANY_PIXELS = BLOCKS, "The image is too large: the limit is {megapixels} megapixels. Export it smaller."
    SEVERAL_FRAMES = BLOCKS, "The file holds {frames} frames. Export each one to be screened as a file of its own."
    FAINT_DEEP_COLOUR = BLOCKS, "This 16-bit colour file uses too little of its range. Export it with 8 bits."
    CAMERA_RAW = BLOCKS, "This is a camera's raw file. Export the photograph as JPEG, PNG or TIFF, at full size."
    DOCUMENT = (
        BLOCKS,
        "This is a PDF or another document, which may hold a picture. Export the image itself as DICOM, PNG or JPEG.",
    )
    VIDEO = BLOCKS, "This is a video. Export its best frame as PNG or JPEG."
    ARCHIVE = BLOCKS, "This archive was not opened. Unpack it, or copy it again if that fails, and screen its files."
    ARCHIVE_LOCKED = BLOCKS, "This archive has a password. Unpack it and screen its files."
    ARCHIVE_TOO_LARGE = (
        BLOCKS,
        "This archive is over the limit of {files} files, {gigabytes} GB unpacked or {megabytes} MB a file. "
        "Unpack it and screen its files.",
    )
    FOR_PROCESSING = (
        STOPPED,
        "This file holds the detector's raw values (FOR PROCESSING). Export the same exposure FOR PRESENTATION.",
    )
    NOT_AN_IMAGE = SKIPPED, "This is not an image."
    DICOM_OBJECT = SKIPPED, "This is not an image (DICOM {kind})."
    OWN_RESULT = SKIPPED, "This is a result or heat map that screening made."

    # The header
    OTHER_MODALITY = STOPPED, "The file's modality is {stated}. Check the task and the file, or overrule a wrong tag."
    OTHER_BODY_PART = STOPPED, "The file's body part is {stated}. Check the task and the file, or overrule a wrong tag."
    OTHER_VIEW = STOPPED, "The file's view is {stated}. Use the PA or AP film, or overrule a wrong tag."
    TOO_YOUNG = (
        BLOCKS,
        "This profile is for ages {limit:g} and over, and this person's age is {age}. Have a clinician read the image.",
    )
    TOO_OLD = (
        BLOCKS,
        "This profile is for children under {limit:g}, and this person's age is {age}. Choose another model.",
    )

    # The picture
    NOT_A_CHEST = (
        STOPPED,
        "This does not look like a front view of the chest. Check the task and the file, and that the image is "
        "upright and not a negative; if all is right, have a clinician read it.",
    )
    NOT_A_RETINA = (
        STOPPED,
        "This does not look like a colour photograph of the retina. Check the task and the file; if both are right, "
        "have a clinician read it.",
    )
    TOO_SMALL = STOPPED, "The image is too small (under {limit} pixels a side). Use the original file."
    BLANK = STOPPED, "The image is blank. Check it on the device, and export it again."
    PART_MISSING = (
        STOPPED,
        "Part of the image is blank, covered or missing. Copy or export the original again, whole and with nothing "
        "over it; if it is no better, have a clinician read it.",
    )
    BORDER = STOPPED, "A wide border surrounds the image. Export it again without the border."
    REDUCED = STOPPED, "This seems to be a small copy, with too little detail left. Use the original file."
    COMPRESSED = STOPPED, "This copy is too heavily compressed. Use the original file, or export it at high quality."
    NO_TONE = (
        STOPPED,
        "The lungs are too dark or washed out to show their detail. Export the image again, processed for viewing and "
        "with a wide window; if it is no better, have a clinician read it.",
    )
    LUNGS_CUT_OFF = (
        STOPPED,
        "The lungs are not both in view from apex to base. Export the whole image, uncropped; if part of a lung is "
        "still missing, ask the radiographer whether another film is needed.",
    )
    BLURRED = (
        STOPPED,
        "The image is too blurred or hazy. If it is a copy, use the original. Otherwise take it again, and if it is "
        "no better, refer the person.",
    )
    POORLY_LIT = (
        STOPPED,
        "The retina is too dark or washed out. Let the pupil widen in a dark room, check the flash and take it again; "
        "if it is no better, refer the person.",
    )
    GRAINY = STOPPED, "The image is too grainy. Use the original file; if it is no better, have a clinician read it."

    # The model
    MODEL_FAILED = BLOCKS, "The model failed on this image ({cause}). Try again; the image need not be retaken."
    NOT_A_NUMBER = BLOCKS, "The model gave a score that is not a number. Install it again, or choose another."
    UNUSABLE_PIXELS = (
        BLOCKS,
        "These pixels are not a picture. Give a grey array, or 8-bit colour with the channels last.",
    )

    # The folder
    FOLDER_UNOPENABLE = BLOCKS, "This folder or link cannot be opened ({cause}), so no image in it was screened."
    CIRCULAR_LINK = SKIPPED, "This is a link back to a folder above it."
    LISTED_BUT_ABSENT = BLOCKS, "The table lists this file, but it is not in the folder."
    LISTED_BUT_NO_IMAGE = BLOCKS, "The table lists this file, but it is not an image. Export the image again."
    LISTED_WITHOUT_FILE = BLOCKS, "This row of the table names no file."

    # What is dropped on the page
    DROPPED_FOLDER = BLOCKS, "This is a folder. Drop the images that are in it, or score it on the Batch tab."
    TOO_MANY_FILES = BLOCKS, "More than {most} files came with this one, and none was read. Use the Batch tab."
    SEVERAL_PATIENTS = BLOCKS, "The files that came with this one name different patients, and none was read."

    # The visit
    NO_IMAGE = STOPPED, "There is no image of this person. Take one."
    NOT_SCORED = BLOCKS, "This image has not been scored for this task."
    ABOUT_FILE = STOPPED, "{file}: {why}"
    DIFFERENT_PEOPLE = BLOCKS, "{file} and {other} name different patients. Check whose each is."
    NO_LEFT_EYE = STOPPED, "There is no assessable image of the left eye. {why}"
    NO_RIGHT_EYE = STOPPED, "There is no assessable image of the right eye. {why}"
    NO_EYE = STOPPED, "There is no assessable image of the left or right eye. {why}"
    TAKE_ONE = STOPPED, "Take one."
    SIDE_UNKNOWN = STOPPED, "It is not known which eye {file} shows. Say whether it is the left or the right."
    NO_MACULA = STOPPED, "The macula is not in view. Take a photograph centred on the macula."
    NO_DISC = STOPPED, "The optic disc is not in view. Take a photograph that shows the disc."
    UNDATED = STOPPED, "It has no date, so it may be from an earlier day. Add an image from the day of this visit."


@dataclass(frozen=True)
class Reason:
    code: Code
    values: dict[str, "str | float | Reason"] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.code.sentence.format(**self.values)

    @property
    def translated(self) -> str:
        """For the screen and the slip. `str` is always English."""
        values = {name: value.translated if isinstance(value, Reason) else value for name, value in self.values.items()}
        return _(self.code.sentence).format(**values)

    @property
    def root(self) -> Code:
        """The first cause: for an eye whose only image is blurred, the blur."""
        why = self.values.get("why")
        return why.root if isinstance(why, Reason) and why.code is not Code.TAKE_ONE else self.code

    def as_plain(self) -> dict[str, Any]:
        """For JSON."""
        values = {name: value.as_plain() if isinstance(value, Reason) else value for name, value in self.values.items()}
        return {"code": self.code.name} | values

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "Reason":
        values = {name: cls.from_plain(value) if isinstance(value, dict) else value for name, value in fields.items()}
        return cls(Code[str(values.pop("code"))], values)
