"""A visit: one person's images of one kind on one day."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from screening.core import names
from screening.core.errors import ScreeningError
from screening.core.header import Header, Side
from screening.core.language import _
from screening.core.records import Kind
from screening.core.results import WORDS, Decision, Result


@dataclass(frozen=True, kw_only=True)
class VisitFile:
    name: str
    digest: str = ""  # blank if the file could not be opened
    header: Header = field(default_factory=Header)
    results: Mapping[str, Result]  # by task
    source: str = ""  # where it lay, if it came from a folder
    stated_side: Side = ""  # by a table, or by the place where it was dropped
    undated: bool = False  # it joined a dated visit without a day of its own, so it cannot clear that visit

    # What the operator has recorded
    chosen_side: Side = ""
    dismissed: bool = False  # this unreadable file is no image of the person
    vouched_for: bool = False  # it is this person's, whatever ID its header has
    overruled: bool = False  # its header's modality, body part or view is wrong

    id: int = 0  # in the register

    @property
    def decision(self) -> Decision:
        """The most pressing of its results."""
        return min((result.decision for result in self.results.values()), key=list(WORDS).index, default="skipped")

    @property
    def is_clutter(self) -> bool:
        return self.decision == "skipped"

    @property
    def was_assessed(self) -> bool:
        return any(result.probability is not None for result in self.results.values())

    @property
    def is_unread(self) -> bool:
        return not self.was_assessed and any(result.blocks for result in self.results.values())

    @property
    def side(self) -> Side:
        """Unknown when nothing says it, or when the sources disagree, until the operator chooses."""
        if self.chosen_side:
            return self.chosen_side
        seen = [result.side for result in self.results.values()]
        said = {side for side in (self.stated_side, self.header.side, names.side_in(self.name), *seen) if side}
        return said.pop() if len(said) == 1 else ""


@dataclass(frozen=True, kw_only=True)
class Visit:
    person: str  # the patient ID
    kind: Kind
    day: str = ""  # an ISO date; blank if it is unknown
    files: tuple[VisitFile, ...] = ()
    anonymous: bool = False  # nothing says whose it is, so `person` is only its file's name
    only_eye: Side = ""  # for a person who has one eye
    name: str = ""
    birth_date: str = ""
    sex: str = ""
    age: float | None = None

    id: int = 0  # in the register

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(task for file in self.files for task in file.results))

    def file(self, file_id: int) -> VisitFile:
        for file in self.files:
            if file.id == file_id:
                return file
        raise ScreeningError(_("This file is no longer in the visit."))

    def with_details_of(self, header: Header) -> "Visit":
        """What a header says fills what is still blank."""
        return replace(
            self,
            name=self.name or header.patient_name,
            birth_date=self.birth_date or header.birth_date,
            sex=self.sex or header.sex,
            age=(header.age or None) if self.age is None else self.age,  # anonymisers write an age of 0
        )
