"""Files to results and overlays, for `score`, a batch and whatever else delivers files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from screening import __version__
from screening.core.results import Result
from screening.core.visits import VisitFile
from screening.images.file import ImageFile
from screening.models.encoder import digest
from screening.pipeline import overlay
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener

if TYPE_CHECKING:
    from screening.intake.journal import Journal


class Scored(NamedTuple):
    file: VisitFile
    reused: bool = False
    no_overlay: Sequence[str] = ()  # why an assessed image got none
    key: str = ""  # under which the journal may keep the results; blank if they must not be kept


@dataclass(frozen=True)
class Job:
    """It may be used from several threads."""

    screeners: Sequence[Screener]
    overlays: Path | None = None
    journal: "Journal | None" = None
    keep: Callable[[ImageFile], None] | None = None  # given each file that is no clutter

    def score(self, scan: Scan, *, source: Path | None = None, age: float | None = None) -> list[Scored]:
        """One for the file, or one for each member of an archive."""
        return [self._score(member, source, age) for member in scan.members()]

    def _score(self, scan: Scan, source: Path | None, age: float | None) -> Scored:
        earlier = self.journal.get(self._key(scan, age)) if self.journal else []
        results = earlier or [screener.score(scan, age=age) for screener in self.screeners]
        if self.keep and any(result.decision != "skipped" for result in results):
            self.keep(scan.file)
        file = VisitFile(
            name=scan.name,
            digest=scan.digest,
            header=scan.header,
            results={result.task: result for result in results},
            source=str(source or ""),
        )
        if earlier:
            return Scored(file, reused=True)
        no_overlay = self._draw(scan, results)
        may_change = no_overlay or not scan.digest or any(result.blocks for result in results)
        return Scored(file, no_overlay=no_overlay, key="" if may_change or not self.journal else self._key(scan, age))

    def _draw(self, scan: Scan, results: list[Result]) -> list[str]:
        drawn = zip(self.screeners, results, self._overlay_files(scan), strict=False)
        return [why for screener, result, path in drawn if (why := screener.save_overlay(scan, result, path))]

    def _overlay_files(self, scan: Scan) -> list[Path]:
        return [overlay.file_for(self.overlays, scan.name, s.task) for s in self.screeners] if self.overlays else []

    def _key(self, scan: Scan, age: float | None) -> str:
        """A result is reused only while its overlays are still the ones drawn with it."""
        drawn = [(str(path), _written_at(path)) for path in self._overlay_files(scan)]
        deciding = [(screener.identity, screener.protocol.model_dump_json()) for screener in self.screeners]
        return digest(__version__, scan.name, scan.digest, age, deciding, drawn)


def _written_at(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
