"""A grouping, shown before it is relied on, and the signs that it does not suit the folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from screening.core import names
from screening.core.header import Header
from screening.core.language import Phrase, _
from screening.intake.people import Grouping
from screening.intake.walk import walk
from screening.pipeline.scan import Scan
from screening.tables.matching import has_picture_suffix

_HEADERS_READ = 200
_MANY_FILMS, _MANY_OF_EYES = 4, 16  # at one visit
_ALONE = {
    "dicom": Phrase("{count} of {total} files have no DICOM patient ID, such as {file}, so each stands alone."),
    "folder": Phrase("{count} of {total} files are not in a person's folder, such as {file}, so each stands alone."),
    "name": Phrase("{count} of {total} files have no person in their names, such as {file}, so each stands alone."),
    "table": Phrase("{count} of {total} files are not in the table, such as {file}, so each stands alone."),
}


@dataclass(frozen=True)
class Preview:
    visits: dict[tuple[str, str], list[str]]  # the files of each person and day; a blank person is nobody
    doubts: list[str]
    partial: bool  # only the first files were opened


def preview(folder: Path, how: str | Path) -> Preview:
    """Nothing is scored."""
    files = [entry.name for entry in walk(folder)]
    grouping, visits = Grouping(how, folder, files), defaultdict(list)
    by_header = grouping.how == "dicom"
    for name in files[:_HEADERS_READ] if by_header else files:
        header = Scan.of(folder / name).header if by_header else Header()
        if has_picture_suffix(name) or not Path(name).suffix or header.patient_id:
            owner = grouping.owner(name, header)
            visits[owner.person, owner.day].append(name)
    return Preview(dict(visits), doubts(grouping, visits), by_header and len(files) > _HEADERS_READ)


def doubts(grouping: Grouping, visits: Mapping[tuple[str, str], Sequence[str]]) -> list[str]:
    found = list(grouping.notices)
    total = sum(map(len, visits.values()))
    alone = [name for (person, _), files in visits.items() if not person for name in files]
    if alone and grouping.how:
        unsuited = " " + _("This way of grouping does not fit the folder.") if 2 * len(alone) > total else ""
        found.append(_(_ALONE[grouping.how]).format(count=len(alone), total=total, file=alone[0]) + unsuited)
    owned = {person: files for (person, _), files in visits.items() if person}
    if crowded := [person for person, files in owned.items() if _is_crowded(files)]:
        whose = _("{id} and {count} more").format(id=crowded[0], count=len(crowded) - 1) if crowded[1:] else crowded[0]
        found.append(
            _(
                "The files of {whose} may be of several people, going by their number or their names. This "
                "way of grouping may not fit the folder."
            ).format(whose=whose)
        )
    return found


def _is_crowded(files: Sequence[str]) -> bool:
    most = _MANY_OF_EYES if any(map(names.side_in, files)) else _MANY_FILMS
    return len(files) > most or len(names.people_in(files)) > 1
