"""Paired tests between models, and what they say about the ensemble."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import stats

from benchmark.studies import statistics
from benchmark.studies.record import Run, Score

ENSEMBLE = "ensemble"  # the mean of several encoders' logits, with nothing fitted


def compare(run: Run, contest: str, rivals: Sequence[Score]) -> None:
    """Every pair of the rivals, which were scored on the same images, with Holm's correction among the pairs."""
    pairs = list(combinations(rivals, 2))
    if not pairs:
        return
    adjusted = statistics.holm([statistics.paired_p(a.resampled, b.resampled) for a, b in pairs])
    p_values = {}
    for (a, b), p_value in zip(pairs, adjusted, strict=True):
        pair = (a.cell.dataset, f"{a.name} vs {b.name}", contest)
        low, high = np.nanpercentile(a.resampled - b.resampled, (2.5, 97.5))
        run.add(*pair, "difference", a.value - b.value, low=low, high=high)
        run.add(*pair, "p_bootstrap_holm", p_value)
        if a.by_fold is not None and b.by_fold is not None:
            gaps = np.nan_to_num(a.by_fold - b.by_fold)
            run.add(*pair, "p_wilcoxon", stats.wilcoxon(gaps).pvalue if gaps.any() else 1.0)
        p_values[a.name, b.name] = p_values[b.name, a.name] = p_value
    for ensemble in (score for score in rivals if score.cell.model == ENSEMBLE):
        members = [score for score in rivals if score.cell.method == ensemble.cell.method and score is not ensemble]
        best = max(members, key=lambda score: score.value)
        run.findings[ensemble.cell.dataset].append(_verdict(ensemble, best, p_values[ensemble.name, best.name]))


def _verdict(ensemble: Score, best: Score, p_value: float) -> str:
    if p_value >= 0.05:
        verdict = "makes no clear difference"
    elif ensemble.value > best.value:
        verdict = "helps"
    else:
        verdict = "does worse"
    caution = " A member may have met these images in training." if ensemble.cell.pretrained else ""
    return (
        f"With {ensemble.cell.method}, the ensemble {verdict}: {ensemble.metric} {ensemble.value:.3f}, against "
        f"{best.value:.3f} for its best member, {best.cell.model} (p = {p_value:.3f}).{caution}"
    )
