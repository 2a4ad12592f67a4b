"""A visit in words, for the screen and the slip."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from markupsafe import Markup

from screening import settings
from screening.core import rule
from screening.core.errors import ScreeningError
from screening.core.visits import Visit
from screening.profiles import store
from screening.profiles.profile import Profile
from screening.register import Register, confirmations, findings
from screening.register.follow_up import months_after
from screening.tasks import Task


@dataclass(frozen=True)
class TaskLine:
    task: Task
    outcome: rule.Outcome
    profile: Profile | None  # None if the one that decided is no longer stored
    recall: str  # the day, for a person who was cleared
    abnormal: str = ""  # a reader's finding that calls for a clinician; blank if there is none
    confirmed: bool = False  # whether a test was positive

    @property
    def is_probability(self) -> bool:
        """Otherwise it is only a score: it was calibrated at another prevalence than this site's."""
        return bool(self.profile and self.profile.gives_probability)


def task_lines(visit: Visit) -> list[TaskLine]:
    """What the models say, the referrals first."""
    chosen, lines = settings.load(), []
    for name, outcome in rule.outcomes(visit).items():
        profile = profile_labelled(outcome.worst.profile)
        months = chosen.recall(name) if outcome.decision == "no_referral" else 0
        task = profile.task if profile else _task(name, visit)
        lines.append(TaskLine(task, outcome, profile, months_after(visit.day, months) if months else ""))
    return sorted(lines, key=lambda line: (line.outcome.decision != "refer", line.task.title))


def recorded_lines(register: Register, visit: Visit) -> list[TaskLine]:
    """With what readers and tests have found since, which takes the place of a routine recall."""
    tests, lines = confirmations.of_visit(register, visit.id), []
    for line in task_lines(visit):
        task = line.task
        found = findings.most_serious(findings.of_image(register, file.digest, task.name) for file in visit.files)
        abnormal = found.finding if found.finding in (*task.referable, findings.SOMETHING_ELSE) else ""
        confirmed = confirmations.overall(test for test in tests if test.task == task.name) == "positive"
        recall = "" if abnormal or confirmed else line.recall
        lines.append(replace(line, recall=recall, abnormal=abnormal, confirmed=confirmed))
    return lines


def profile_labelled(label: str) -> Profile | None:
    try:
        return _stored(label)
    except ScreeningError:
        return None


@lru_cache(32)
def _stored(label: str) -> Profile:
    if (profile := store.load(label.partition("@")[0])).label != label:
        raise ScreeningError(label)
    return profile


def _task(name: str, visit: Visit) -> Task:
    try:
        return store.task(name)
    except ScreeningError:
        return Task(name=name, title=name, kind=visit.kind, classes=("normal", "abnormal"), referable=("abnormal",))


def person_name(stated: str) -> str:
    """DICOM writes `Family^Given`, and other scripts after `=`."""
    return " ".join(re.split(r"[\^=\s]+", stated)).strip()


def barcode(patient_id: str) -> Markup:
    """Code 128 as SVG. Blank for an ID with letters that it cannot hold."""
    from barcode import Code128

    if not (patient_id.isascii() and patient_id.isprintable()):
        return Markup()
    modules, margin = Code128(patient_id).build()[0], 10
    bars = "".join(f"M{bar.start() + margin} 0h{len(bar[0])}v1h-{len(bar[0])}z" for bar in re.finditer("1+", modules))
    width = len(modules) + 2 * margin
    return Markup(
        f'<svg class="barcode" viewBox="0 0 {width} 1" preserveAspectRatio="none" style="width: {width * 0.33:.1f}mm" '
        f'shape-rendering="crispEdges"><path d="{bars}"/></svg>'
    )
