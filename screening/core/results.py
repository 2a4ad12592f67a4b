"""What screening says about one file for one task."""

import html
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from screening.core.header import Side
from screening.core.reasons import BLOCKS, Code, Reason

Decision = Literal["refer", "cannot_assess", "no_referral", "skipped"]  # the most pressing first
Landmark = Literal["macula", "disc"]
WORDS = {"refer": "Refer", "cannot_assess": "Cannot assess", "no_referral": "No referral", "skipped": "Skipped"}
COLUMNS = (
    *("file", "decision", "probability", "threshold", "reason", "profile"),
    *("task", "grade", "class_probabilities", "unfamiliar", "reason_code"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    file: str
    task: str
    decision: Decision
    threshold: float
    profile: str
    identity: str = ""  # a hash of the whole profile and the gate
    min_age: float | None = None  # of the people whom the profile is for
    max_age: float | None = None
    probability: float | None = None
    cause: Reason | None = None  # why there is no probability
    grade: str = ""  # the likeliest class on the side decided
    class_probabilities: dict[str, float] = field(default_factory=dict)
    urgent: bool = False
    unfamiliar: bool = False  # unlike the images that the profile was fitted on
    side: Side = ""  # which eye the picture itself shows
    out_of_view: Landmark | None = None  # what the task needs to see, and this picture does not show

    @property
    def reason(self) -> str:
        return str(self.cause or "")

    @property
    def reason_code(self) -> str:
        return self.cause.code.name.lower() if self.cause else ""

    @property
    def blocks(self) -> bool:
        """Whether the file might show disease, and was not judged."""
        return self.cause is not None and self.cause.code.effect is BLOCKS

    @property
    def outside_ages(self) -> bool:
        return self.cause is not None and self.cause.code in (Code.TOO_YOUNG, Code.TOO_OLD)

    def row(self) -> dict[str, Any]:
        return {column: getattr(self, column) for column in COLUMNS}

    def as_plain(self) -> dict[str, Any]:
        """For JSON. The register stores this form, so a field is never removed or renamed."""
        fields = {name: getattr(self, name) for name in self.__slots__}
        return fields | {"cause": self.cause and self.cause.as_plain()}

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> "Result":
        read: dict[str, Any] = {"cause": fields["cause"] and Reason.from_plain(fields["cause"])}
        return cls(**fields | read)

    def __str__(self) -> str:
        verdict = f"{WORDS[self.decision].upper()} ({self.task}{', urgent' if self.urgent else ''})."
        if self.probability is None:
            return f"{verdict} {self.reason}"
        grade = f", likeliest: {self.grade}" if len(self.class_probabilities) > 2 else ""
        doubt = " The image is unlike those that the profile knows." if self.unfamiliar else ""
        return f"{verdict} Score {self.probability:.3g}, threshold {self.threshold:.3g}{grade}.{doubt}"

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{name}</th><td>{html.escape(str(value))}</td></tr>" for name, value in self.row().items())
        return f"<table>{''.join(rows)}</table>"


def tally(decisions: Iterable[Decision]) -> str:
    counts = Counter[str](decisions)
    return ", ".join(
        f"{counts[name]} {words.lower()}" for name, words in WORDS.items() if counts[name] or name != "skipped"
    )
