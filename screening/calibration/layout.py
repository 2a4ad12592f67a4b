"""Who is who in a folder that was sorted by result, where the same name under two results is usually two people."""

import re
from collections import defaultdict
from collections.abc import Mapping

from screening.core.names import day_in, person_in, side_in, side_named
from screening.core.outcomes import word

_MOST_FILES = 12  # in one person's folder
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_PERIOD = re.compile(
    rf"(\d+ )?({_MONTHS}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)( ?\d+)?|20\d\d ?(0[1-9]|1[0-2])|\d\d? 20\d\d"
    r"|(day|week|month|q|batch|site) ?\d+|train|training|val|validation|test|images"
)


def people_by_layout(class_folders: Mapping[str, list[int]]) -> dict[str, str]:
    """For each file, given the depths of the class folders in its path, a name that is one person's alone."""
    inside = defaultdict(list)
    for file in class_folders:
        parts = file.split("/")
        for depth in range(1, len(parts)):
            inside["/".join(parts[:depth])].append(file)
    personal = {folder for folder, files in inside.items() if _is_one_persons(folder, files)}

    alike = defaultdict[str, dict[str, list[str]]](lambda: defaultdict(list))  # without its class -> with -> files
    for file, depths in class_folders.items():
        parts = _up_to_the_person(file, depths, personal)
        unclassed = [part for depth, part in enumerate(parts) if depth not in depths]
        alike["/".join(filter(None, unclassed))]["/".join(filter(None, parts))].append(file)
    people: dict[str, str] = {}
    for shared, groups in alike.items():
        sides = [side for files in groups.values() for side in {side_in(file) for file in files}]
        one_eye_in_each = sorted(sides) == ["left", "right"]
        for classed, files in groups.items():
            people |= dict.fromkeys(files, shared if one_eye_in_each else classed)
    return people


def _is_one_persons(folder: str, files: list[str]) -> bool:
    name = folder.rsplit("/", 1)[-1]
    if len(files) > _MOST_FILES or side_named(name) or day_in(name) or _PERIOD.fullmatch(word(name)):
        return False
    return len({person_in(file) for file in files if side_in(file.rsplit("/", 1)[-1])}) <= 1


def _up_to_the_person(file: str, depths: list[int], personal: set[str]) -> list[str]:
    """The parts of the path as far as the one that names the person, with a blank for the folder of an eye."""
    *folders, name = file.split("/")
    parts = ["" if side_named(folder) else folder for folder in folders]
    unnamed_eye = side_in(file) and not person_in(name)
    # Beside a table, a folder may be anything, so it is taken for a person only when the file's name has none.
    if depths or unnamed_eye:
        for depth in range(max(depths, default=-1) + 1, len(folders)):
            if "/".join(folders[: depth + 1]) in personal:
                return parts[: depth + 1]
    return [*parts, person_in(name) or name]
