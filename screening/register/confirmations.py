"""Confirmed results: what a laboratory or a specialist found after a visit. Each test is kept; any positive counts."""

from collections.abc import Iterable, Mapping
from datetime import date
from sqlite3 import Row
from typing import NamedTuple

from screening.core import outcomes
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.register import visits, vocabulary
from screening.register.database import Register, now
from screening.register.vocabulary import Meaning, Vocabulary

CHOICES = ("positive", "negative", "invalid", "pending")  # to offer; a laboratory's own words may be typed too
LONGEST_WORDS = 200
_WEIGHT = ("unrelated", "pending", "invalid", "negative", "positive")


class Confirmation(NamedTuple):
    visit: int
    task: str
    meaning: Meaning
    words: str  # as the laboratory wrote it
    day: str = ""
    specimen: str = ""
    source: str = ""  # the table that it came from; blank if it was typed
    operator: str = ""
    at: str = ""
    id: int = 0

    @classmethod
    def of_row(cls, row: Row) -> "Confirmation":
        meaning: Meaning = row["outcome"] or ("invalid" if row["invalid"] else "pending")
        return cls(meaning=meaning, **{name: row[name] for name in cls._fields if name != "meaning"})

    @property
    def valid(self) -> bool:
        return self.meaning in ("positive", "negative")


def of_visit(register: Register, visit_id: int) -> list[Confirmation]:
    """Every test that stands, for all tasks, the oldest first."""
    rows = register.query("SELECT * FROM confirmations WHERE visit = ? AND current ORDER BY day, id", (visit_id,))
    return [Confirmation.of_row(row) for row in rows]


def overall(tests: Iterable[Confirmation]) -> str:
    """Of one task's tests: positive if any is, else negative, invalid or pending. Blank if there is none."""
    return max((test.meaning for test in tests), key=_WEIGHT.index, default="")


def record(register: Register, visit_id: int, task: str, words: str, day: str = "", operator: str = "") -> None:
    """A typed result. It replaces one that was typed with the same day, which blank words withdraw."""
    words, day = " ".join(words.split()), day.strip()
    with register.writing():
        visit = visits.load(register, visit_id)
        if task not in visit.tasks:
            raise ScreeningError(_("This visit was not screened for that task."))
        meaning = Vocabulary(register, task).meaning(words)
        if meaning is None or meaning == "unrelated" or len(words) > LONGEST_WORDS:
            problem = _("It is not known what '{words}' means. Choose one of the results offered.")
            raise ScreeningError(problem.format(words=words[:60]))
        day = day and _checked_day(day)
        for old in of_visit(register, visit_id):
            if (old.task, old.day, old.source) == (task, day, ""):
                if (old.words, old.meaning) == (words, meaning):
                    return
                withdraw(register, visit_id, old.id, operator)
        if words:
            add(register, [Confirmation(visit_id, task, meaning, words, day, operator=operator)])


def _checked_day(text: str) -> str:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise ScreeningError(_("Write the result's date year first, such as 2027-01-31.")) from None
    if day > date.today():
        raise ScreeningError(_("The result's date is in the future."))
    return day.isoformat()


def add(register: Register, tests: Iterable[Confirmation]) -> None:
    at = now()
    rows = (
        test._asdict() | {"at": at, "outcome": test.meaning if test.valid else "", "invalid": test.meaning == "invalid"}
        for test in tests
    )
    with register.writing() as connection:
        connection.executemany(
            "INSERT INTO confirmations (visit, task, at, outcome, invalid, words, day, specimen, source, operator) "
            "VALUES (:visit, :task, :at, :outcome, :invalid, :words, :day, :specimen, :source, :operator)",
            rows,
        )


def withdraw(register: Register, visit_id: int, confirmation_id: int, operator: str = "") -> None:
    """It no longer counts, and importing its table again does not bring it back."""
    with register.writing():
        for test in of_visit(register, visit_id):
            if test.id == confirmation_id:
                register.update("confirmations", test.id, {"current": False})
                visits.log(register, visit_id, operator, "result_withdrawn", task=test.task, words=test.words)


def take_back_imported(register: Register, visit_id: int, operator: str) -> None:
    """They came under an ID that has proved not to be this person's. A later import gives them to its owner."""
    with register.writing() as connection:
        for test in of_visit(register, visit_id):
            if test.source:
                withdraw(register, visit_id, test.id, operator)
        connection.execute("DELETE FROM confirmations WHERE visit = ? AND source != ''", (visit_id,))


def explain(register: Register, task: str, explained: Mapping[str, str], operator: str = "") -> int:
    """Remember what words mean. Returns how many results, recorded under another meaning, have changed with them."""
    meanings = vocabulary.checked(explained)
    with register.writing() as connection:
        connection.executemany(
            "INSERT OR REPLACE INTO result_words VALUES (?, ?, ?)", [(task, *pair) for pair in meanings.items()]
        )
        changed = []
        for (words,) in register.query("SELECT DISTINCT words FROM confirmations WHERE task = ?", (task,)):
            if meaning := meanings.get(outcomes.word(words)):
                query = "SELECT * FROM confirmations WHERE task = ? AND words = ? AND current"
                tests = map(Confirmation.of_row, register.query(query, (task, words)))
                changed += [test._replace(meaning=meaning) for test in tests if test.meaning != meaning]
        for test in changed:
            withdraw(register, test.visit, test.id, operator)
        add(register, [test for test in changed if test.meaning != "unrelated"])
    return len(changed)
