"""What a label means for a task: one of its classes, or a test's outcome."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from screening.core.outcomes import only_for_tuberculosis, outcome_of, word
from screening.register import Register
from screening.register.vocabulary import TUBERCULOSIS, remembered
from screening.tasks import Task

_VALID = ("positive", "negative")
_POSITIVE = ("refer", "referable", "abnormal", "case", "cases")
_NEGATIVE = ("no referral", "non referable", "control", "controls")
# Words that a class's name may be dressed in, as in `Pneumonia cases` or `Normal chest X-rays`.
_DRESSING = {
    *("case", "cases", "control", "controls", "patient", "patients", "people", "confirmed"),
    *("image", "images", "film", "films", "photos", "photographs", "chest", "x", "ray", "rays", "xrays", "cxr", "eyes"),
}


@dataclass(frozen=True)
class Label:
    positive: bool
    grade: int | None  # the class's index, where the label tells it


@dataclass(frozen=True)
class Vocabulary:
    task: Task
    explained: Mapping[str, bool] = field(default_factory=dict)  # the user's own words, and whether each is positive

    @classmethod
    def of_site(cls, task: Task, positive: Iterable[str], negative: Iterable[str]) -> "Vocabulary":
        """With these words, and those that were explained when a laboratory's results were imported."""
        register = Register()
        earlier = remembered(register, task.name) if register.path.exists() else {}
        explained = {text: meaning == "positive" for text, meaning in earlier.items() if meaning in _VALID}
        return cls(task, explained | dict.fromkeys(positive, True) | dict.fromkeys(negative, False))

    def outcome(self, positive: bool) -> Label:
        return Label(positive, self.task.refers.index(positive) if len(self.task.classes) == 2 else None)

    @property
    def disease(self) -> list[str]:
        """The names that the task's disease goes by."""
        words = word(self.task.name).split()
        binary = len(self.task.classes) == 2
        others = self.task.synonyms.get(self.task.referable[0], ()) if binary else ["".join(w[0] for w in words)]
        return [word(name) for name in (self.task.name, words[-1], *others)]

    def meanings(self, texts: Collection[str], column: str = "") -> dict[str, Label]:
        """Of those texts that are understood. 1 and 0 are positive and negative, unless they are among grades."""
        words = {text: word(text) for text in texts}
        known = dict.fromkeys(_POSITIVE, self.outcome(True)) | dict.fromkeys(_NEGATIVE, self.outcome(False))
        if "+" in words.values():  # alone, a dash means "not done"
            known["-"] = self.outcome(False)
        for grade, name in enumerate(self.task.classes):
            for synonym in (name, *self.task.synonyms.get(name, ())):
                known[word(synonym)] = Label(self.task.refers[grade], grade)
        graded = any(each.isdigit() and each not in ("0", "1") for each in words.values())
        if len(self.task.classes) == 2 or not (graded or "grade" in word(column) or "level" in word(column)):
            known |= {"1": self.outcome(True), "0": self.outcome(False)}
        known |= {word(text): self.outcome(positive) for text, positive in self.explained.items()}
        return {text: label for text, each in words.items() if (label := known.get(each) or self._read(each, known))}

    def _read(self, text: str, known: dict[str, Label]) -> Label | None:
        bare = " ".join(each for each in text.split() if each not in _DRESSING)
        if bare in known and not bare.isdigit():  # `patient 1` is no label
            return known[bare]
        if only_for_tuberculosis(text) and self.task.name != TUBERCULOSIS:
            return None
        # `Glaucoma positive`, `pneumonia: no` and `no pneumonia` give the outcome beside the disease's name.
        beside = [bare.removeprefix(f"{name} ").removesuffix(f" {name}") for name in self.disease]
        for candidate in (text, *beside):
            if not candidate.isdigit() and (outcome := outcome_of(candidate)) in _VALID:
                return self.outcome(outcome == "positive")
        return None
