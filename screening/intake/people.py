"""The one place that says whose an image is, and which visit it belongs to."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from screening.core import names
from screening.core.errors import ScreeningError
from screening.core.header import Header
from screening.core.language import _
from screening.core.reasons import Code, Reason
from screening.core.records import Kind
from screening.core.results import Result
from screening.core.visits import Visit, VisitFile
from screening.intake.listing import Listing, Owner, read_listing
from screening.tables.dates import parse_dates
from screening.tables.matching import Files

Unassessed = Callable[[str, Reason], dict[str, Result]]  # each task's result for a file that is not there
_DAY_FOLDER = re.compile(r"20\d\d[-_.]?\d\d[-_.]?\d\d|\d\d?[-_.]\d\d?[-_.]20\d\d")
_SYSTEM_FOLDER = re.compile(r"[.$].*|__MACOSX|System Volume Information|lost\+found")


class Grouping:
    """By `dicom` patient ID, by sub-`folder`, by the start of each file's `name`, or by a table.

    With a blank `how`, each file stands alone.
    """

    def __init__(self, how: str | Path, folder: Path, paths: Sequence[str]) -> None:
        """`paths` are those of the folder's files and, ending in `/`, of its empty sub-folders."""
        self.how = str(how) if str(how) in ("", "dicom", "folder", "name") else "table"
        self._paths, files = paths, [path for path in paths if not path.endswith("/")]
        self._listing = read_listing(Path(how), Files(folder, files)) if self.how == "table" else Listing()
        self._by_day = self.how == "folder" and _sorted_by_day(self._paths)
        self._namesakes = _namesakes(files) if self.how == "name" else set()
        self.notices = [self._listing.notice] if self._listing.notice else []
        self._days = self._read_days(paths if self.how else [])

    def owner(self, name: str, header: Header) -> Owner:
        listed = self._listed(name) or Owner()
        day = header.day or listed.day or self._day_in_path(name, self._person(name, header))
        return replace(listed, person=listed.person or self._person(name, header), day=day)

    def visits(self, files: Sequence[VisitFile], kind: Kind, unassessed: Unassessed) -> list[Visit]:
        """A file that belongs to nobody stands alone, under its own name."""
        by_person: dict[str, list[tuple[VisitFile, Owner]]] = {person: [] for person in self._expected(files)}
        spellings = {person.casefold(): person for person in by_person}
        alone, neighbours = [], _patients_by_folder(files)
        for file, owner in self._owned(files, unassessed):
            person = owner.person
            if self.how == "dicom" and not person and file.is_unread:
                person = _only(neighbours[_folder_of(file.name)])  # too damaged to say whose it is
            if person:
                by_person.setdefault(spellings.setdefault(person.casefold(), person), []).append((file, owner))
            else:
                alone += [replace(visit, anonymous=True) for visit in by_day(file.name, kind, [(file, owner)])]
        found = []
        for person, own in by_person.items():
            nothing = VisitFile(name="", results=unassessed("", Reason(Code.NO_IMAGE)))
            found += by_day(person, kind, own or [(nothing, Owner())])
        return found + alone

    def _owned(self, files: Iterable[VisitFile], unassessed: Unassessed) -> Iterable[tuple[VisitFile, Owner]]:
        """Clutter counts for nothing, unless a table lists it as somebody's image."""
        for file in files:
            owner = self.owner(file.name, file.header)
            if not file.is_clutter:
                yield replace(file, stated_side=owner.side, vouched_for=bool(self._listed(file.name))), owner
            elif file.name in self._listing.owners:
                yield replace(file, results=unassessed(file.name, Reason(Code.LISTED_BUT_NO_IMAGE))), owner
        for name, owner, code in self._listing.missing:
            yield VisitFile(name=name, results=unassessed(name, Reason(code)), source=name), owner

    def _listed(self, name: str) -> Owner | None:
        """What a table says of an archive holds for its members."""
        places = (name, *map(str, PurePosixPath(name).parents)) if self._listing.owners else ()
        return next((self._listing.owners[place] for place in places if place in self._listing.owners), None)

    def _person(self, name: str, header: Header) -> str:
        if self.how == "dicom":
            return header.patient_id
        if self.how == "folder":
            folders = name.split("/")[int(self._by_day) : -1]
            return folders[0].removesuffix(".zip") if folders else ""
        if self.how == "name" and (person := names.person_in(name)):
            return f"{_place_of(name)}/{person}".lstrip("/") if person.casefold() in self._namesakes else person
        return ""

    def _read_days(self, paths: Sequence[str]) -> dict[str, str]:
        """Of dates in names that end with their year."""
        places = {text.replace("_", "-"): path for path in paths for text in names.YEAR_LAST.findall(path)}
        try:
            return parse_dates(places)
        except ScreeningError:
            self.notices.append(
                _("Dates in names, such as {file}, were read with the day first.").format(file=min(places))
            )
            return parse_dates(places, "day-first")

    def _day_in_path(self, name: str, person: str) -> str:
        """From the file's name, or else from the nearest folder. An ID is no date, even if it looks like one."""
        for part in reversed(name.split("/")):
            text = part.replace(person, "", 1) if names.day_in(person) else part
            year_last = [self._days.get(found.replace("_", "-"), "") for found in names.YEAR_LAST.findall(text)]
            if day := max(year_last, default="") or names.day_in(text):
                return day
        return ""

    def _expected(self, files: Sequence[VisitFile]) -> list[str]:
        """People who get a row even if they have no image."""
        if self.how == "dicom":
            named = [file.header.patient_id for file in files]
        elif self.how == "folder":
            named = [self._person(path, Header()) for path in self._paths if not _SYSTEM_FOLDER.fullmatch(_top(path))]
        else:
            named = []
        return list({person.casefold(): person for person in named if person}.values())


def by_day(person: str, kind: Kind, own: list[tuple[VisitFile, Owner]]) -> list[Visit]:
    """Undated files count towards the latest visit, which they cannot clear."""
    latest = max(owner.day for _, owner in own)
    visits: dict[str, Visit] = {}
    for file, owner in own:
        day = owner.day or latest
        visit = visits.get(day, Visit(person=person, kind=kind, day=day)).with_details_of(file.header)
        files = (*visit.files, replace(file, undated=owner.day != day))
        visits[day] = replace(visit, files=files, age=owner.age if visit.age is None else visit.age)
    return [visits[day] for day in sorted(visits)]


def _top(path: str) -> str:
    return path.split("/")[0]


def _folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def _only(people: set[str]) -> str:
    return min(people) if len(people) == 1 else ""


def _patients_by_folder(files: Iterable[VisitFile]) -> dict[str, set[str]]:
    """The patient IDs in each folder and below it."""
    found: dict[str, set[str]] = defaultdict(set)
    for file in files:
        folder = file.name
        while folder and file.header.patient_id:
            folder = _folder_of(folder)
            found[folder].add(file.header.patient_id)
    return found


def _sorted_by_day(paths: Sequence[str]) -> bool:
    """Whether the sub-folders are days. Eight digits may also be an ID, so those must hold folders of people."""
    inner = [path.split("/") for path in paths if "/" in path and not _SYSTEM_FOLDER.fullmatch(_top(path))]
    if not inner or not all(_DAY_FOLDER.fullmatch(parts[0]) for parts in inner):
        return False
    if not all(parts[0].isdigit() for parts in inner):
        return True
    holds_people = any(len(parts) > 2 and not names.side_named(parts[1]) and parts[1] != "DICOM" for parts in inner)
    return holds_people and all(names.day_in(parts[0]) for parts in inner)


def _place_of(name: str) -> str:
    """A file's folders, apart from those that name a day or an eye."""
    folders = name.split("/")[:-1]
    return "/".join(part for part in folders if not (_DAY_FOLDER.fullmatch(part) or names.side_named(part)))


def _namesakes(files: Sequence[str]) -> set[str]:
    """`north/13_left` and `south/13_right` may be two people."""
    places: dict[str, set[str]] = defaultdict(set)
    for name in files:
        places[names.person_in(name).casefold()].add(_place_of(name))
    return {person for person in places if len(places[person]) > 1}
