"""Each file's results: from the journal if it has them, and otherwise scored on all cores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from screening import __version__
from screening.batch.journal import Journal, stamp
from screening.core.results import Result
from screening.intake.walk import Entry
from screening.pipeline import overlay
from screening.pipeline.parallel import in_order
from screening.pipeline.screener import Scan, Screener


class Scored(NamedTuple):
    results: list[Result]  # one for each task
    reused: bool = False
    no_overlay: Sequence[str] = ()  # why an assessed image got none
    mark: str = ""  # under which to keep the results; blank if they must not be kept


@dataclass(frozen=True)
class Job:
    folder: Path
    screeners: Sequence[Screener]
    overlays: Path | None
    identify: bool

    def run(self, entries: Sequence[Entry], journal: Journal) -> Iterator[Scored]:
        settings = f"{__version__} {self.identify} {self.overlays and ascii(self.overlays)}"
        identities = [f"{screener.identity[:32]} {settings}" for screener in self.screeners]
        known = [self._recall(entry, identities, journal) for entry in entries]
        fresh = in_order(self._score, (entry.name for entry, old in zip(entries, known, strict=True) if not old))
        for old in known:
            scored = old or next(fresh)
            if scored.mark:
                for identity, result in zip(identities, scored.results, strict=True):
                    journal.put(identity, scored.mark, result)
            yield scored

    def _recall(self, entry: Entry, identities: list[str], journal: Journal) -> Scored | None:
        if entry.problem:
            return Scored([screener.unassessed(entry.name, entry.problem) for screener in self.screeners])
        mark = stamp(self.folder / entry.name) + self._overlay_stamps(entry.name)
        results = [result for identity in identities if (result := journal.get(identity, entry.name, mark))]
        return Scored(results, reused=True) if len(results) == len(identities) else None

    def _score(self, name: str) -> Scored:
        before = stamp(self.folder / name)  # so that a file changed while it is read is scored again
        case = Scan(self.folder / name, name)
        if not self.identify:
            case.header = replace(case.header, patient_name="", birth_date="")
        results, no_overlay = [], []
        for screener in self.screeners:
            results.append(screener.score(case))
            why = screener.save_overlay(case, self.overlays, name) if self.overlays else ""
            if why and results[-1].probability is not None:
                no_overlay.append(f"{name}: {why}")
        settled = before and case.settled and not no_overlay
        return Scored(results, no_overlay=no_overlay, mark=before + self._overlay_stamps(name) if settled else "")

    def _overlay_stamps(self, name: str) -> str:
        """A result is reused only while its overlays are still the ones drawn with it."""
        if not self.overlays:
            return ""
        return "".join(stamp(overlay.file_for(self.overlays, name, s.profile.task.name)) for s in self.screeners)
