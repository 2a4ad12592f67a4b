"""Confirmed results, from class folders or a table. What is doubtful is listed, never guessed."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from screening.core.errors import ScreeningError
from screening.core.names import person_in, side_in
from screening.core.results import COLUMNS
from screening.intake.walk import walk
from screening.tables import reading as tables
from screening.tables.files import read_file_table
from screening.tables.matching import Files
from screening.tables.reading import plain
from screening.tasks import Task

_POSITIVE = ("positive", "pos", "yes", "y", "true", "+", "refer", "referable", "abnormal")
_NEGATIVE = ("negative", "neg", "no", "n", "false", "no referral", "non referable")
_LABEL = r"(label|result|finding|diagnosis|class|grade|outcome|truth|target|status|level)s?"


@dataclass(frozen=True)
class Label:
    positive: bool
    grade: int | None  # the class's index, where the label tells it


@dataclass(frozen=True)
class Columns:
    """Columns chosen by the user; the rest are found by name."""

    file: str | None = None
    label: str | None = None
    person: str | None = None


@dataclass
class Labels:
    origin: str = "Labels are from the folders' names."
    by_file: dict[str, Label] = field(default_factory=dict)
    people: dict[str, str] = field(default_factory=dict)
    extras: dict[str, dict[str, str]] = field(default_factory=dict)  # file -> the table's other columns
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # why -> what


def vocabulary(task: Task, cells: set[str], column: str = "") -> dict[str, Label]:
    """What each label means. 1 and 0 mean positive and negative, unless they are among numbered grades."""
    binary = len(task.classes) == 2
    sides = {side: Label(side, task.refers.index(side) if binary else None) for side in (True, False)}
    known = dict.fromkeys(_POSITIVE, sides[True]) | dict.fromkeys(_NEGATIVE, sides[False])
    if "+" in cells:  # alone, a dash means "not done"
        known["-"] = sides[False]
    for index, name in enumerate(task.classes):
        known |= dict.fromkeys(map(plain, (name, *task.synonyms.get(name, ()))), Label(task.refers[index], index))
    graded = any(cell.isdigit() for cell in cells - {"0", "1"}) or re.search("grade|level", plain(column))
    return known | {"1": sides[True], "0": sides[False]} if binary or not graded else known


def _word(cell: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", plain(cell))


def read_labels(folder: Path, task: Task, table: Path | None = None, columns: Columns | None = None) -> Labels:
    entries = walk(folder, [table] if table else [])
    names = [entry.name for entry in entries if not entry.problem]
    labels = _from_table(folder, names, task, table, columns or Columns()) if table else _from_folders(names, task)
    for entry in entries:
        if entry.problem:
            labels.left_out["Folders that could not be opened"].append(entry.name)
    if not labels.by_file:
        seen = next((f" {why}: {', '.join(what[:3])}." for why, what in labels.left_out.items()), "")
        raise ScreeningError(
            f"No image has a usable label. Give a table, or use sub-folders named positive and negative, "
            f"or {', '.join(task.classes)}.{seen}"
        )
    return labels


def _from_folders(names: list[str], task: Task) -> Labels:
    labels = Labels()
    known = vocabulary(task, {_word(name.split("/")[0]) for name in names if "/" in name})
    for name in names:
        *folders, file = name.split("/")
        # A number deeper down is a person or a series, not a class.
        found = {
            depth: known[word]
            for depth, word in enumerate(map(_word, folders))
            if word in known and not (depth and word.isdigit())
        }
        if len({label.positive for label in found.values()}) == 1:
            labels.by_file[name] = found[max(found)]
            if below := [folder for folder in folders[max(found) + 1 :] if plain(folder) not in ("left", "right")]:
                labels.people[name] = below[0]
            elif side_in(file):  # the other eye may lie in another class's folder
                labels.people[name] = person_in(file)
        else:
            labels.left_out["Conflicting labels" if found else "Files outside any class folder"].append(name)
    return labels


def _label_column(table: tables.Table, others: list[str], task: Task) -> str:
    """A name such as `Result` or `TB` settles it. One such as `HIV status` does only if nothing else holds labels."""
    words = plain(task.name).split()
    synonyms = task.synonyms.get(task.referable[0], ()) if len(task.classes) == 2 else ("".join(w[0] for w in words),)
    disease = "|".join(re.escape(plain(name)) for name in (task.name, words[-1], *synonyms))

    def holds_labels(name: str) -> bool:
        cells = [_word(row[name]) for row in table.rows if row[name]]
        known = vocabulary(task, set(cells), name)
        return 2 * sum(cell in known for cell in cells) > len(cells)

    plainly = [name for name in others if re.fullmatch(f"((true|ground|{disease}) )?{_LABEL}|{disease}", plain(name))]
    found = plainly or [name for name in others if holds_labels(name)] or others
    if len(found) == 1 and (plainly or len(others) == 1 or re.search(f"\\b{_LABEL}$", plain(found[0]))):
        return found[0]
    raise ScreeningError(
        f"It is not clear where {table.path.name} has the results. Choose the label column from: {', '.join(found)}."
    )


def _from_table(folder: Path, names: list[str], task: Task, path: Path, columns: Columns) -> Labels:
    table = read_file_table(path, Files(folder, names), columns.file)
    own = COLUMNS if {"decision", "probability"} <= set(table.header) else ()  # a model's output is not the truth
    others = [name for name in table.header if name not in table.file_columns and name not in own]
    column = table.column("", columns.label, role="label") if columns.label else _label_column(table, others, task)
    assert column
    person = table.column(tables.PERSON, columns.person, role="person") or table.column("id", role="person")
    known = vocabulary(task, {_word(row[column]) for row in table.rows}, column)
    labels, given = Labels(), defaultdict[str, set[Label | None]](set)
    labels.origin = f"Labels are from the column '{column}'" + (f" and people from '{person}'." if person else ".")
    if table.unread:
        labels.left_out["Sheets that name no file"] = table.unread
    if bare := [row.place for row in table.rows if not table.listed(row)]:
        labels.left_out["Rows with no file"] = bare
    for row, (_, cell, found) in ((one, listed) for one in table.rows for listed in table.listed(one)):
        word = _word(row[column])
        if len(found) != 1:
            labels.left_out["Names that match several files" if found else "Rows that match no file"].append(
                f"{row.place}: {cell}"
            )
        elif word not in known:
            given[found[0]].add(None)
            labels.left_out["Unknown labels" if word else "Rows with no label"].append(
                f"{row.place}: {cell} '{row[column]}'"
            )
        else:
            given[found[0]].add(known[word])
            labels.people[found[0]] = plain(row[person]) if person else ""
            labels.extras[found[0]] = {name: row[name] for name in others if name not in (column, person)}
    for name in names:
        if name not in given:
            labels.left_out["Files with no row"].append(name)
        elif len(given[name]) > 1:
            labels.left_out["Conflicting labels"].append(name)
        elif label := given[name].pop():
            labels.by_file[name] = label
    return labels
