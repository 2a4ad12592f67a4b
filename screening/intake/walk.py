"""Every file under a folder, in a fixed order."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from screening.core.errors import CannotAssess, ScreeningError
from screening.core.language import _
from screening.core.reasons import Code


class Entry(NamedTuple):
    name: str  # relative to the folder, with `/`
    problem: CannotAssess | None = None  # set for a sub-folder that could not be entered


def walk(folder: Path, leave_out: Collection[Path] = (), *, empty_folders: bool = False) -> list[Entry]:
    """Links are followed, except round in a circle. An empty folder's name, if those are asked for, ends in `/`."""
    try:
        entries = list(_below(str(folder.resolve()), "", (), {str(path.resolve()) for path in leave_out}))
    except OSError as error:
        raise ScreeningError(
            _("Cannot open the folder {folder}: {cause}.").format(folder=folder, cause=error.strerror)
        ) from error
    return [entry for entry in entries if empty_folders or not entry.name.endswith("/")]


def _below(folder: str, prefix: str, above: tuple[str, ...], leave_out: set[str]) -> Iterator[Entry]:
    above = (*above, os.path.realpath(folder))
    inside = sorted(os.scandir(folder), key=lambda found: found.name)
    if prefix and not inside:
        yield Entry(prefix)
    for found in inside:
        name = prefix + found.name
        if found.path in leave_out:
            continue
        try:
            if not found.is_dir():
                yield Entry(name)
            elif any(Path(parent).is_relative_to(os.path.realpath(found.path)) for parent in above):
                yield Entry(name, CannotAssess(Code.CIRCULAR_LINK))
            else:
                yield from _below(found.path, name + "/", above, leave_out)
        except OSError as error:
            yield Entry(name, CannotAssess(Code.FOLDER_UNOPENABLE, cause=error.strerror or ""))
