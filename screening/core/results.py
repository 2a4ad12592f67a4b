"""What screening says about one file for one task."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from screening.core.header import Header

Decision = Literal["refer", "cannot_assess", "no_referral", "skipped"]
WORDS = {"refer": "Refer", "cannot_assess": "Cannot assess", "no_referral": "No referral", "skipped": "Skipped"}
COLUMNS = ("file", "decision", "probability", "threshold", "reason", "profile", "task", "grade", "class_probabilities")


@dataclass(frozen=True, slots=True)
class Result:
    file: str
    decision: Decision
    probability: float | None
    threshold: float
    reason: str
    profile: str
    task: str
    grade: str = ""  # the likeliest class on the side decided
    class_probabilities: dict[str, float] = field(default_factory=dict)
    unfamiliar: bool = False  # unlike the images that the profile was fitted on
    header: Header = field(default_factory=Header)

    def __str__(self) -> str:
        verdict = f"{WORDS[self.decision].upper()} ({self.task})."
        if self.probability is None:
            return f"{verdict} {self.reason}"
        grade = f", likeliest: {self.grade}" if len(self.class_probabilities) > 2 else ""
        return f"{verdict} Probability {self.probability:.3g}, threshold {self.threshold:.3g}{grade}."

    def row(self) -> dict[str, Any]:
        return {column: getattr(self, column) for column in COLUMNS}

    @property
    def urgency(self) -> tuple[int, float]:
        """Sorts referrals first, then what could not be assessed, each by falling probability."""
        return list(WORDS).index(self.decision), -(self.probability or 0)


def tally(decisions: Iterable[Decision]) -> str:
    counts = Counter[str](decisions)
    return ", ".join(
        f"{counts[name]} {words.lower()}" for name, words in WORDS.items() if counts[name] or name != "skipped"
    )
