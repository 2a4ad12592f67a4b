"""Recording a table's results. Neither the order of rows nor importing a row again changes what a visit counts as."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from screening.core import outcomes
from screening.intake.confirmed.matching import Candidate, Limits, Matcher, Problem, Unmatched
from screening.intake.confirmed.table import Entry, ResultTable
from screening.register import Register, confirmations
from screening.register.confirmations import Confirmation
from screening.register.vocabulary import Meaning, Vocabulary
from screening.tables.reading import plain, whole_number
from screening.tables.writing import writing

LISTED_COLUMNS = ("place", "person", "date", "result", "meaning", "problem")


@dataclass(frozen=True, kw_only=True)
class Options:
    limits: Limits = field(default_factory=Limits)
    meanings: Mapping[str, str] = field(default_factory=dict)  # of words, to be remembered
    corrections: bool = False  # the table's results replace earlier ones of the same specimen or day
    operator: str = ""


class Listed(NamedTuple):
    """A row that somebody must see to."""

    entry: Entry
    meaning: str  # blank if it is not known
    problem: Problem
    sentence: str
    visit: int  # one of the person's, if they were found; else 0


@dataclass
class Summary:
    table: ResultTable
    new: list[Confirmation] = field(default_factory=list)
    replaced: list[Confirmation] = field(default_factory=list)
    held: int = 0  # rows that the register has already
    withdrawn: int = 0  # rows that it had, and that were withdrawn or replaced
    blank: int = 0
    unrelated: int = 0
    changed_by_meanings: int = 0
    unmatched: list[Listed] = field(default_factory=list)
    conflicts: list[Listed] = field(default_factory=list)
    read_as: Counter[tuple[str, str]] = field(default_factory=Counter)  # rows, by words and meaning
    unknown: Counter[str] = field(default_factory=Counter)  # rows, by words

    @property
    def counts(self) -> Counter[str]:
        return Counter(test.meaning for test in self.new)

    @property
    def listed(self) -> list[Listed]:
        """Positive results first: a sick person may be waiting."""
        return sorted(self.unmatched + self.conflicts, key=lambda row: (row.meaning != "positive", bool(row.meaning)))


def preview(register: Register, task: str, table: ResultTable, options: Options) -> Summary:
    """What `record` would do."""
    with register.reading():
        return _Plan(register, task, table, options).summary


def record(register: Register, task: str, table: ResultTable, options: Options) -> Summary:
    """All of it or nothing."""
    with register.writing():
        changed = confirmations.explain(register, task, options.meanings, options.operator)
        summary = _Plan(register, task, table, options).summary
        summary.changed_by_meanings = changed
        for test in summary.replaced:
            confirmations.withdraw(register, test.visit, test.id, options.operator)
        confirmations.add(register, summary.new)
    return summary


def write_listed(summary: Summary, out: Path) -> None:
    with writing(out, LISTED_COLUMNS) as write:
        for entry, meaning, _problem, sentence, _visit in summary.listed:
            cells = (entry.place, entry.person, entry.written_day, entry.words, meaning, sentence)
            write(dict(zip(LISTED_COLUMNS, cells, strict=True)))


class _Plan:
    def __init__(self, register: Register, task: str, table: ResultTable, options: Options) -> None:
        self.summary = Summary(table)
        self._task, self._options = task, options
        self._matcher = Matcher(register, task, options.limits)
        vocabulary = Vocabulary(register, task, options.meanings)
        vocabulary.check_heading(table.columns["result"])
        self._word = cache(outcomes.word)
        numbers = [word for entry in table.entries if (word := self._word(entry.words)).lstrip("-").isdecimal()]
        coded = any(number not in ("0", "1") for number in numbers)
        self._meaning = cache(lambda words: vocabulary.meaning(words, coded=coded))
        self._is_own_test = cache(vocabulary.is_own_test)

        self._standing: dict[int, list[Confirmation]] = defaultdict(list)  # by visit
        self._withdrawn: dict[int, list[Confirmation]] = defaultdict(list)
        for row in register.query("SELECT * FROM confirmations WHERE task = ?", (task,)):
            (self._standing if row["current"] else self._withdrawn)[row["visit"]].append(Confirmation.of_row(row))
        self._rows: list[tuple[Entry, Confirmation]] = []  # that have a visit
        for entry in table.entries:
            self._read(entry)
        if options.corrections:
            self._replace_corrected()
        self._list_conflicts()

    def _read(self, entry: Entry) -> None:
        if not entry.words:
            self.summary.blank += 1
            return
        # Another test's `DETECTED` means nothing until the user has said so, together with that test's name.
        words = (
            entry.words if not entry.test or self._is_own_test(entry.test) else f"{entry.words} (test: {entry.test})"
        )
        meaning = self._meaning(words)
        visits = []
        try:
            if not meaning:
                self.summary.unknown[words] += 1
                raise Unmatched(Problem.UNKNOWN_WORDS, words=words)
            self.summary.read_as[words, meaning] += 1
            if meaning == "unrelated":
                self.summary.unrelated += 1
            else:
                visits = self._matcher.visits_of(entry)
                self._file(entry, words, meaning, visits)
        except Unmatched as why:
            latest = visits[-1].id if visits else 0
            self.summary.unmatched.append(Listed(entry, meaning or "", why.problem, str(why), latest))

    def _file(self, entry: Entry, words: str, meaning: Meaning, visits: list[Candidate]) -> None:
        source, operator = self.summary.table.name, self._options.operator
        test = Confirmation(0, self._task, meaning, words, entry.day, entry.specimen, source, operator)
        standing = [old for visit in visits for old in self._standing[visit.id]]
        # A row stays where it went, even if another visit has been recorded since. Without a date, though,
        # it cannot be told from the same words for a later visit.
        if entry.day or not (entry.written_day or visits[1:]):
            if held := self._repeated(test, standing):
                self.summary.held += 1
                self._rows.append((entry, held))
                return
            withdrawn = [old for visit in visits for old in self._withdrawn[visit.id]]
            if self._repeated(test, withdrawn) and not self._options.corrections:
                self.summary.withdrawn += 1
                return
        try:
            test = test._replace(visit=self._matcher.choose(entry, visits).id)
        except Unmatched:
            if not any(
                entry.day and (old.source, old.day, old.meaning) == ("", entry.day, meaning) for old in standing
            ):
                raise
            self.summary.held += 1  # it was listed before, and somebody has typed it in
            return
        self.summary.new.append(test)
        self._standing[test.visit].append(test)
        self._rows.append((entry, test))

    def _repeated(self, new: Confirmation, tests: list[Confirmation]) -> Confirmation | None:
        for old in tests:
            same_words = self._word(old.words) == self._word(new.words)
            if old.source and same_words and old.day == new.day and not _other_specimens(old, new):
                return old
        return None

    def _replace_corrected(self) -> None:
        """What the table itself says is never replaced, so two of its rows that disagree stay a conflict."""
        in_table = {test for _, test in self._rows}
        for _, test in self._rows:
            for old in list(self._standing[test.visit]):
                if old not in in_table and _contradict(old, test):
                    self.summary.replaced.append(old)
                    self._standing[test.visit].remove(old)

    def _list_conflicts(self) -> None:
        for entry, test in self._rows:
            if any(_contradict(old, test) for old in self._standing[test.visit]):
                problem = Problem.CONFLICT
                self.summary.conflicts.append(Listed(entry, test.meaning, problem, str(Unmatched(problem)), test.visit))


def _other_specimens(one: Confirmation, other: Confirmation) -> bool:
    """A spreadsheet may have dropped the zeros of a specimen's number between two exports."""
    if not (one.specimen and other.specimen):
        return False
    first, second = (whole_number(test.specimen) or plain(test.specimen) for test in (one, other))
    return first != second


def _contradict(one: Confirmation, other: Confirmation) -> bool:
    """One positive and one negative specimen do not: they make a positive visit."""
    if not (one.valid and other.valid) or one.meaning == other.meaning or _other_specimens(one, other):
        return False
    return bool(one.specimen and other.specimen) or not (one.day and other.day) or one.day == other.day
