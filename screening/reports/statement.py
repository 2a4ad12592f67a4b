"""What we tell a PACS about a visit, in words."""

from contextlib import suppress
from dataclasses import astuple, dataclass

from screening.core import rule
from screening.core.errors import ScreeningError
from screening.core.results import WORDS, Decision
from screening.core.visits import Visit
from screening.models.encoder import digest
from screening.profiles import store

URGENTLY = "Refer urgently"
WITHDRAWN = "Result withdrawn"
WHY_WITHDRAWN = "Do not use the earlier screening result in this study. Its images were removed, or may be another's."
REPLACES = "This replaces the earlier screening result in this study."
CAUTION = "Automatic screening. It is not a diagnosis, and no clinician has verified it."
SCORE = "Score {score:.3g}, threshold {threshold:.3g}."
UNFAMILIAR = "The image is unlike those that the profile knows."
HEAT = "Heat map: {task}"
SERIES = "Screening {version}: {headline}"


@dataclass(frozen=True)
class Verdict:
    task: str
    decision: Decision
    urgent: bool
    score: float | None
    threshold: float
    remark: str
    profile: str

    @property
    def words(self) -> str:
        return URGENTLY if self.urgent else WORDS[self.decision]


@dataclass(frozen=True)
class Statement:
    """An empty one withdraws what was said before."""

    overall: Decision | None = None
    verdicts: tuple[Verdict, ...] = ()

    @property
    def headline(self) -> str:
        if any(verdict.urgent for verdict in self.verdicts):
            return URGENTLY
        return WORDS[self.overall] if self.overall else WITHDRAWN

    @property
    def digest(self) -> str:
        return digest([astuple(verdict) for verdict in self.verdicts])

    def remarks(self, version: int) -> list[str]:
        if not self.overall:
            return [WHY_WITHDRAWN]
        return [REPLACES, CAUTION] if version > 1 else [CAUTION]


def statement_of(visit: Visit) -> Statement:
    outcomes = rule.outcomes(visit)
    verdicts = tuple(
        Verdict(
            task=task,
            decision=outcome.decision,
            urgent=outcome.urgent,
            score=outcome.probability,
            threshold=outcome.worst.threshold,
            remark=str(outcome.reason or (UNFAMILIAR if outcome.unfamiliar else "")),
            profile=outcome.worst.profile,
        )
        for task, outcome in sorted(outcomes.items())
    )
    return Statement(rule.overall(outcomes.values()), verdicts)


def title_of(task: str) -> str:
    with suppress(ScreeningError):
        return store.task(task).title
    return task
