"""Tasks: one TOML file each, beside this module or in the user's `tasks` folder."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from screening import home
from screening.core.errors import ScreeningError
from screening.core.language import _
from screening.core.records import Kind, Name, Record, read_fields
from screening.core.results import Landmark


class Task(Record):
    name: Name
    title: str
    kind: Kind
    classes: tuple[str, ...]
    referable: tuple[str, ...]
    sensitivity: float = Field(default=0.9, gt=0, lt=1)
    next_step: str = "Refer to a clinician."
    synonyms: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # class -> other labels that mean it
    prompts: dict[str, dict[str, tuple[str, ...]]] = Field(default_factory=dict)  # level -> class -> prompts

    @model_validator(mode="after")
    def _classes_agree(self) -> Self:
        if len(set(self.classes)) != len(self.classes):
            raise ValueError("classes must differ")
        if not set() < set(self.referable) < set(self.classes):
            raise ValueError("some of the classes, but not all, must be referable")
        if not set(self.synonyms) <= set(self.classes):
            raise ValueError("synonyms must belong to a class")
        if any(set(level) != set(self.classes) for level in self.prompts.values()):
            raise ValueError("each level of prompts must cover exactly the classes")
        return self

    @property
    def refers(self) -> list[bool]:
        """For each class, whether it means referral."""
        return [name in self.referable for name in self.classes]


class Protocol(Record):
    """How a task is run at a visit: the `[visit]` table of its file. It is no part of a profile."""

    must_show: Landmark | None = None  # without it, an image clears no eye
    urgent: tuple[str, ...] = ()  # classes
    recall_months: int = Field(default=12, ge=0)  # after no referral; 0 for no recall


def _files() -> dict[str, Path]:
    folders = (home.folder("tasks"), Path(__file__).parent)  # shipped names win
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def names() -> list[str]:
    return sorted(_files())


def load(name: str) -> Task:
    if name not in (files := _files()):
        raise ScreeningError(
            _("There is no task '{task}'. Choose from: {tasks}.").format(task=name, tasks=", ".join(names()))
        )
    return from_file(files[name])


def from_file(path: Path) -> Task:
    fields = read_fields(path)
    fields.pop("visit", None)
    return Task.checked({"name": path.stem} | fields, path)


def protocol(name: str) -> Protocol:
    """A task that arrived inside a profile has no file, and gets the defaults."""
    path = _files().get(name)
    return Protocol.checked(read_fields(path).get("visit", {}), path) if path else Protocol()
