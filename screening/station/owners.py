"""The visit of a file that arrives alone. It is grouped with what came before, as a batch of them all would be."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from screening.core.header import Header
from screening.core.records import Kind
from screening.core.visits import Visit, VisitFile
from screening.intake.people import Grouping
from screening.register import Register, arrivals


class Owner:
    def __init__(self, register: Register, name: str, header: Header, *, how: str, folder: Path | None) -> None:
        """A file whose name or folder does not say whose it is goes by its header."""
        self._register, self._folder, self._name = register, folder, name
        self._grouping = Grouping(how, folder or Path(), [name])
        self.stated = self._grouping.owner(name, header).person  # whatever else has arrived
        if not self.stated:
            self._grouping, self.stated = Grouping("dicom", Path(), [name]), header.patient_id
        elif how == "name" and folder:  # a namesake in another sub-folder is somebody else
            self._grouping = Grouping(how, folder, [name, *arrivals.names_under(register, self.stated, folder)])
        found = self._grouping.owner(name, header)
        self._person = found.person
        self.age = arrivals.age_of(register, found.person, found.day or date.today().isoformat())

    def visit(self, file: VisitFile, kind: Kind, written: date) -> Visit:
        """With this file alone in it. If nothing gives the day, it is that on which the file was written."""
        together = self._grouping.visits([*self._neighbours(file, kind), file], kind, lambda name, why: {})
        visit = next(visit for visit in together if any(_is_new(one, file) for one in visit.files))
        visit = replace(visit, files=tuple(one for one in visit.files if _is_new(one, file)))
        held = file.digest and self._register.query("SELECT 1 FROM files WHERE digest = ?", (file.digest,))
        if not visit.day and written < date.today() and not held:
            return replace(visit, day=written.isoformat())
        return visit

    def _neighbours(self, file: VisitFile, kind: Kind) -> list[VisitFile]:
        """An undated file counts towards the person's latest visit, and a damaged one towards its folder's patient."""
        if self._person:
            return arrivals.todays_of_person(self._register, self._person, kind)
        if self._folder and "/" in self._name and any(result.blocks for result in file.results.values()):
            return arrivals.within(self._register, Path(file.source).parent, kind)
        return []


def _is_new(one: VisitFile, file: VisitFile) -> bool:
    return not one.id and one.name == file.name
