"""Several images of one person give one result."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from screening.core.errors import ScreeningError
from screening.core.header import Header
from screening.core.records import Kind
from screening.core.results import Decision, Result
from screening.tables import reading as tables
from screening.tables.files import read_file_table
from screening.tables.matching import Files

SIDES = {"left": ("left", "l", "os", "le"), "right": ("right", "r", "od", "re")}
_WORD = r"(?<![^\W\d_])(left|right)(?:eye)?(?![^\W\d_])"
_ABBREVIATION = r"(?<![^\W\d_])(l|r|os|od|le|re)(?=[\W\d_]*$)"  # only as the last word: Le and R are also names


def side_in(file: str) -> str:
    """`left` or `right`, if the file's name or else the whole name of a folder above it says so."""
    *folders, name = file.casefold().split("/")
    stem = Path(name).stem
    words = re.findall(_WORD, stem) or re.findall(_ABBREVIATION, stem) or [f.removesuffix(" eye") for f in folders]
    found = [side for side, names in SIDES.items() if set(words) & set(names)]
    return found[0] if len(found) == 1 else ""


def side_of(file: str, tags: Header) -> str:
    return tags.side or side_in(file)


def without_side(file: str) -> str:
    """What `13_left.jpg` and `13_right.jpg` have in common; any other name is left as it is."""
    path = Path(file.casefold())
    if not (side := re.search(_WORD, path.stem) or re.search(_ABBREVIATION, path.stem)):
        return file
    return f"{path.parent}/{path.stem[: side.start()] or path.stem[side.end() :]}"


class Image(NamedTuple):
    """One of a person's images."""

    result: Result
    side: str = ""


@dataclass(frozen=True)
class Person:
    person: str
    decision: Decision
    reason: str
    images: Sequence[Image]

    @property
    def worst(self) -> Result:
        return min((image.result for image in self.images), key=lambda result: result.urgency)


def combine(person: str, images: Sequence[Image], kind: Kind) -> Person:
    """Any referral refers. "No referral" needs each eye assessed, and no failed image that could be the only one."""
    assessed = {side if kind == "fundus" else "" for result, side in images if result.decision == "no_referral"}
    failed = {side if kind == "fundus" else "" for result, side in images if result.probability is None}
    missing = [side for side in SIDES if side not in assessed and (side in failed or (assessed and "" not in assessed))]
    if any(result.decision == "refer" for result, _ in images):
        return Person(person, "refer", "", images)
    if missing:
        return Person(
            person,
            "cannot_assess",
            f"There is no assessable image of the {' or '.join(missing)} eye. Take one.",
            images,
        )
    if "" in failed or not assessed:
        reason = next(f"{result.file}: {result.reason}" for result, _ in images if result.probability is None)
        return Person(person, "cannot_assess", reason, images)
    return Person(person, "no_referral", "", images)


class Grouping:
    """Who each file belongs to: by `dicom` patient ID, by top-level sub-`folder`, or by a table."""

    def __init__(self, how: str | Path, folder: Path, names: Iterable[str]) -> None:
        self._how = str(how)
        self._listed: dict[str, tuple[str, str]] = {}
        self.absent: list[str] = []  # listed for somebody, but not in the folder
        if self._how not in ("dicom", "folder"):
            self._read(Path(how), Files(folder, names))

    def _read(self, path: Path, files: Files) -> None:
        if not path.is_file():
            raise ScreeningError(f"People are grouped by `dicom`, `folder` or a table, and there is no table {path}.")
        table = read_file_table(path, files)
        person = table.column(tables.PERSON, role="person") or table.column("id", role="person")
        side = table.column(tables.SIDE, role="side")
        if not person:
            raise ScreeningError(f"{path.name} needs a column called `person`. It has: {', '.join(table.header)}.")
        spellings: dict[str, str] = {}
        for row, (_, cell, found) in ((one, listed) for one in table.rows for listed in table.listed(one)):
            line = row.line
            if not row[person]:
                raise ScreeningError(f"Line {line} of {path.name} has a file but no person. Fill in every row.")
            name = found[0] if found else cell
            entry = (
                spellings.setdefault(tables.plain(row[person]), row[person]),
                side_in(row[side].split(" ")[0]) if side else "",
            )
            if len(found) > 1 or self._listed.setdefault(name, entry) != entry:
                raise ScreeningError(f"Line {line} of {path.name}: '{cell}' matches several files or people.")
            if not found:
                self.absent.append(name)

    def people(self, results: Sequence[Result], kind: Kind) -> list[Person]:
        """For the results of one task. An image that belongs to nobody stands alone, under its own name."""
        patients: dict[Path, set[str]] = defaultdict(set)
        for result in results if self._how == "dicom" else ():
            patients[Path(result.file).parent] |= {result.header.patient_id} - {""}
        groups: dict[tuple[str, bool], list[Image]] = defaultdict(list)
        for result in results:
            person, side = self._listed.get(result.file, ("", ""))
            if self._how == "dicom":
                person, neighbours = result.header.patient_id, patients[Path(result.file).parent]
                if not person and result.decision != "skipped" and len(neighbours) == 1:
                    person = min(neighbours)  # a file too damaged to say whose it is
            elif self._how == "folder" and "/" in result.file:
                person = result.file.split("/")[0]
            if person or result.decision != "skipped":
                groups[person or result.file, bool(person)].append(
                    Image(result, side or side_of(result.file, result.header))
                )
        return [combine(person, self._without_clutter(images), kind) for (person, _), images in groups.items()]

    def _without_clutter(self, images: list[Image]) -> list[Image]:
        """What is not an image counts only if a table lists it, or if the person has nothing else."""
        return [image for image in images if image.result.decision != "skipped" or self._listed] or images
