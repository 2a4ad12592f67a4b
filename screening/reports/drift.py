"""Whether a weekly share has moved further than chance and an ordinary change of crowd explain."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

FALSE_ALARMS = 0.01  # the chance of any warning in a steady site's report
ORDINARY_SWING = 0.2  # of log-odds, from one week's crowd to the next: 15% is often 12.6% or 17.7%
FEWEST = 30  # visits on each side of a comparison
_SPANS = (1, 2, 4, 8, 13)  # weeks
_BASELINE = 26  # weeks at most


class Week(NamedTuple):
    start: str
    hits: int
    visits: int


class Series(NamedTuple):
    measure: str
    weeks: Sequence[Week]  # under one profile, in order
    rise_only: bool = False


class Drift(NamedTuple):
    measure: str
    first_week: str
    last_week: str
    share: float
    before: float
    strength: float  # in standard deviations


def drifts(all_series: Sequence[Series], since: str) -> list[Drift] | None:
    """For each measure, the run of weeks ending in `since` or later that is clearly unlike the weeks before it.

    None if there are too few weeks or visits to compare.
    """
    compared = [(series, found) for series in all_series for found in _comparisons(series, since)]
    if not compared:
        return None
    limit = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / len(compared))
    clearest = {}
    for series, found in sorted(compared, key=lambda pair: pair[1].strength):
        if found.strength > limit and (found.share > found.before or not series.rise_only):
            clearest[found.measure] = found
    return list(clearest.values())


def _comparisons(series: Series, since: str) -> Iterator[Drift]:
    weeks = series.weeks
    for end in range(1, len(weeks) + 1):
        if weeks[end - 1].start < since:
            continue
        for start in [end - span for span in _SPANS if span < end]:
            recent, earlier = weeks[start:end], weeks[max(start - _BASELINE, 0) : start]
            if min(_visits(recent), _visits(earlier)) >= FEWEST:
                strength = _strength(recent, earlier)
                yield Drift(
                    series.measure, recent[0].start, recent[-1].start, _share(recent), _share(earlier), strength
                )


def _strength(one: Sequence[Week], other: Sequence[Week]) -> float:
    """The root of the likelihood-ratio statistic, which holds for rare events, less the weeks' own variation."""
    pooled = _share([*one, *other])
    ratio = 2 * sum(_visits(weeks) * _divergence(_share(weeks), pooled) for weeks in (one, other))
    by_chance = 1 / _visits(one) + 1 / _visits(other)
    by_week = sum(sum(week.visits**2 for week in weeks) / _visits(weeks) ** 2 for weeks in (one, other))
    return math.sqrt(max(ratio, 0) / (1 + ORDINARY_SWING**2 * pooled * (1 - pooled) * by_week / by_chance))


def _divergence(seen: float, expected: float) -> float:
    return sum(p * math.log(p / q) for p, q in ((seen, expected), (1 - seen, 1 - expected)) if p)


def _visits(weeks: Sequence[Week]) -> int:
    return sum(week.visits for week in weeks)


def _share(weeks: Sequence[Week]) -> float:
    return sum(week.hits for week in weeks) / _visits(weeks)
