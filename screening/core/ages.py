"""The ages that a profile is for."""

from screening.core.reasons import Code, Reason


def outside(age: float | None, min_age: float | None, max_age: float | None) -> Reason | None:
    if age is not None and min_age is not None and age < min_age:
        return Reason(Code.TOO_YOUNG, {"limit": min_age, "age": int(age)})
    if age is not None and max_age is not None and age >= max_age:
        return Reason(Code.TOO_OLD, {"limit": max_age, "age": int(age)})
    return None
