"""Failures whose message is written for the user."""

from typing import Any


class ScreeningError(Exception):
    """The job cannot go on. The message names the cause and the remedy."""


class CannotAssess(Exception):
    """One image gets no verdict. The message names the cause and the remedy."""

    tags: Any = None  # its DICOM header, if that much could be read: a lost image still belongs to somebody


def damaged(error: Exception) -> CannotAssess:
    """Whatever a decoder raised, as a reason."""
    if isinstance(error, CannotAssess):
        return error
    return CannotAssess(
        f"The file is damaged or truncated ({' '.join(str(error).split())[:120]}). Copy or export it again."
    )


class NotAnImage(CannotAssess):
    """The file is something else altogether, such as a program or a report."""


class KnownOther(NotAnImage):
    """Its content says what it is, whatever it is named."""
