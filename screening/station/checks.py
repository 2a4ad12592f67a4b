"""Whether the connections that a site has named can work, and are safe."""

import re
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path

from screening import home
from screening.core.errors import ScreeningError
from screening.settings import Connections
from screening.station import words


def check(connections: Connections) -> None:
    if connections.takes_images and not connections.tasks:
        raise ScreeningError(words.NO_TASKS)
    _check_title(connections.title)
    if connections.watch and not Path(connections.folder).is_absolute():
        raise ScreeningError(words.FOLDER_NOT_WHOLE)
    if connections.watch and Path(connections.folder).resolve().is_relative_to(home.folder("")):
        raise ScreeningError(words.OUR_OWN_FOLDER)
    if connections.receive:
        _check_port(connections.port, lowest=0)  # for which the system picks a free one
        _check_interface(connections)
    if connections.send:
        if not connections.pacs_host:
            raise ScreeningError(words.NO_PACS)
        _check_title(connections.pacs_title)
        _check_port(connections.pacs_port, lowest=1)
        if not find_spec("highdicom"):
            raise ScreeningError(words.NO_HIGHDICOM)


def is_allowed(connections: Connections, sender: str) -> bool:
    """With no senders named, those on this computer."""
    if not connections.senders:
        return ip_address(sender).is_loopback
    return any(ip_address(sender) in _network(named) for named in connections.senders)


def _check_title(title: str) -> None:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title) or title != title.strip():
        raise ScreeningError(words.BAD_TITLE.format(title=title))


def _check_port(port: int, lowest: int) -> None:
    if not lowest <= port <= 65535:
        raise ScreeningError(words.BAD_PORT)


def _check_interface(connections: Connections) -> None:
    try:
        address = ip_address(connections.address)
    except ValueError as error:
        raise ScreeningError(words.BAD_ADDRESS.format(address=connections.address)) from error
    if not (address.is_loopback or connections.senders):
        raise ScreeningError(words.SENDERS_NEEDED)
    for named in connections.senders:
        if not _network(named).prefixlen:
            raise ScreeningError(words.EVERY_SENDER.format(address=named))


def _network(named: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(named, strict=False)
    except ValueError as error:
        raise ScreeningError(words.BAD_ADDRESS.format(address=named)) from error
