"""Why there is no verdict. A reason is a code with values; it becomes a sentence only when it is shown."""

from dataclasses import dataclass, field
from enum import Enum, auto, unique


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
    NOT_AN_IMAGE = SKIPPED, "This is not an image."

    # The header
    TOO_YOUNG = (
        BLOCKS,
        "This profile is for ages {limit:g} and over, and this person's age is {age}. Have a clinician read the image.",
    )
    TOO_OLD = (
        BLOCKS,
        "This profile is for children under {limit:g}, and this person's age is {age}. Choose another model.",
    )

    # The picture
    BLURRED = STOPPED, "The image is too blurred or hazy. Take it again; if it is no better, refer the person."

    # The model
    MODEL_FAILED = BLOCKS, "The model failed on this image ({cause}). Try again; the image need not be retaken."

    # The folder
    FOLDER_UNOPENABLE = BLOCKS, "This folder or link cannot be opened ({cause}), so no image in it was screened."
    CIRCULAR_LINK = SKIPPED, "This is a link back to a folder above it."
    LISTED_BUT_ABSENT = BLOCKS, "The table lists this file, but it is not in the folder."

    # The visit
    NO_IMAGE = STOPPED, "There is no image of this person."


@dataclass(frozen=True)
class Reason:
    code: Code
    values: dict[str, "str | float | Reason"] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.code.sentence.format(**self.values)
