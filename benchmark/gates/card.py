"""The gates' card."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from benchmark import data
from benchmark.gates import sources
from benchmark.gates.evidence import Row, Trial
from screening.core.records import Kind

_TITLES: dict[Kind, str] = {"chest": "Chest films", "fundus": "Fundus photographs"}
_INTRODUCTION = """# The gates

Written by `screening-benchmark gates`. Every image went from its file to a decision. Nobody counted here was among the
people whom a gate learnt from, or on whom its limits were set; the screening models may have met them. The images are
reduced copies of the public sets.

A *stopped* image gets no decision. One *in doubt* may be referred but is never cleared. *No decision* counts the
stopped and those in doubt that were not referred, so it is what a clinic sees. *Unfamiliar* is the profile's warning.
"""
_SPOILT = """\
Referred images of sick people, each spoilt at the least harmful dose and at a middle one. A dose is a share of the
organ, its extent or its contrast, unless the row says otherwise. *Noticed* is stopped or in doubt. The damage is
simulated, and the gate learnt from the same simulations on other people.
"""
_EYES = """\
The side is judged against the publisher's, which is itself sometimes wrong. No reader has labelled where the disc and
the macula are: those columns say how often the gate finds them, not how often it is right.
"""


def _table(rows: Iterable[Row]) -> str:
    rows = list(rows)
    fullest = max(rows, key=len)
    table = pd.DataFrame(rows, columns=list(fullest), dtype=object).fillna("")
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def card(root: Path, most: int) -> str:
    """`most` images go in each group, and a quarter as many are spoilt."""
    parts = [_INTRODUCTION]
    for kind, title in _TITLES.items():
        trial = Trial(root, kind, most)
        learnt = "; ".join(f"{data.SOURCES[name].title} ({data.SOURCES[name].credit})" for name in sources.SHARES[kind])
        parts += [
            f"## {title}\n",
            f"Profile: {trial.screener.profile.name}. The gate learnt from {learnt}.\n",
            "### Good images\n",
            _table(trial.good()),
            "### Images that must not be cleared\n",
            _table(trial.bad()),
            "### Spoilt copies\n",
            _SPOILT,
            _table(trial.spoilt(max(most // 4, 1))),
        ]
        if kind == "fundus":
            parts += ["### Side and landmarks\n", _EYES, _table(trial.eyes())]
    return "\n".join(parts)
