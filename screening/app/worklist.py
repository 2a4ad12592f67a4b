"""A batch as a list to work through. The page gets one screenful, however long the list is."""

from collections import Counter
from dataclasses import dataclass, field

from screening import reports
from screening.batch import findings
from screening.batch.run import Batch
from screening.core.results import WORDS, Result

_PAGE = 50


@dataclass
class Worklist:
    batch: Batch
    tasks: list[str]
    model: str
    decision: str = ""
    sort: str = "Decision"
    reverse: bool = False
    page: int = 0
    selected: int | None = None
    rows: list[dict] = field(init=False)

    def __post_init__(self) -> None:
        found = {task: findings.current(self.batch.folder, task) for task in self.tasks}
        people = {(i.result.task, i.result.file): person for person in self.batch.people for i in person.images}
        self.rows = []
        for result in self.batch.results:
            person = people.get((result.task, result.file))
            self.rows.append(
                {
                    "result": result,
                    "person": person,
                    "File": result.file,
                    "Task": result.task,
                    "Person": f"{person.person}: {WORDS[person.decision].lower()}" if person else "",
                    "Finding": found[result.task].get(result.file, {}).get("finding", ""),
                }
            )

    def act(self, action: str, value: str) -> None:
        if action == "select":
            self.selected = int(value)
        elif action == "page":
            self.page += int(value)
        elif action == "sort":
            self.sort, self.reverse, self.page = value, self.sort == value and not self.reverse, 0
        else:
            self.decision, self.page = value, 0

    def record(self, finding: str) -> None:
        row = self.rows[self.selected or 0]
        result: Result = row["result"]
        findings.record(
            self.batch.folder, result.task, result.file, finding, row["person"].person if row["person"] else ""
        )
        row["Finding"] = finding

    def _key(self, numbered: tuple[int, dict]) -> object:
        result = numbered[1]["result"]
        if self.sort == "Probability":
            return -1 if result.probability is None else result.probability
        return result.urgency if self.sort == "Decision" else numbered[1][self.sort].casefold()

    def html(self) -> str:
        shown = [(index, row) for index, row in enumerate(self.rows) if self.decision in ("", row["result"].decision)]
        shown.sort(key=self._key, reverse=self.reverse)  # type: ignore[arg-type]
        last = max(len(shown) - 1, 0) // _PAGE
        self.page = min(max(self.page, 0), last)
        optional = ["Task"] * (len(self.tasks) > 1) + ["Person"] * bool(self.batch.people)
        return reports.render(
            "worklist.html",
            view=self,
            rows=shown[self.page * _PAGE :][:_PAGE],
            pages=last + 1,
            columns=["File", "Decision", "Probability", *optional, "Finding"],
            counts=Counter(result.decision for result in self.batch.results),
            warnings=list(filter(None, map(self.batch.shift_warning, self.tasks))),
        )
