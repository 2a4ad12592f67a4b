"""Confirmed results, from class folders or a table. What is doubtful is listed, never guessed."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from screening.calibration.vocabulary import Label, Vocabulary
from screening.core.errors import ScreeningError
from screening.core.outcomes import outcome_of, word
from screening.core.results import COLUMNS
from screening.intake.walk import walk
from screening.tables.files import FileTable, read_file_table
from screening.tables.matching import Files
from screening.tables.reading import PERSON

HOW_TO_EXPLAIN = "Give each with --positive WORD or --negative WORD."
_LABEL = r"(label|result|finding|diagnosis|class|grade|outcome|truth|target|status|level)s?"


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
    class_folders: dict[str, list[int]] = field(default_factory=dict)  # file -> the depths of those in its path
    people: dict[str, str] = field(default_factory=dict)  # file -> the table's patient ID
    extras: dict[str, dict[str, str]] = field(default_factory=dict)  # file -> the table's other columns
    unknown: Counter[str] = field(default_factory=Counter)  # the labels or folders that were not understood
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # why -> what

    @property
    def question(self) -> str:
        """Names what was not understood, so that the user can explain it."""
        named = ", ".join(f"'{text}' ({count})" for text, count in self.unknown.most_common(8))
        return named and f"These labels were not understood: {named}. Say which mean positive and which negative."


def read_labels(folder: Path, words: Vocabulary, table: Path | None = None, columns: Columns | None = None) -> Labels:
    entries = walk(folder, [table] if table else [])
    names = [entry.name for entry in entries if not entry.problem]
    if table:
        columns = columns or Columns()
        labels = _from_table(read_file_table(table, Files(folder, names), columns.file), names, words, columns)
    else:
        labels = _from_folders(names, words)
    for entry in entries:
        if entry.problem:
            labels.left_out["Folders that could not be opened"].append(entry.name)
    if not labels.by_file:
        seen = next((f"{why}: {', '.join(what[:3])}." for why, what in labels.left_out.items()), "")
        error = ScreeningError(
            "No image has a usable label. Give a table, or use sub-folders named positive and negative, "
            f"or {', '.join(words.task.classes)}. {labels.question or seen}".strip()
        )
        if labels.question:
            error.add_note(HOW_TO_EXPLAIN)
        raise error
    return labels


def _from_folders(names: list[str], words: Vocabulary) -> Labels:
    labels, paths = Labels(), {name: name.split("/")[:-1] for name in names}
    top = words.meanings({folders[0] for folders in paths.values() if folders})
    # Deeper down, a number or a letter is a person or a series, not a class.
    deeper = words.meanings({name for folders in paths.values() for name in folders[1:] if _is_wordy(name)})
    for name, folders in paths.items():
        found = {depth: label for depth, each in enumerate(folders) if (label := (deeper if depth else top).get(each))}
        if len({label.positive for label in found.values()}) == 1:
            labels.by_file[name], labels.class_folders[name] = found[max(found)], list(found)
        elif found:
            labels.left_out["Conflicting labels"].append(name)
        else:
            labels.left_out["Files outside any class folder"].append(name)
            labels.unknown.update(folders[:1])
    return labels


def _is_wordy(folder: str) -> bool:
    return not word(folder).isdigit() and not (len(folder) == 1 and folder.isalpha())


def _label_column(table: FileTable, others: list[str], words: Vocabulary) -> str:
    """A name such as `Result` or `TB` decides. One such as `HIV status` does only if nothing else holds labels."""
    disease = "|".join(map(re.escape, words.disease))

    def holds_labels(name: str) -> bool:
        cells = table.values(name)
        known = words.meanings(set(cells), name)
        return 2 * sum(cell in known for cell in cells) > len(cells)

    plainly = [name for name in others if re.fullmatch(f"((true|ground|{disease}) )?{_LABEL}|{disease}", word(name))]
    found = plainly or [name for name in others if holds_labels(name)] or others
    is_named = len(found) == 1 and re.search(f"\\b({_LABEL}|(gene)?xpert|smear|culture)$", word(found[0]))
    if len(found) == 1 and (plainly or len(others) == 1 or is_named):
        return found[0]
    raise ScreeningError(
        f"It is not clear where {table.path.name} has the results. Choose the label column from: {', '.join(found)}."
    )


def _from_table(table: FileTable, names: list[str], words: Vocabulary, columns: Columns) -> Labels:
    own = COLUMNS if {"decision", "probability"} <= set(table.header) else ()  # a model's output is not the truth
    person = table.column(PERSON, columns.person, role="person") or table.column("id", role="person")
    others = [name for name in table.header if name not in (*table.file_columns, *own, person)]
    column = table.column("", columns.label, role="label") if columns.label else _label_column(table, others, words)
    assert column
    known = words.meanings(set(table.values(column)), column)
    labels = Labels(f"Labels are from the column '{column}'" + (f" and people from '{person}'." if person else "."))
    if table.unread:
        labels.left_out["Sheets that name no file"] = table.unread
    given = defaultdict[str, set[Label | None]](set)  # None: a label that is not understood, which may contradict
    for row in table.rows:
        if not (listed := table.listed(row)):
            labels.left_out["Rows with no file"].append(row.place)
        for _, cell, found in listed:
            if len(found) != 1:
                why = "Names that match several files" if found else "Rows that match no file"
                labels.left_out[why].append(f"{row.place}: {cell}")
            elif label := known.get(row[column]):
                given[found[0]].add(label)
                labels.people[found[0]] = row[person]
                labels.extras[found[0]] = {name: row[name] for name in others if name != column}
            elif outcome_of(row[column]):
                given.setdefault(found[0], set())
                labels.left_out["Rows with no valid result"].append(f"{row.place}: {cell} '{row[column]}'")
            else:
                given[found[0]].add(None)
                labels.unknown[row[column]] += 1
                labels.left_out["Unknown labels"].append(f"{row.place}: {cell} '{row[column]}'")
    for name in names:
        if name not in given:
            labels.left_out["Files with no row"].append(name)
        elif len(given[name]) > 1:
            labels.left_out["Conflicting labels"].append(name)
        elif label := next(iter(given[name]), None):
            labels.by_file[name] = label
    return labels
