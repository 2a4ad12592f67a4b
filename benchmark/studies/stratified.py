"""The studies' own protocols deal people into stratified parts. These move when a set grows."""

import numpy as np
import pandas as pd


def split(table: pd.DataFrame, shares: dict[str, float], seed: int = 0) -> pd.Series:
    """Give each person one part, stratified by the rarest label among their images."""
    rarity = table.label.map(table.label.value_counts())
    strata = table.label[rarity.groupby(table.person).idxmin()].set_axis(sorted(set(table.person)))
    bounds = np.cumsum(list(shares.values())) / sum(shares.values())
    rng, part = np.random.default_rng(seed), dict[str, str]()
    for _, people in strata.groupby(strata):
        places = np.searchsorted(bounds, (rng.permutation(len(people)) + 0.5) / len(people))
        part.update(zip(people.index, np.array(list(shares))[places].tolist(), strict=True))
    return table.person.map(part)
