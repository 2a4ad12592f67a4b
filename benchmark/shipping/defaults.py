"""The profiles of our own networks, with the further evidence on their cards."""

from collections.abc import Iterator
from pathlib import Path

from benchmark import data
from benchmark.fitting import credit, population
from benchmark.shipping import checks, whole_path
from benchmark.shipping.across_sites import Candidate, profile_across_sites, screener_of
from benchmark.sites import sampled, scorer_of
from benchmark.training.recipes import Recipe
from benchmark.training.settings import TASKS, labelled
from screening.models.encoder import Encoder
from screening.pipeline.screener import Screener
from screening.profiles.evidence import Figures

_SHIFTED_IMAGES = 120  # of each outcome from each source
_LOCATED_WITH = {"lungs": ["lung_masks"], "disc": ["refuge"], "field": []}


def default_screener(root: Path, recipe: Recipe, task: str, encoder: Encoder, left_out: dict[str, Encoder]) -> Screener:
    scorer, table, sources = scorer_of(encoder, task), labelled(root, task), tuple(TASKS[task].sources)
    candidate = Candidate(
        scorer=scorer,
        left_out={site: scorer_of(left_out[site], task) for site in sources if site in left_out},
        table=table,
        home=sources,
        population=population(scorer.task, table),
        limits=(TASKS[task].limits, _general_limits(recipe)),
    )
    profile = profile_across_sites(candidate)
    screener = screener_of(profile, scorer)
    learnt_from = map(credit, [*recipe.shares, *_LOCATED_WITH[recipe.preparation.region]])
    measured = {what: value for check in checks.BY_TASK[task] for what, value in check(root, screener).items()}
    more = {
        "figures": (*profile.evidence.figures, *_further_figures(screener, candidate)),
        "checks": profile.evidence.checks | measured,
        "data": tuple(dict.fromkeys([*learnt_from, *profile.evidence.data])),
    }
    return screener_of(profile.replaced(evidence=profile.evidence.model_copy(update=more)), scorer)


def _general_limits(recipe: Recipe) -> str:
    return (
        f"No prospective or independent validation. It is a network that was trained to the end without "
        f"{data.SOURCES[recipe.last].title}, and then further on every site. The simulated changes of device resemble "
        "those it was trained with, so they flatter it."
    )


def _further_figures(screener: Screener, candidate: Candidate) -> Iterator[Figures]:
    for source in candidate.home:
        title, test = data.SOURCES[source].title, whole_path.screened(screener, candidate.test(source))
        for part, rows in TASKS[screener.task].subgroups.get(source, {}).items():
            yield whole_path.figures(screener, test.query(rows), "subgroup", f"{title}, {part}")
        shifted = whole_path.screened(screener, sampled(test, _SHIFTED_IMAGES), shifted=True)
        yield whole_path.figures(screener, shifted, "shift", f"{title}, one of eight changes each")
