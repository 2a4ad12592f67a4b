"""Failures whose message is written for the user."""

import os
from pathlib import Path

from screening.core.header import Header
from screening.core.language import _
from screening.core.reasons import Code, Reason


class ScreeningError(Exception):
    """The job cannot go on. The message names the cause and the remedy."""


def with_advice(message: str, arguments: str) -> ScreeningError:
    """An error with a command that mends it, as a note: the command line prints notes, and the app does not."""
    failure = ScreeningError(message)
    failure.add_note(f"Or run: {os.environ.get('SCREENING_COMMAND', 'screening')} {arguments}")
    return failure


def about_file(message: str, path: Path) -> ScreeningError:
    """The message names the file. Its whole path is a note, which the app does not show."""
    failure = ScreeningError(message)
    failure.add_note(f"It is {path}")
    return failure


def cause_of(error: Exception) -> str:
    """Of an error that is not ours, whose message may hold an internal path."""
    return getattr(error, "strerror", None) or type(error).__name__


def shown(error: Exception) -> str:
    """An error's message, in the current language."""
    return error.reason.translated if isinstance(error, CannotAssess) else _(str(error))


class CannotAssess(Exception):
    """One image gets no verdict."""

    header = Header()  # as much as could be read: a lost image still belongs to somebody

    def __init__(self, code: Code, **values: str | float | Reason) -> None:
        super().__init__(code)  # the arguments and attributes are what crosses from a decoder's process
        self.reason = Reason(code, dict(values))

    def __str__(self) -> str:
        return str(self.reason)
