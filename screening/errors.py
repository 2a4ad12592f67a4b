"""Failures whose message is written for the user."""


class ScreeningError(Exception):
    """The job cannot go on. The message names the cause and the remedy."""


class CannotAssess(Exception):
    """One image gets no verdict. The message names the cause and the remedy."""


class NotAnImage(CannotAssess):
    """The file is something else altogether, such as a program or a report."""
