"""Which models can give a decision on this computer, and what each of the others still needs."""

from dataclasses import dataclass
from typing import Literal

from screening.core.language import _
from screening.models import catalogue, libraries, weights
from screening.models.catalogue import Spec
from screening.profiles import store
from screening.tasks import Task

Need = weights.Need | Literal["profile"]


@dataclass(frozen=True)
class Readiness:
    model: str
    spec: Spec | None  # None: a profile names an encoder that this computer has never heard of
    needs: tuple[Need, ...]

    @property
    def ready(self) -> bool:
        return not self.needs

    @property
    def label(self) -> str:
        """For a list of models."""
        return self.model if self.ready else _("{model} (needs {what})").format(model=self.model, what=self.wanting)

    @property
    def wanting(self) -> str:
        return describe(self.spec, self.needs)


def models(task: Task) -> list[Readiness]:
    """Every model that could serve a task, the ready ones first. A profile that gives no decision counts as none."""
    specs = catalogue.available()
    offered = [p for p in store.everything()[0] if p.task.name == task.name and store.is_offered(p)]
    deciding = {profile.model for profile in offered if not profile.refusal}
    found = []
    for model in store.models(task):
        spec = specs.get(model.encoder)
        needs: list[Need] = [*weights.needs(spec)] if spec else ["weights"]
        if model not in deciding:
            needs.append("profile")
        found.append(Readiness(model.name, spec, tuple(needs)))
    return sorted(found, key=lambda entry: len(entry.needs))


def size(megabytes: float) -> str:
    return f"{megabytes / 1000:.2g} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"


def describe(spec: Spec | None, needs: tuple[Need, ...]) -> str:
    megabytes = spec.hub.megabytes if spec and spec.hub else 0
    words = {
        "libraries": _("libraries of about {size}").format(size=size(libraries.MEGABYTES)),
        "token": _("an access token"),
        "weights": _("weights of {size}").format(size=size(megabytes)) if megabytes else _("its weights"),
        "conversion": _("converting"),
        "profile": _("a profile"),
    }
    *rest, last = (words[need] for need in needs)
    return _("{some} and {last}").format(some=", ".join(rest), last=last) if rest else last
