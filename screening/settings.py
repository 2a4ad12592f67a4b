"""What a site has chosen."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from screening import home, tasks
from screening.core.records import Record, read_fields


class Connections(Record):
    """How images arrive by themselves, and where results go."""

    tasks: tuple[str, ...] = ()

    watch: bool = False
    folder: str = ""
    people: Literal["dicom", "name", "folder"] = "dicom"  # whose a file in that folder is

    receive: bool = False
    title: str = "SCREENING"  # our AE title
    address: str = "127.0.0.1"
    port: int = 11112
    senders: tuple[str, ...] = ()  # addresses or networks

    send: bool = False
    pacs_title: str = ""
    pacs_host: str = ""
    pacs_port: int = 104

    @property
    def takes_images(self) -> bool:
        return self.watch or self.receive


class Settings(Record):
    clinic: str = ""  # its name, for the slip
    language: str = ""  # blank for the browser's
    operator: str = ""  # who last worked at this computer
    tasks: tuple[str, ...] = ("tuberculosis",)  # last chosen on the Screen tab
    models: dict[str, str] = Field(default_factory=dict)  # by task, where it is not the active profile's
    recall_months: dict[str, int] = Field(default_factory=dict)  # by task, where it is not the task's own
    keep_days: int | None = Field(default=None, ge=0, le=36_500)  # for a visit; None for ever, 0 not at all
    keep_images: bool = True
    audit_share: float = Field(default=0, ge=0, le=1)  # of cleared people, who are picked at random for testing
    notice_read: bool = False  # of what the register keeps
    connections: Connections = Field(default_factory=Connections)

    def recall(self, task: str) -> int:
        """Months from no referral to the next visit; 0 for no recall."""
        return self.recall_months.get(task, tasks.protocol(task).recall_months)


def _file() -> Path:
    return home.folder("settings") / "site.json"


def load() -> Settings:
    return Settings.checked(read_fields(_file()), _file()) if _file().exists() else Settings()


def change(**fields: object) -> Settings:
    from filelock import FileLock

    with FileLock(_file().with_suffix(".lock")):
        changed = Settings.checked(load().model_dump() | fields, "This setting")
        home.write(_file(), changed.model_dump_json(indent=1, exclude_defaults=True))
    return changed
