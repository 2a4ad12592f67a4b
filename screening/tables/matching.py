"""What a cell refers to: a file in a folder, or a known ID."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from screening.core.formats import PICTURE_SUFFIXES
from screening.tables.reading import plain, whole_number

Parts = tuple[str, ...]


def spreadsheet_number(cell: str) -> int | None:
    """The number, if a spreadsheet could have made this cell of it. One with leading zeros was kept as text."""
    return None if cell[:1] == "0" and cell[1:2].isdigit() else whole_number(cell)


def has_picture_suffix(name: str) -> bool:
    return name[name.rfind(".") :].casefold() in PICTURE_SUFFIXES


class Identifiers:
    """Finds the IDs that a cell may mean: as written, else in any letter case, else as a spreadsheet's number."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = dict.fromkeys(known)
        self._alike: dict[str | int | None, list[str]] = defaultdict(list)
        for identifier in self._known:
            self._alike[plain(identifier)].append(identifier)
            if identifier.isdecimal():
                self._alike[int(identifier)].append(identifier)

    def matching(self, cell: str) -> list[str]:
        if cell in self._known:
            return [cell]
        return self._alike.get(plain(cell)) or self._alike.get(spreadsheet_number(cell), [])


class Files:
    """Finds the files that a cell may mean: in any letter case, with or without folders and extension.

    The folders that a cell names must end the file's own. The file may have lain elsewhere, above those.
    """

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._by_all_folders: dict[tuple[Parts, object], list[str]] = defaultdict(list)
        self._by_last_folders: dict[tuple[Parts, object], list[str]] = defaultdict(list)
        root = _parts(folder.resolve().name)
        for name in self._names:
            parts = _parts(name) or (name,)
            folders, stem = parts[:-1] or root, _stem(parts[-1])
            keys: list[object] = [("name", parts[-1]), ("stem", stem)]
            if stem.isdecimal():
                keys.append(("number", int(stem)))
            for key in keys:
                self._by_all_folders[folders, key].append(name)
                for start in range(1, len(folders) + 1):
                    self._by_last_folders[folders[start:], key].append(name)

    def matching(self, cell: str) -> list[str]:
        if cell in self._names:
            return [cell]
        if not (parts := _parts(cell)):
            return []
        folders, name = parts[:-1], parts[-1]
        for key in (("name", name), ("stem", _stem(name)), ("number", spreadsheet_number(name))):
            if found := self._by_all_folders.get((folders, key)) or self._by_last_folders.get((folders, key)):
                return found
            for start in range(1, len(folders)):
                if found := self._by_all_folders.get((folders[start:], key)):
                    return found
        return []


def _parts(name: str) -> Parts:
    parts = unicodedata.normalize("NFKC", name).casefold().strip('"').replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def _stem(name: str) -> str:
    return name[: name.rfind(".")] if has_picture_suffix(name) else name
