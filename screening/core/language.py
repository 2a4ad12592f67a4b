"""The language in which text is shown. It is English until the app, or a block of work, chooses another."""

import gettext
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

ENGLISH = "en"
CATALOGUES = Path(__file__).parent.parent / "locales"

_everywhere = ENGLISH
_here = ContextVar("language", default="")


class Phrase(str):
    """Text that is both stored and shown. It is English, and keeps its parts so that `_` can translate it later."""

    parts: tuple[str, dict[str, Any]] | None = None

    def format(self, **values: Any) -> "Phrase":  # type: ignore[override]
        filled = Phrase(super().format(**values))
        filled.parts = self, values
        return filled

    def __str__(self) -> "Phrase":
        return self  # so that it survives as an error's message


def _(message: str) -> str:
    if isinstance(message, Phrase) and message.parts:
        template, values = message.parts
        shown = {name: _(value) if isinstance(value, Phrase) else value for name, value in values.items()}
        return str.format(_(template), **shown)
    return message and _catalogue(current()).gettext(message)  # under a blank message, a catalogue has its header


def ngettext(one: str, many: str, count: int) -> str:
    return _catalogue(current()).ngettext(one, many, count)


def digits(number: str) -> str:
    """A number written as in English, with the language's own decimal and thousands signs."""
    if current() == ENGLISH:
        return number
    from babel.numbers import get_decimal_symbol, get_group_symbol

    return number.translate({ord("."): get_decimal_symbol(current()), ord(","): get_group_symbol(current())})


def current() -> str:
    return _here.get() or _everywhere


def use(code: str) -> None:
    """From now on, in every thread."""
    global _everywhere
    _everywhere = code


@contextmanager
def using(code: str) -> Iterator[None]:
    token = _here.set(code)
    try:
        yield
    finally:
        _here.reset(token)


@cache
def available() -> tuple[str, ...]:
    return ENGLISH, *sorted(path.stem for path in CATALOGUES.glob("*.po"))


def choose(setting: str, accepted: str = "") -> str:
    """The setting, else the first that we have in a browser's Accept-Language, which lists its favourite first."""
    wanted = [setting, *re.findall(r"(?:^|,) *([a-z]+)", accepted.lower())]
    return next((code for code in wanted if code in available()), ENGLISH)


@cache
def _catalogue(code: str) -> gettext.NullTranslations:
    if code == ENGLISH:
        return gettext.NullTranslations()
    from babel.messages import mofile, pofile

    with (CATALOGUES / f"{code}.po").open("rb") as source:
        mofile.write_mo(compiled := io.BytesIO(), pofile.read_po(source))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
