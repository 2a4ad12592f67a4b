"""What the page says of an error."""

import logging

from screening.core.errors import ScreeningError, cause_of, shown
from screening.core.language import _


def explained(error: Exception) -> str:
    """Only our own messages are written for the user. Another may hold an internal path, and goes to the log."""
    if isinstance(error, ScreeningError):
        return shown(error)
    logging.error("Unexpected failure", exc_info=error)
    return _("Something went wrong, and this step was not done ({cause}).").format(cause=cause_of(error))
