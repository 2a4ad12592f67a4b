"""Adding images to the visit on the Screen panel."""

import io
from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path

from PIL import Image, ImageOps

from screening.app.clinic import changes, opening
from screening.app.clinic.desk import EXAMPLES, Action
from screening.core import rule
from screening.core.errors import CannotAssess, ScreeningError, shown
from screening.core.header import Header
from screening.core.language import _
from screening.core.reasons import Code
from screening.core.records import Kind
from screening.core.results import WORDS
from screening.core.visits import Visit
from screening.intake import upload
from screening.pipeline.scan import Scan
from screening.register import corrections, visits
from screening.reports.visit import person_name

MOST_FILES = 16
_EXAMPLES = Path(__file__).parent.parent / "examples"


def add(action: Action) -> None:
    if action.state.book == EXAMPLES:
        opening.next_person(action)
        action.state.tasks = action.state.chosen
    scans = _unpacked(action)
    person, vouched_for = action.visit if action.state.visit else opening.typed_person(action), False
    for header in upload.patients(scans):
        if person.anonymous:
            person = replace(person, person=header.patient_id, anonymous=False)
        if not _is_theirs(action, person, header):
            person, vouched_for = _ask_whose(action, person, header)
    add_to(action, person, scans, vouched_for=vouched_for)


def _unpacked(action: Action) -> list[Scan]:
    """What cannot be taken may still be an image of the open visit's person, so it stands there as unread."""
    scans = list(islice((member for scan in action.scans for member in scan.members()), MOST_FILES + 1))
    if len(scans) > MOST_FILES:
        scans = [Scan.failed(scans[0].name, CannotAssess(Code.TOO_MANY_FILES, most=MOST_FILES))]
    elif len(upload.patients(scans)) > 1:
        scans = [Scan.failed(scans[0].name, CannotAssess(Code.SEVERAL_PATIENTS))]
    if (failure := scans[0].failure) and all(scan.failure for scan in scans) and not action.state.visit:
        raise ScreeningError(_("{file}: {why}").format(file=scans[0].name, why=shown(failure)))
    return scans


def _is_theirs(action: Action, person: Visit, header: Header) -> bool:
    """The header must agree with the open visit, and with the one that its file would join."""
    joined = visits.find(action.register, person.person, person.kind, header.day or date.today().isoformat())
    return all(upload.is_theirs(visit, header) for visit in (person, *visits.load_all(action.register, [joined or 0])))


def _ask_whose(action: Action, person: Visit, header: Header) -> tuple[Visit, bool]:
    """The visit that the files go to, and whether the operator vouches for them against their header."""
    other = Visit(person=header.patient_id, kind=person.kind)
    if not _is_theirs(action, other, header):  # one ID for two people
        other, answers = replace(other, anonymous=True), {"next": _("Start a visit under a new number")}
    else:
        answers = {"next": _("Start a visit for {id}").format(id=other.person)}
        if person.id and not any(file.header.patient_id for file in person.files):
            answers["correct"] = _("Change this visit's ID to {id}").format(id=other.person)
    answers["vouch"] = _("The file is wrong: it is of {id}").format(id=person.person)
    named = ", ".join(filter(None, (header.patient_id, person_name(header.patient_name), header.birth_date)))
    question = _("This file names another patient: {other}. The visit is of {id}. Nothing has been added yet.")
    answer = action.ask(question.format(other=named, id=person.person), answers)
    if answer == "next":
        opening.next_person(action)
        return other, False
    if answer == "correct":
        opening.switch_to(action, corrections.correct_id(action.register, person.id, other.person, action.operator).id)
        return action.visit, False
    return person, True


def add_to(action: Action, person: Visit, scans: list[Scan], *, vouched_for: bool = False) -> None:
    """`person` is the open visit, or one to begin."""
    screeners = action.screeners(action.state.tasks)
    if not person.id:
        opening.begin(action, person)
    before, side = action.visit, changes.side_given(action)
    recorded = upload.add(action.register, before, scans, screeners, side=side, vouched_for=vouched_for)
    if not recorded:
        action.notice = _("{file} is not an image, and was left out.").format(file=scans[0].name)
        return
    if not before.files or recorded[-1].day > before.day:
        opening.switch_to(action, recorded[-1].id)
    for scan in scans:
        action.desk.remember(scan)
    tasks = action.visit.tasks
    if any(len(file.results) < len(tasks) for file in action.visit.files):
        changes.score_again(action, action.screeners(tasks), upload.if_missing)
    _tell(action, before, recorded)


def _tell(action: Action, before: Visit, recorded: list[Visit]) -> None:
    """Show the newest file, and say what the operator may not expect."""
    visit, held = action.visit, [file.id for file in before.files]
    new = [file for file in visit.files if file.id not in held]
    if new and held:
        action.state.file = new[-1].id
    if elsewhere := [other for other in recorded if other.id != visit.id]:
        decision = _(WORDS[rule.overall(rule.outcomes(elsewhere[-1]).values())])
        notice = _("Images of {day} belong to this person's visit of that day: {decision}.")
        action.notice = notice.format(day=elsewhere[-1].day, decision=decision)
    elif not new:
        action.notice = _("This visit already has that image.")
    elif not held and visit.day != date.today().isoformat():
        action.notice = _("These images were taken on {day}, not today.").format(day=visit.day)
    elif _lacks_nothing(before) and not all(file.header.patient_id for file in new):
        action.added = [file.id for file in new]


def _lacks_nothing(visit: Visit) -> bool:
    """Whether there was no reason to add an image."""
    sides = [file.side for file in visit.files if file.was_assessed]
    if not sides or any(outcome.decision == "cannot_assess" for outcome in rule.outcomes(visit).values()):
        return False
    return visit.kind == "chest" or bool(visit.only_eye) or ("left" in sides and "right" in sides)


def move_on(action: Action) -> None:
    """The last files were the next person's, and Next person had not been pressed."""
    visit = action.visit
    files = [visit.file(int(file_id)) for file_id in action["files"].split()]
    scans = [scan for file in files if (scan := action.scan_of(file))]
    for file in files:
        corrections.change_file(action.register, visit.id, file.id, action.operator, removed=True)
    opening.next_person(action)
    if scans:
        add_to(action, Visit(person="", anonymous=True, kind=visit.kind), scans)


def example(action: Action) -> None:
    kind: Kind = "chest" if action["kind"] == "chest" else "fundus"
    if kind != opening.chosen_kind(action):
        action.state.tasks = ["tuberculosis" if kind == "chest" else "diabetic-retinopathy"]
    path = _EXAMPLES / ("example-film.jpg" if kind == "chest" else "example-eye.jpg")
    scans = [Scan.of(path, path.name)]
    if kind == "fundus":
        ImageOps.mirror(Image.open(path)).save(mirrored := io.BytesIO(), "PNG")
        scans.append(Scan.of(mirrored.getvalue(), "mirrored.png"))
    opening.next_person(action)
    action.state.book = EXAMPLES
    add_to(action, Visit(person="", anonymous=True, kind=kind, age=45), scans)
