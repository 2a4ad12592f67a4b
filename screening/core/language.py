"""The language in which text is shown. It is set for the work of one request, and is English otherwise."""

import gettext
from contextvars import ContextVar

_ENGLISH = gettext.NullTranslations()
translations: ContextVar[gettext.NullTranslations] = ContextVar("translations", default=_ENGLISH)


def _(message: str) -> str:
    return translations.get().gettext(message)


def ngettext(one: str, many: str, count: int) -> str:
    return translations.get().ngettext(one, many, count)
