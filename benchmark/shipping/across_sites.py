"""How every shipped profile gets its threshold and its figures."""

from dataclasses import dataclass

import pandas as pd

from benchmark import data
from benchmark.fitting import credit
from benchmark.shipping import whole_path
from benchmark.sites import for_choosing, with_scores
from benchmark.training.settings import TASKS
from screening.calibration.fitter import Fit, fit_scores
from screening.calibration.scorer import Scorer
from screening.pipeline.screener import Screener
from screening.profiles.evidence import Evidence, OperatingPoint, Population
from screening.profiles.profile import Profile

_METHOD = (
    "Figures count people, through the gate, on reduced copies of the sets' test parts. A site left out is scored by "
    "a model that never saw it, at a threshold set on the other sites."
)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A model to ship, and for some sites one that is made in the same way but never saw that site."""

    scorer: Scorer
    left_out: dict[str, Scorer]
    table: pd.DataFrame  # as `labelled` gives it
    home: tuple[str, ...]  # the sources of the table that `scorer` learnt from
    population: Population
    limits: tuple[str, ...]

    def held_out_scores(self) -> pd.DataFrame:
        """No one is scored by a model that learnt from them. Each source counts once at home and once left out."""
        validation = self.table[(self.table.split == "validation") & self.table.source.isin(self.home)]
        scores = [with_scores(self.scorer, validation).assign(site=validation.source)] if len(validation) else []
        for site, scorer in self.left_out.items():
            rows = with_scores(scorer, for_choosing(self.table, site))
            scores.append(rows.assign(site=_left_out(site), person=rows.person + " left out"))
        return pd.concat(scores, ignore_index=True).reindex(
            columns=["person", "source", "site", "positive", "log_odds"]
        )

    def test(self, source: str) -> pd.DataFrame:
        return self.table[(self.table.source == source) & (self.table.split == "test")]


def _left_out(site: str) -> str:
    return f"{data.SOURCES[site].title} left out"


def screener_of(profile: Profile, scorer: Scorer) -> Screener:
    return Screener(profile, on_trial=True, encoder=scorer.encoder)


def profile_across_sites(candidate: Candidate) -> Profile:
    scorer, scores = candidate.scorer, candidate.held_out_scores()
    point = OperatingPoint(rule="sensitivity", target=TASKS[scorer.task.name].aim)

    def on_trial(model: Scorer, fitted: Fit) -> Screener:
        return screener_of(model.profile(fitted, candidate.population, Evidence(data=(), figures=())), model)

    fitted, figures = fit_scores(scores, point), []
    screener = on_trial(scorer, fitted)
    for source in candidate.home:
        if len(test := candidate.test(source)):
            images = whole_path.screened(screener, test)
            figures.append(whole_path.figures(screener, images, "home", data.SOURCES[source].title))
    for site, model in candidate.left_out.items():
        stranger = on_trial(model, fit_scores(scores[scores.source != site], point))
        images = whole_path.screened(stranger, candidate.test(site))
        figures.append(whole_path.figures(stranger, images, "unseen", data.SOURCES[site].title))
    elsewhere = {f.data: f.auroc for f in fitted.figures if f.data in map(_left_out, candidate.left_out)}
    spec = scorer.encoder.spec
    evidence = Evidence(
        data=(*map(credit, candidate.table.source.unique()), f"Encoder: {spec.title}; {spec.licence}."),
        figures=tuple(figures),
        checks={f"AUROC with {site}, on the people who set the threshold": a.value for site, a in elsewhere.items()},
        limits=(*candidate.limits, _METHOD),
        needs_local_calibration=not all(auroc.above_chance for auroc in elsewhere.values()),
    )
    return scorer.profile(fitted, candidate.population, evidence)
