"""A visit as either panel draws it."""

from dataclasses import dataclass

from screening import settings
from screening.app.clinic.desk import EXAMPLES, Action
from screening.core import names, rule
from screening.core.visits import Visit, VisitFile
from screening.pipeline.eligibility import OVERRULABLE
from screening.register import Register, confirmations, findings, visits, worklist
from screening.reports import render
from screening.reports.visit import TaskLine, barcode, person_name, recorded_lines
from screening.tasks import Task

_PARTS = ("visit", "viewer", "slip")


@dataclass(frozen=True)
class Pane:
    visit: Visit
    file: VisitFile
    task: Task | None  # whose heat map lies over it


def exists(action: Action) -> bool:
    return bool(action.register.query("SELECT 1 FROM visits WHERE id = ?", (action.state.visit,)))


def revision(register: Register, visit_id: int) -> str:
    """It changes whenever the visit does, in any page or process."""
    counts = (f"(SELECT count(*) FROM {table} WHERE visit = :id)" for table in ("files", "decisions", "history"))
    return str(tuple(register.query(f"SELECT {', '.join(counts)}", {"id": visit_id})[0]))


def visit_parts(action: Action, *, on_screen: bool) -> dict[str, str]:
    state, register = action.state, action.register
    drawn = {"notice": render("clinic/notice.html", action=action)}
    if not state.visit:
        return drawn | dict.fromkeys(_PARTS, "")
    visit = action.visit
    lines = recorded_lines(register, visit)
    pictured = [file for file in visit.files if file.digest and action.scan_of(file)]
    selected = next((file for file in visit.files if file.id == state.file), _most_pressing(visit.files))
    state.file = selected.id if selected else 0
    is_recorded = register is action.desk.register
    values = {
        "visit": visit,
        "name": person_name(visit.name),
        "state": state,
        "on_screen": on_screen,
        "is_example": state.book == EXAMPLES,
        "is_recorded": is_recorded,
        "lines": lines,
        "overall": rule.overall(line.outcome for line in lines),
        "urgent": any(line.outcome.urgent for line in lines),
        "audited": register.query("SELECT audited FROM visits WHERE id = ?", (visit.id,))[0][0] and is_recorded,
        "site": settings.load(),
        "selected": selected,
        "pictured": [file.id for file in pictured],
        "panes": _panes(action, visit, pictured, selected, lines),
        "overrulable": OVERRULABLE,
        "named": names.people_in([file.name for file in visit.files]),
        "also_of": [
            other for file in visit.files for other in worklist.others_with(register, file.digest, visit.person)
        ],
        "earlier": [row for row in worklist.of_person(register, visit.person) if row["id"] != visit.id and is_recorded],
        "finding": lambda file, task: findings.of_image(register, file.digest, task.name),
        "finding_choices": findings.choices,
        "confirmed": confirmations.of_visit(register, visit.id),
        "outcome_choices": confirmations.CHOICES,
        "history": visits.history(register, visit.id),
        "barcode": barcode(visit.person),
    }
    return drawn | {part: render(f"clinic/{part}.html", **values) for part in _PARTS}


def _most_pressing(files: tuple[VisitFile, ...] | list[VisitFile]) -> VisitFile | None:
    """A referred image, else an assessed one, with the highest score."""

    def rank(file: VisitFile) -> tuple[bool, float]:
        results = file.results.values()
        return any(r.decision == "refer" for r in results), max((r.probability or -1 for r in results), default=-1)

    return max(files, key=rank, default=None)


def _panes(
    action: Action, visit: Visit, pictured: list[VisitFile], selected: VisitFile | None, lines: list[TaskLine]
) -> list[Pane]:
    """The selected image, beside the same eye or film of an earlier visit, or else beside the other eye."""
    if not selected or selected not in pictured:
        return []

    def pane(of: Visit, file: VisitFile) -> Pane:
        assessed = [line.task for line in lines if (result := file.results.get(line.task.name)) and not result.cause]
        return Pane(of, file, min(assessed, key=lambda task: task.name != action.state.heat, default=None))

    if action.state.beside in [row["id"] for row in worklist.of_person(action.register, visit.person)]:
        earlier = visits.load(action.register, action.state.beside)
        kept = [file for file in earlier.files if action.scan_of(file)]
        if other := _most_pressing([file for file in kept if file.side == selected.side] or kept):
            return [pane(visit, selected), pane(earlier, other)]
    if visit.kind == "fundus" and (other := _most_pressing([file for file in pictured if file.side != selected.side])):
        pair = sorted((selected, other), key=lambda file: (file.side != "right", file.id))
        return [pane(visit, file) for file in pair]
    return [pane(visit, selected)]
