"""Erasing a person, and what has been kept for longer than the site wants."""

import shutil
import time
from collections.abc import Iterable
from datetime import date, timedelta

import markupsafe

from screening import home, settings
from screening.core.errors import ScreeningError
from screening.core.language import _, ngettext
from screening.register import copies, released, spool
from screening.register.database import Register, explained

_CACHES = ("journals", "cache")
_DAY_S = 86_400


def erase_person(register: Register, patient_id: str) -> int:
    """With their images, findings, every cache and any report that names them. Returns how many visits they had."""
    with register.writing():  # so that an image of theirs is either still in the spool or already in a visit
        spooled = spool.erase(register, patient_id)
    found = register.query(
        "SELECT visits.id FROM visits JOIN people ON people.id = person WHERE patient_id = ?", (patient_id,)
    )
    in_old_files = released.erase_rows(patient_id)
    if not (found or in_old_files or spooled):
        raise ScreeningError(_("Nobody in the register has the ID '{id}'.").format(id=patient_id))
    erase_visits(register, [row[0] for row in found])
    empty_caches()
    for report in home.folder("reports").glob("*.html"):
        if markupsafe.escape(patient_id).casefold() in report.read_text(encoding="utf-8").casefold():
            report.unlink()
    return len(found)


def erase_visits(register: Register, visit_ids: Iterable[int]) -> None:
    """An image that another visit holds stays, with its findings."""
    with register.writing() as connection:
        digests = set()
        for visit_id in visit_ids:
            digests |= {row[0] for row in register.query("SELECT digest FROM files WHERE visit = ?", (visit_id,))}
            for (person,) in connection.execute(
                "DELETE FROM visits WHERE id = ? RETURNING person", (visit_id,)
            ).fetchall():
                connection.execute(
                    "DELETE FROM people WHERE id = :id AND NOT EXISTS (SELECT 1 FROM visits WHERE person = :id)",
                    {"id": person},
                )
        orphans = [digest for digest in digests if digest and not _held(register, digest)]
        for statement in ("DELETE FROM findings", "UPDATE files SET header = '{}', source = x''"):
            connection.executemany(f"{statement} WHERE digest = ?", [(digest,) for digest in orphans])
        for digest in orphans:  # before the commit, so that an interrupted erasure can be repeated
            copies.place(register, digest).unlink(missing_ok=True)
    if digests:
        with explained():
            register.connection().execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the log still holds the old rows


def erase_images(register: Register, visit_id: int) -> None:
    for (digest,) in register.query("SELECT digest FROM files WHERE visit = ? AND digest != ''", (visit_id,)):
        copies.place(register, digest).unlink(missing_ok=True)


def _held(register: Register, digest: str) -> bool:
    return bool(register.query("SELECT 1 FROM files WHERE digest = ? AND NOT removed", (digest,)))


def empty_caches() -> None:
    for name in _CACHES:
        shutil.rmtree(home.folder(name))


def overdue(register: Register, keep_days: int | None) -> list[int]:
    """The visits that were recorded longer ago than that."""
    if keep_days is None:
        return []
    first_kept = (date.today() - timedelta(days=keep_days)).isoformat()
    found = register.query("SELECT id FROM visits WHERE recorded_at < ? OR ?", (first_kept, keep_days == 0))
    return [row[0] for row in found]


def loss(register: Register, keep_days: int | None, keep_images: bool) -> str:
    """What such a setting would erase at once; blank if nothing."""
    visits = len(overdue(register, keep_days))
    images = 0 if keep_images else len(list(register.folder.glob("images/*/*")))
    lost = [ngettext("{count} visit", "{count} visits", visits).format(count=visits)] if visits else []
    lost += [ngettext("{count} image", "{count} images", images).format(count=images)] if images else []
    what = _("{some} and {last}").format(some=lost[0], last=lost[1]) if lost[1:] else "".join(lost)
    return what and _("This erases {what} for good.").format(what=what)


def apply_retention(register: Register) -> int:
    """Erase what the site no longer wants kept. Returns how many visits went."""
    chosen = settings.load()
    if expired := overdue(register, chosen.keep_days):
        erase_visits(register, expired)
        empty_caches()
    if not chosen.keep_images:
        shutil.rmtree(register.folder / "images", ignore_errors=True)
        with register.writing() as connection:
            connection.execute("UPDATE outbox SET picture = NULL WHERE picture IS NOT NULL AND NOT due")
    return len(expired)


def sweep(register: Register) -> None:
    """Erase what a crash left behind: visits that never got a file, and copies that no visit holds."""
    yesterday = (date.today() - timedelta(days=1)).isoformat()
    empty = "SELECT id FROM visits WHERE recorded_at < ? AND NOT EXISTS (SELECT 1 FROM files WHERE visit = visits.id)"
    erase_visits(register, [row[0] for row in register.query(empty, (yesterday,))])
    held = {row[0] for row in register.query("SELECT DISTINCT digest FROM files")}
    for path in register.folder.glob("images/*/*"):
        if held and path.name not in held and path.stat().st_mtime < time.time() - 7 * _DAY_S:
            path.unlink()
