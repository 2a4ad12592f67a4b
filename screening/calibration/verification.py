"""Who was tested. If only the referred were, the missed cases are absent and no sensitivity can be known."""

import numpy as np
import pandas as pd

from screening.calibration.thresholds import FEWEST

_ALIKE = 0.8  # the cleared count as fairly tested when their share tested is at least this much of the referred's
_STRAYS = 0.02  # of a folder, that may lie under the threshold although only the referred were tested

ONLY_REFERRED = (
    "Nearly everyone with a result had been referred, so the cases that screening missed are absent and no "
    "sensitivity can be claimed."
)
CURE = (
    "To learn how many cases are missed, set an audit share: it picks cleared people at random for testing, "
    "and the figures are weighted to match."
)


def weights(visits: pd.DataFrame) -> pd.Series:
    """For how many visits each one stands; 0 if it cannot be counted. All are 0 if no sensitivity can be known.

    `visits` has `decision`, `tested`, `audit_chance` and `audited`. The visits under one audit share are a study of
    their own, which counts if its cleared people were tested as often as the referred, or were picked at random.
    """
    found = pd.Series(0.0, visits.index)
    for _, study in visits.groupby("audit_chance"):
        referred, cleared = study[study.decision == "refer"], study[study.decision == "no_referral"]
        fairly_tested = cleared.empty or referred.empty or cleared.tested.mean() >= _ALIKE * referred.tested.mean()
        # Otherwise a cleared person who was tested without being picked had a reason, and stands for nobody.
        sampled = cleared[cleared.tested & (cleared.audited | fairly_tested)]
        if not fairly_tested and len(sampled) < FEWEST:
            continue
        found[study.index[study.tested & (study.decision == "cannot_assess")]] = 1
        found[referred.index[referred.tested]] = len(referred) / max(referred.tested.sum(), 1)
        found[sampled.index] = len(cleared) / max(len(sampled), 1)
    return found


def cut_off_at(threshold: float, probabilities: np.ndarray) -> bool:
    """Whether people's scores start right at the threshold, as they do when it chose who was tested.

    Scores that all lie well above it show something else: a model that refers everyone at this site.
    """
    above = np.sort(probabilities[probabilities >= threshold])
    if len(above) < 2 * FEWEST or len(above) < (1 - _STRAYS) * len(probabilities):
        return False
    return bool(above[0] - threshold < above[FEWEST] - above[0])
