import pytest

from screening.pipeline.screener import Screener
from screening.settings import Connections
from screening.station import folder, pacs, part, receiver
from screening.station.running import Station


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    for name, seconds in {
        "QUIET_S": 0.05,
        "QUIET_IF_ZEROS_S": 0.3,
        "QUIET_IF_UNREADABLE_S": 0.5,
        "SEARCH_S": 0.2,
    }.items():
        monkeypatch.setattr(folder, name, seconds)
    for module in (folder, part, receiver):
        monkeypatch.setattr(module, "RETRY_S", 0.1)
    monkeypatch.setattr(folder, "_LONGEST_SEARCH_S", 0.2)
    monkeypatch.setattr(pacs, "POLL_S", 0.05)
    monkeypatch.setattr(pacs, "_LONGEST_RETRY_S", 0.2)


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture(scope="session")
def screeners(tb, dr):
    """They clear whatever they assess, so that a referral cannot hide a fault."""
    return {one.task: Screener(one.profile.model_copy(update={"threshold": 1 - 1e-9})) for one in (tb, dr)}


@pytest.fixture
def start(screeners):
    """Starts a station in this process. Its `said` holds the lines that it has printed."""
    started = []

    def start(tasks=("tuberculosis",), load=screeners.__getitem__, **connections):
        said = []
        if "folder" in connections:
            connections["folder"] = str(connections["folder"])
        connections |= {
            "watch": "folder" in connections,
            "receive": "port" in connections,
            "send": "pacs_host" in connections,
        }
        started.append(station := Station(Connections(tasks=tasks, **connections), load, said.append))
        station.open()
        station.start()
        station.said = said
        station.port = next((part.port for part in station.parts if isinstance(part, receiver.Receiver)), None)
        return station

    yield start
    for station in started:
        station.stop()
