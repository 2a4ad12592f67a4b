"""What a file's name says: which eye it shows, on what day, and whose it is."""

import re
from collections.abc import Iterable
from datetime import date
from pathlib import PurePosixPath

from screening.core.header import Side

_WORDS: dict[Side, str] = {
    "left": "left|os|og|oi|gauche|izquierdo",
    "right": "right|od|droite?|derecho",
}
_INITIALS: dict[Side, str] = {"left": "le?", "right": "re?"}
_NO_LETTER_BEFORE, _NO_LETTER_AFTER = r"(?<![^\W\d_])", r"(?![^\W\d_])"
_DAY = re.compile(r"(?<![^\W_])(20\d\d)([-_.]?)(\d\d)\2(\d\d)(?:T?\d{6}|(?![^\W_]))")
YEAR_LAST = re.compile(r"(?<![^\W_])\d\d?[-_.]\d\d?[-_.]20\d\d(?![^\W_])")  # a date, whose order one name does not show
_CAMERA_NAME = re.compile(r"(?i)(im|img|image|dsc[fn]?|pxl|photo|picture|scan|capture)[\W\d_]*|[12]\.[\d.]{12,}")
_SEPARATORS = " _-."


def _side_pattern(side: Side) -> re.Pattern[str]:
    """Le and R are also people's names, so initials count only after a number or as the last word."""
    word = rf"(?:{_WORDS[side]})(?:[ _-]?eye)?{_NO_LETTER_AFTER}"
    after_number = rf"(?:(?<=\d)|(?<=\d[\W_])){_INITIALS[side]}{_NO_LETTER_AFTER}"
    last = rf"{_INITIALS[side]}(?=[\W\d_]*$)"
    return re.compile(rf"{_NO_LETTER_BEFORE}(?:{word}|{after_number}|{last})", re.IGNORECASE)


_SIDES = {side: _side_pattern(side) for side in _WORDS}


def _stem(file: str) -> str:
    """DICOM files often have no extension, and dots within their names."""
    return re.sub(r"\.[a-z][a-z0-9]{1,4}$", "", PurePosixPath(file).name, flags=re.IGNORECASE)


def side_named(text: str) -> Side:
    """When the whole of a folder's name or a table's cell names an eye."""
    return next((side for side, pattern in _SIDES.items() if pattern.fullmatch(text.strip())), "")


def side_in(file: str) -> Side:
    """From the file's name, or else from the whole name of a folder above it."""
    found = {side for side, pattern in _SIDES.items() if pattern.search(_stem(file))}
    found = found or {side for folder in file.split("/")[:-1] if (side := side_named(folder))}
    return found.pop() if len(found) == 1 else ""


def day_in(text: str) -> str:
    """The latest date written year first, as an ISO date."""
    days = []
    for year, _, month, day in _DAY.findall(text):
        try:
            days.append(date(int(year), int(month), int(day)).isoformat())
        except ValueError:
            continue
    return max(days, default="")


def person_in(file: str) -> str:
    """The start of a name, up to its eye or date: `13` in `13_left.jpg`. Blank for a camera's own numbering."""
    stem = _stem(file)
    for pattern in _SIDES.values():
        stem = pattern.sub("/", stem)
    undated = _DAY.sub(lambda found: "/" if day_in(found[0]) else found[0], YEAR_LAST.sub("/", stem))
    parts = [part.strip(_SEPARATORS) for part in f"{undated}/{stem}".split("/")]  # an ID may itself look like a date
    person = next((part for part in parts if part), "")
    if _CAMERA_NAME.fullmatch(person):
        return ""
    # In `CXR_20270104_001` and `Fundus_OD_1001` the number tells people apart. In `Moyo_OD_2` it only counts images.
    number = r"\d\d" if side_in(PurePosixPath(file).name) else r"\d"
    if not re.search(r"\d", person) and re.search(number, undated):
        return "_".join(part.strip(_SEPARATORS) for part in stem.split("/") if part.strip(_SEPARATORS))
    return person


def people_in(files: Iterable[str]) -> list[str]:
    """The different people in names such as `13_left.jpg`, which give an eye as well."""
    people = (person_in(file) for file in files if side_in(PurePosixPath(file).name))
    return list({person.casefold(): person for person in people if person}.values())
