"""A run of days, with both its ends."""

from datetime import date
from typing import NamedTuple

from screening.core.errors import ScreeningError
from screening.core.language import _


class Period(NamedTuple):
    first: date = date.min
    last: date = date.max

    @classmethod
    def of(cls, first: date | str | None, last: date | str | None) -> "Period":
        try:
            period = cls(
                date.fromisoformat(str(first or date.min)[:10]), date.fromisoformat(str(last or date.max)[:10])
            )
        except ValueError as error:
            raise ScreeningError(_("Write a date with its year first, such as 2027-03-31.")) from error
        if period.first > period.last:
            raise ScreeningError(_("The period ends before it starts."))
        return period


ALL_TIME = Period()
