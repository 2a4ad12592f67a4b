"""The base of everything that is read from a data file."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from screening.core.errors import ScreeningError, about_file
from screening.core.language import _

Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,99}$")]
Kind = Literal["chest", "fundus"]


class Record(BaseModel):
    """Frozen, finite and without unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, fields: Any, origin: object) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "content"
            name = origin.name if isinstance(origin, Path) else origin
            message = _("{file} is damaged or incomplete ({place}: {cause}).").format(
                file=name, place=place, cause=first["msg"]
            )
            raise (about_file(message, origin) if isinstance(origin, Path) else ScreeningError(message)) from error


def read_fields(path: Path) -> dict[str, Any]:
    """A TOML or JSON file."""
    try:
        return dict((tomllib if path.suffix == ".toml" else json).loads(path.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise about_file(_("{file} is damaged: {cause}.").format(file=path.name, cause=error), path) from error
