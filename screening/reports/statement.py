"""What we tell a PACS about a visit, in words."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

from screening.core import rule
from screening.core.results import WORDS, Decision
from screening.core.visits import Visit
from screening.models.encoder import digest
from screening.reports.visit import TaskLine, task_lines

URGENTLY = "Refer urgently"
WITHDRAWN = "Result withdrawn"
WHY_WITHDRAWN = "Do not use the earlier screening result in this study. Its images were removed, or may be another's."
REPLACES = "This replaces the earlier screening result in this study."
CAUTION = "Automatic screening. It is not a diagnosis, and no clinician has verified it."
MEANING = {
    "refer": "",
    "cannot_assess": "This is not a negative result.",
    "no_referral": "No referral does not mean healthy.",
}
SCORE = "Score {score} of 100; referral from {threshold}."
FROM_AGE = "No age was given. The result holds only from age {age:g}."
UNDER_AGE = "No age was given. The result holds only under age {age:g}."
SIDES = {"left": "Left eye.", "right": "Right eye.", "": ""}
UNFAMILIAR = "The image is unlike those that the profile knows."
HEAT = "Heat map: {task}"
SERIES = "Screening {version}: {headline}"


@dataclass(frozen=True)
class Verdict:
    task: str
    title: str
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
        caution = f"{MEANING[self.overall]} {CAUTION}".strip()
        return [REPLACES, caution] if version > 1 else [caution]


def statement_of(visit: Visit) -> Statement:
    lines = task_lines(visit)
    verdicts = tuple(
        Verdict(
            task=line.task.name,
            title=line.task.title,
            decision=line.outcome.decision,
            urgent=line.outcome.urgent,
            score=line.outcome.probability,
            threshold=line.outcome.worst.threshold,
            remark=" ".join(_remarks(visit, line)),
            profile=line.outcome.worst.profile,
        )
        for line in lines
    )
    return Statement(rule.overall(line.outcome for line in lines), verdicts)


def _remarks(visit: Visit, line: TaskLine) -> Iterator[str]:
    if line.outcome.reason:
        yield str(line.outcome.reason)
    if line.outcome.unfamiliar:
        yield UNFAMILIAR
    if visit.age is None and line.profile and line.outcome.probability is not None:
        if age := line.profile.population.min_age:
            yield FROM_AGE.format(age=age)
        elif age := line.profile.population.max_age:
            yield UNDER_AGE.format(age=age)
