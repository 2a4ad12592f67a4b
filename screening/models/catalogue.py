"""What an encoder is, declared in one entry of a data file."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from screening import home
from screening.core.errors import ScreeningError, with_advice
from screening.core.language import _
from screening.core.records import Kind, Name, Record, read_fields
from screening.models.prepare import Preparation

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w. -]*$")]


class Hub(Record):
    repo: str
    revision: str
    files: tuple[str, ...] = ()  # besides the weights
    megabytes: int = 0
    gated: bool = False
    sha256: str | None = None
    converting_gigabytes: float = 0  # the memory that converting it takes, where that is much
    kept_as: Name | None = None  # another encoder with the same files, so that they are fetched once

    @property
    def page(self) -> str:
        return f"huggingface.co/{self.repo}"


class Spec(Record):
    name: Name
    title: str
    loader: Literal["onnx", "timm", "open_clip", "transformers", "flair", "retfound"]
    licence: str
    weights: FileName
    preparation: Preparation
    kind: Kind | None = None  # None: any kind of image
    architecture: str | None = None
    zero_shot: bool = False
    general: bool = True  # whether its features are worth a probe for any task
    superseded_by: Name | None = None  # it is then listed only for those who have a profile on it
    pretrained_on: tuple[str, ...] = ()
    hub: Hub | None = None
    text_hub: Hub | None = None  # a text tower's configuration, kept in the sub-folder `text`
    locator: FileName | None = None
    folder: Path = Field(exclude=True)  # where the weights lie

    @property
    def converted(self) -> Path:
        """Where a PyTorch encoder's ONNX conversion is kept."""
        return home.folder("converted") / self.name

    @property
    def installed(self) -> bool:
        return (self.folder / self.weights).exists() or (self.converted / "origin.json").exists()

    @property
    def downloads(self) -> dict[str, tuple[Hub, str]]:
        """Each file's place in `folder`, with its repository and its name there. The weights come last."""
        found: dict[str, tuple[Hub, str]] = {}
        if self.text_hub:
            found |= {f"text/{name}": (self.text_hub, name) for name in self.text_hub.files}
        if self.hub:
            found |= {name: (self.hub, name) for name in (*self.hub.files, self.weights)}
        return found

    def not_here(self) -> ScreeningError:
        return with_advice(
            _("The weights of {model} are not on this computer. The app gets them under Models, Get models.").format(
                model=self.title
            ),
            f"models install {self.name}",
        )

    def save(self, folder: Path) -> None:
        home.write(
            folder / f"{self.name}.json", json.dumps({self.name: self.model_dump(exclude_defaults=True)}, indent=1)
        )


def from_file(path: Path) -> dict[str, Spec]:
    """Weights lie beside the file, unless the entry names a `folder` or comes from the hub."""
    found = {}
    for name, fields in read_fields(path).items():
        if not isinstance(fields, dict):
            raise ScreeningError(f"{path} needs a heading with the encoder's name, such as [my-encoder].")
        hub = Hub.checked(fields["hub"], path) if fields.get("hub") else None
        default = home.folder("weights") / (hub.kept_as or name) if hub else ""
        folder = path.parent / Path(fields.get("folder", default)).expanduser()
        found[name] = Spec.checked({"title": name} | fields | {"name": name, "folder": folder}, path)
    return found


def available() -> dict[str, Spec]:
    """Every declared encoder. The product's own names win over a user's."""
    paths = [
        *sorted(home.folder("imported").glob("*/*.json")),
        *sorted(home.folder("encoders").glob("*.toml")),
        Path(__file__).with_name("encoders.toml"),
        *sorted((home.SHIPPED / "encoders").glob("*.json")),
    ]
    return {name: spec for path in paths for name, spec in from_file(path).items()}


def load(name: str) -> Spec:
    if name not in (specs := available()):
        raise ScreeningError(
            _("There is no encoder '{encoder}' on this computer. There are: {encoders}.").format(
                encoder=name, encoders=", ".join(sorted(specs))
            )
        )
    return specs[name]
