"""Older formats, brought up to date as they are read. The stored file is never changed."""

from typing import Any

# What format 1 wrote into every site's profile, and which is untrue once the profile travels.
_SITE_FIGURES = "people at this site"
_SITE_PEOPLE = "this site's own patients"
_UNNAMED = "patients of an unnamed site"


def from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Nothing that decides a result changes."""
    population, evidence = dict(fields["population"]), dict(fields["evidence"])
    population["appearances"] = [
        {"mean": source["mean"], "whitening": source["whitening"], "radius": source["reach"]}
        for source in population.pop("looks", ())
    ]
    if population["description"] == _SITE_PEOPLE:
        population["description"] = _UNNAMED
    from_a_site = any(figures["data"] == _SITE_FIGURES for figures in evidence["figures"])
    if from_a_site:
        evidence["data"] = [str(line).replace(_SITE_PEOPLE, _UNNAMED) for line in evidence["data"]]
        evidence["figures"] = [figures | {"data": population["description"]} for figures in evidence["figures"]]
    return fields | {
        "format": 2,
        "site": population["description"] if from_a_site else "",
        "population": population,
        "evidence": evidence,
        "learners": None if from_a_site and fields["method"] == "probe" else (),
    }
