"""Profiles with the same head put people in the same order, so a score under one can be read under another."""

from collections.abc import Callable
from functools import cache
from typing import Any

from screening.profiles import store
from screening.profiles.profile import Profile


def same_order(one: Profile, other: Profile) -> bool:
    def ordering(profile: Profile) -> tuple:
        return profile.fingerprint, profile.head.bias, profile.head.weights, profile.calibration.class_temperature

    return ordering(one) == ordering(other)


def rescaled(probability: Any, source: Profile, target: Profile) -> Any:
    """For two profiles of the same order."""
    if source.calibration == target.calibration:
        return probability
    return target.calibration.probability(source.calibration.log_odds(probability))


def reader(target: Profile) -> Callable[[str, float], float | None]:
    """Takes a recorded profile label and probability to the target's scale, or to None if the order differs."""
    stored = {profile.label: profile for profile in (*store.everything()[0], target)}

    @cache
    def comparable(label: str) -> bool:
        return label in stored and same_order(stored[label], target)

    return lambda label, probability: rescaled(probability, stored[label], target) if comparable(label) else None
