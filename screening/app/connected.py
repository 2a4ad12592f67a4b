"""The station that runs with the app, as the site's settings describe it."""

import logging
import threading

from screening import settings
from screening.core.errors import ScreeningError, cause_of
from screening.core.language import _
from screening.pipeline.screener import Screeners
from screening.station import words
from screening.station.running import Station

_changing = threading.RLock()
_station: Station | None = None
_failure = ""  # why there is none


def start(screeners: Screeners) -> None:
    """In place of any that is running. Whatever is wrong with it becomes a `problem`."""
    global _station, _failure
    with _changing:
        stop()
        try:
            _station, _failure = Station(settings.load().connections, screeners.get, logging.info), ""
            _station.start()
        except ScreeningError as error:
            _failure = str(error)


def stop() -> None:
    global _station
    with _changing:
        if station := _station:
            _station = None
            station.stop()


def is_receiving() -> bool:
    return bool((station := _station) and station.connections.takes_images)


def working() -> list[str]:
    """It allows parts that have just been started a moment to open."""
    if not (station := _station):
        return []
    for part in station.parts:
        part.tried.wait(3)
    return station.working()


def problems() -> list[str]:
    try:
        return station.problems() if (station := _station) else [_failure] if _failure else []
    except ScreeningError as error:
        return [str(error)]
    except OSError as error:
        return [words.UNEXPECTED.format(cause=cause_of(error))]


def problem() -> str:
    """For the Screen tab, which asks again and again. Blank when all is well."""
    return " ".join(map(_, problems()))
