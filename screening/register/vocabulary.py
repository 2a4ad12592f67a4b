"""What a result's words mean for a task: as this site has explained them, or else as they are commonly used."""

import re
from collections.abc import Mapping
from typing import Literal, get_args

from screening import tasks
from screening.core import outcomes
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.register.database import Register

Meaning = Literal["positive", "negative", "invalid", "pending", "unrelated"]  # the last is another test's result
MEANINGS: tuple[Meaning, ...] = get_args(Meaning)
TUBERCULOSIS = "tuberculosis"


class Vocabulary:
    def __init__(self, register: Register, task: str, explained: Mapping[str, str] | None = None) -> None:
        """`explained` adds to what the register remembers, without being remembered."""
        self._tuberculosis = task == TUBERCULOSIS
        self._explained = remembered(register, task) | checked(explained or {})
        self._classes: dict[str, Meaning] = {}
        self._own_names = [outcomes.word(task)]
        if task in tasks.names():  # one that arrived inside a profile has no file
            known = tasks.load(task)
            self._own_names.append(outcomes.word(known.title))
            for name, refers in zip(known.classes, known.refers, strict=True):
                for label in (name, *known.synonyms.get(name, ())):
                    self._classes[outcomes.word(label)] = "positive" if refers else "negative"

    def meaning(self, words: str, *, coded: bool = False) -> Meaning | None:
        """None if it is not known. A bare 1 or 0 is yes or no, unless the results are `coded` with other numbers."""
        word = outcomes.word(words)
        if word in self._explained:
            return self._explained[word]
        if word.isdecimal() and (coded or word in self._classes):  # 1 could be "yes" or "mild"
            return None
        if word in self._classes:
            return self._classes[word]
        if outcomes.only_for_tuberculosis(words) and not self._tuberculosis:
            return None
        return outcomes.outcome_of(words)

    def check_heading(self, column: str) -> None:
        """A plain `positive` under `MTB result` is no answer for pneumonia."""
        if not self._tuberculosis and re.search(
            r"\b(p?tb|mtb|afb|tuberculos\w+|(gene)?xpert)\b", outcomes.word(column)
        ):
            raise ScreeningError(
                _("The column '{column}' holds results for TB. Choose that task, or another column.").format(
                    column=column
                )
            )

    def is_own_test(self, name: str) -> bool:
        if self._tuberculosis:
            return outcomes.is_tuberculosis_test(name)
        return outcomes.word(name) in self._own_names


def checked(explained: Mapping[str, str]) -> dict[str, Meaning]:
    known = {str(meaning): meaning for meaning in MEANINGS}
    for words, meaning in explained.items():
        if meaning not in known or not outcomes.word(words):
            raise ScreeningError(f"'{words}' cannot mean '{meaning}'. Choose from: {', '.join(MEANINGS)}.")
    return {outcomes.word(words): known[meaning] for words, meaning in explained.items()}


def remembered(register: Register, task: str) -> dict[str, Meaning]:
    rows = register.query("SELECT word, meaning FROM result_words WHERE task = ? ORDER BY word", (task,))
    return {row["word"]: row["meaning"] for row in rows}
